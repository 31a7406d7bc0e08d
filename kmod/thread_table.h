/* SPDX-License-Identifier: GPL-2.0-only */
/* Which tasks are traced, and whether others have run in a thread's address space. */
#ifndef TIPTOE_THREAD_TABLE_H
#define TIPTOE_THREAD_TABLE_H

#include <linux/hashtable.h>

#define TIPTOE_THREAD_TABLE_BITS 12

struct task_struct;
struct tiptoe_stream;

/* By task. Only thread.c changes it, under threads_lock. Context: Any. */
extern DECLARE_HASHTABLE(tiptoe_threads, TIPTOE_THREAD_TABLE_BITS);

/* What a look found. Two that differ show that one of those tasks has run in between. */
struct tiptoe_siblings {
	u64 hash; /* of the tasks and their counts of context switches */
	u32 escapes; /* the space's count */
	bool has_looked, has_any, is_running;
};

/*
 * Of another task's thread, only the recording and the stream's space are steady.
 * Context: Any. Locking: RCU.
 */
struct tiptoe_thread *tiptoe_thread_find(const struct task_struct *task);

/*
 * Returns whether any has run since the look in @stream.
 * Context: Atomic, in a thread of @stream's process. Locking: The stream's lock.
 */
bool tiptoe_siblings_look(const struct tiptoe_stream *stream, struct tiptoe_siblings *now);

#endif
