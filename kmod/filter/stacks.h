/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Follows triggered calls from stack to stack. A call whose thread is on another stack is "switched
 * out". It waits in its process's list, and any thread that comes to its stack takes it over.
 */
#ifndef TIPTOE_STACKS_H
#define TIPTOE_STACKS_H

#include <linux/list.h>
#include <linux/spinlock.h>

#include "filter/activation.h"

struct tiptoe_thread;

/* One for each process. */
struct tiptoe_switched_out {
	raw_spinlock_t lock;
	struct list_head list;
	u32 count;
	u32 times_filled; /* from empty */
	u32 announced; /* the last of those times that all threads know of */
};

/* One for each thread. */
struct tiptoe_stacks {
	/* Branches matter only where sp is not from @low up to @high. The interpreter's test is wider. */
	u64 low, quick_size, high;
	u64 copied_sp, replaced_sp; /* for the next transfer */
	u64 outer_copied_sp; /* takes over at a return: glibc's longjmp() makes a copy of its own */
	bool is_restored;
	bool is_tracking; /* a call is running here, or is switched out anywhere */

	u64 sp; /* after the last instruction */
	u64 searched_sp; /* when the list was last searched */
	struct tiptoe_transfer transfer;
	bool has_transfer; /* which is yet to be judged */
	bool must_search;
	bool must_announce;

	bool is_running;
	struct tiptoe_activation running;
	u32 left; /* recorded calls in the list that this thread ran last; under its lock */
	u32 finished; /* recorded calls that it has seen end, for thread_filter.c to count */
};

/* Before an instruction with @use, an enum tiptoe_sp_use. */
static __always_inline void tiptoe_stacks_note_sp(struct tiptoe_stacks *stacks, unsigned int use,
						  u64 sp)
{
	if (!stacks->is_tracking || stacks->replaced_sp)
		return;
	if (use & TIPTOE_SP_COPIED && stacks->copied_sp > sp)
		stacks->outer_copied_sp = stacks->copied_sp;
	if (use & TIPTOE_SP_COPIED)
		stacks->copied_sp = sp + (use & TIPTOE_SP_OF_CALLER ? sizeof(u64) : 0);
	if (use & (TIPTOE_SP_REPLACED | TIPTOE_SP_RESTORED))
		stacks->replaced_sp = sp;
	stacks->is_restored = use & TIPTOE_SP_RESTORED;
	stacks->quick_size = 0;
}

/* Context: Any. */

/* After a branch that changes the frame: whether tiptoe_stacks_check() must come next. */
bool tiptoe_stacks_care(struct tiptoe_stacks *stacks, u64 sp);

/* As tiptoe_filter_ran(). */
void tiptoe_stacks_ran(struct tiptoe_thread *thread, enum tiptoe_flow flow);

/* Whether the thread must at least be followed. */
bool tiptoe_stacks_are_tracked(const struct tiptoe_thread *thread);

/* This one comes first, before each instruction or run. Context: Trap hook. */
void tiptoe_stacks_check(struct tiptoe_thread *thread);

/* Whether a trigger at the next instruction is a hit, rather than a part of a call that had one. */
bool tiptoe_stacks_take_hit(struct tiptoe_thread *thread);

/* @hit is 0 for one that is skipped. */
void tiptoe_stacks_begin(struct tiptoe_thread *thread, u64 hit);

/* Ends the running call, or else those that the thread has left. */
void tiptoe_stacks_stop(struct tiptoe_thread *thread);

/* Has the other threads look out for calls that are switched out. Context: Task work. */
void tiptoe_stacks_announce(struct tiptoe_thread *thread);

/* Context: Atomic, in whichever task ends the thread. */
void tiptoe_stacks_end(struct tiptoe_thread *thread);

/* Whether the thread is to be recorded. */
static inline bool tiptoe_stacks_have_hit(const struct tiptoe_stacks *stacks)
{
	return (stacks->is_running && stacks->running.hit) || READ_ONCE(stacks->left);
}

#endif
