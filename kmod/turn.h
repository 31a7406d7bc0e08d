/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Of one address space's recorded threads, one runs at a time. Whoever takes the turn first
 * publishes what the last holder left, so the order of chunks is the order of their accesses.
 *
 * The turn is never handed to a thread, and never kept by one that is off the CPU. So a thread that
 * faults, stops, is frozen or is starved holds nobody up.
 */
#ifndef TIPTOE_TURN_H
#define TIPTOE_TURN_H

#include <linux/hrtimer.h>
#include <linux/list.h>
#include <linux/spinlock.h>

/* A step costs one credit, and a run of the interpreter this many. */
#define TIPTOE_TURN_PERIOD 16

struct tiptoe_stream;
struct tiptoe_thread;

struct tiptoe_turn {
	raw_spinlock_t lock; /* also taken under the run queue's lock, so it wakes nobody */
	struct tiptoe_stream *holder;
	struct tiptoe_stream *caller; /* was the holder, and is again if its system call is quick */
	struct tiptoe_stream *last; /* may have accesses that are not published */
	u32 handovers; /* how often @last has changed; steady for the holder */
	bool is_reserved; /* for a waiter that has been woken */
	bool syscall_is_slow;
	struct list_head waiters;
	struct hrtimer timer; /* wakes the first waiter; runs while there is one */
};

struct tiptoe_thread_turn {
	int credit;
	u32 periods;
	u64 registers, pc; /* a hash, and where it was, at the end of the last period */
	bool must_yield;
};

/* Context: Atomic, in any task or a softirq. */
void tiptoe_turn_init(struct tiptoe_turn *turn);
void tiptoe_turn_destroy(struct tiptoe_turn *turn);

/*
 * Returns false, without the turn, if the thread was killed or the recording stopped.
 * Context: Task work. Locking: The turn's lock, which it drops while it sleeps.
 */
bool tiptoe_turn_acquire(struct tiptoe_thread *thread, struct tiptoe_turn *turn);
/* For a holder whose credit is spent. Returns false if it must yield. Context: Trap hook. */
bool tiptoe_turn_renew(struct tiptoe_thread *thread);

/* The stream need not have the turn. Context: Any. */
void tiptoe_turn_release(struct tiptoe_stream *stream);
void tiptoe_turn_begin_syscall(struct tiptoe_stream *stream);
/* For a stream that has closed. */
void tiptoe_turn_forget(struct tiptoe_stream *stream);

#endif
