/* SPDX-License-Identifier: GPL-2.0-only */
/* Every difference between kernels. The other files are written for the newest. */
#ifndef TIPTOE_COMPAT_H
#define TIPTOE_COMPAT_H

#include <linux/cgroup.h>
#include <linux/fs.h>
#include <linux/mm.h>
#include <linux/sched/coredump.h>
#include <linux/version.h>

#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 1, 0)
#error "tiptoe needs Linux 6.1 or later"
#endif

#if !defined(CONFIG_KPROBES) || !defined(CONFIG_TRACEPOINTS) || !defined(CONFIG_KALLSYMS)
#error "tiptoe needs CONFIG_KPROBES, CONFIG_KALLSYMS and tracepoints (CONFIG_FTRACE)"
#endif

#ifdef CONFIG_PREEMPT_RT
#error "tiptoe cannot run on PREEMPT_RT: its tracepoint probes allocate and wake"
#endif

/* 6.3 made vm_flags read-only. Android's 6.1 has the helper already, hence the macro. */
#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 3, 0)
#define vm_flags_clear(vma, flags) (*(vm_flags_t *)&(vma)->vm_flags &= ~(flags))
#endif

/* From 6.7, a mapping of a file on overlayfs has the path of the file beneath, and this helper. */
#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 7, 0)
#define file_user_path(file) (&(file)->f_path)
#endif

/* 6.4 made vhost's workers threads of their user's process. */
#ifdef PF_USER_WORKER
#define TIPTOE_NEVER_IN_USER_MODE (PF_KTHREAD | PF_IO_WORKER | PF_USER_WORKER)
#else
#define TIPTOE_NEVER_IN_USER_MODE (PF_KTHREAD | PF_IO_WORKER)
#endif

#ifdef CONFIG_CGROUPS
#define tiptoe_cgroup_get cgroup_get_from_fd
#define tiptoe_cgroup_put cgroup_put
#define tiptoe_task_is_in_cgroup task_under_cgroup_hierarchy
#else
#define tiptoe_cgroup_get(fd) ((struct cgroup *)ERR_PTR(-EOPNOTSUPP))
#define tiptoe_cgroup_put(cgroup) ((void)0)
#define tiptoe_task_is_in_cgroup(task, cgroup) false
#endif

/* 6.16 gave the sched_process_exit tracepoint a second argument, and CFI checks prototypes. */
#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 16, 0)
#define TIPTOE_EXIT_PROBE_ARGS struct task_struct *task
#else
#define TIPTOE_EXIT_PROBE_ARGS struct task_struct *task, bool group_dead
#endif

#ifdef CONFIG_X86
#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 16, 0)
#define x86_task_fpu(task) (&(task)->thread.fpu)
#define rdmsrq rdmsrl
#endif

/* With FRED, from 6.9, the return from a system call would trap before any instruction has run. */
#ifdef CONFIG_X86_FRED
#define tiptoe_no_trap_on_return(regs) ((regs)->fred_ss.swevent = 0)
#else
#define tiptoe_no_trap_on_return(regs) ((void)0)
#endif

#ifndef CONFIG_UPROBES
#define tiptoe_may_have_uprobes() false
#elif LINUX_VERSION_CODE < KERNEL_VERSION(6, 18, 0)
#define tiptoe_may_have_uprobes() (current->utask || test_bit(MMF_HAS_UPROBES, &current->mm->flags))
#else
#define tiptoe_may_have_uprobes() (current->utask || mm_flags_test(MMF_HAS_UPROBES, current->mm))
#endif
#endif

#endif
