/* SPDX-License-Identifier: GPL-2.0-only */
/* System calls: their arguments, strings and results (calls.c), and what they wrote (outputs.c). */
#ifndef TIPTOE_CALLS_H
#define TIPTOE_CALLS_H

#include <linux/errno.h>

#include "files.h"
#include "uapi/control.h"

struct pt_regs;
struct tiptoe_recording;
struct tiptoe_stream;
struct tiptoe_thread;

struct tiptoe_thread_call {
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
	struct tiptoe_call_file file;
	struct tiptoe_syscall
		interrupted; /* what restart_syscall() goes on with, if it has a size */
	u32 descriptors; /* how far select() looks, whatever it is told */
};

/* Adds the string at @addr, or its first @limit bytes. Returns false if it cannot be read. */
bool tiptoe_capture_string(struct tiptoe_stream *stream, unsigned int arg, u64 addr, long limit);

/* From task work, with an empty chunk. */
void tiptoe_call_prepare(struct tiptoe_thread *thread);

/* These three take no lock. Entering may be repeated, and the last time counts. */
void tiptoe_call_enter(struct tiptoe_thread *thread, struct pt_regs *regs);
void tiptoe_call_exit(struct tiptoe_thread *thread, struct pt_regs *regs);
void tiptoe_call_abandon(struct tiptoe_thread *thread);

/* From task work. Returns false if it could not wait for room, and must be called again. */
bool tiptoe_call_finish(struct tiptoe_thread *thread);

int tiptoe_outputs_load(struct tiptoe_recording *recording);
void tiptoe_outputs_prepare(struct tiptoe_thread *thread);
void tiptoe_outputs_enter(struct tiptoe_thread *thread);
bool tiptoe_outputs_record(struct tiptoe_thread *thread);

static inline bool tiptoe_call_will_restart(long result)
{
	return result == -ERESTARTSYS || result == -ERESTARTNOINTR || result == -ERESTARTNOHAND ||
	       result == -ERESTART_RESTARTBLOCK;
}

#endif
