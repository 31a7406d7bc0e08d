/* SPDX-License-Identifier: MIT */
/*
 * Since Linux 7.0, a tracepoint's program can be preempted. Until it has finished, the kernel skips
 * that program for every other task on the CPU. So each hook has copies, which run in turn, and the
 * first that is not skipped does the work.
 */
#ifndef TIPTOE_BPF_HOOKS_H
#define TIPTOE_BPF_HOOKS_H

#define FIRST_PREEMPTING_LINUX 7
#define HOOK_COPIES 3
#define FIRST_PID_NAMESPACE 0xeffffffc /* the kernel's PROC_PID_INIT_INO */

enum hook {
	HOOK_SYSCALL_ENTRY,
	HOOK_SYSCALL_EXIT,
	HOOK_NEW_TASK,
	HOOK_EXEC,
	HOOK_EXIT,
	HOOKS,
};

#endif
