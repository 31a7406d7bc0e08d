/* SPDX-License-Identifier: GPL-2.0-only */
/* System calls: their arguments, strings and results (syscall.c), and their buffers (buffers.c). */
#ifndef TIPTOE_SYSCALL_H
#define TIPTOE_SYSCALL_H

#include <linux/errno.h>

#include "syscalls/syscall_file.h"
#include "uapi/control.h"

struct pt_regs;
struct tiptoe_recording;
struct tiptoe_thread;

struct tiptoe_thread_syscall {
	struct tiptoe_syscall record;
	bool prepared; /* task work has just run for the call at pc */
	bool admitted; /* seccomp and the debugger let it run */
	bool alone; /* its instruction is not recorded */
	bool was_native;
	bool unsent; /* it is alone, and its record is yet to be added */
	u8 missing_strings;
	bool unfinished; /* what it wrote is not all recorded yet */
	struct tiptoe_instruction *instruction; /* uncommitted, so that writes can be added */
	u64 bytes_recorded;
	unsigned long old_break;
	u32 least_length, most_length; /* of those that the call overwrites, such as a socklen_t */
	u32 submissions; /* that io_uring_enter() was seen to find */
	u32 marks; /* of buffers that it may fill later */
	struct tiptoe_syscall_file file;
	struct tiptoe_syscall interrupted; /* what restart_syscall() resumes, if it has a size */
	u32 descriptors; /* how far select() looks, whatever it is told */
};

/* Context: Task work. Preparing needs an empty chunk. */
void tiptoe_syscall_prepare(struct tiptoe_thread *thread);
void tiptoe_buffers_prepare(struct tiptoe_thread *thread);
/* These return false if they could not wait for room, and must be called again. */
bool tiptoe_syscall_finish(struct tiptoe_thread *thread);
bool tiptoe_buffers_record(struct tiptoe_thread *thread);

/* Entering may be repeated, and the last time counts. Context: Any; exiting allocates. */
void tiptoe_syscall_enter(struct tiptoe_thread *thread, struct pt_regs *regs);
void tiptoe_syscall_exit(struct tiptoe_thread *thread, struct pt_regs *regs);
void tiptoe_syscall_abandon(struct tiptoe_thread *thread);
void tiptoe_buffers_enter(struct tiptoe_thread *thread);

/* Copies the daemon's table of buffers, and checks it. Context: Process. */
int tiptoe_buffers_load(struct tiptoe_recording *recording);

static inline bool tiptoe_syscall_will_restart(long result)
{
	return result == -ERESTARTSYS || result == -ERESTARTNOINTR || result == -ERESTARTNOHAND ||
	       result == -ERESTART_RESTARTBLOCK;
}

#endif
