/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Which of a thread's instructions are recorded. thread_filter.c begins and ends intervals, stacks.c
 * tells when their calls are over, scope.c leaves and enters the scope within one, and
 * table_updates.c keeps the thread's filter table current.
 */
#ifndef TIPTOE_THREAD_FILTER_H
#define TIPTOE_THREAD_FILTER_H

#include "filter/breakpoints.h"
#include "filter/filter_state.h"
#include "filter/stacks.h"

struct tiptoe_code_range;
struct tiptoe_thread;

#define TIPTOE_EXCLUSIVE_PAIR_STEPS 32

struct tiptoe_span {
	u64 start;
	u64 end;
};

struct tiptoe_filter {
	enum tiptoe_filter_state state; /* only tiptoe_filter_move() changes it */
	struct tiptoe_filter_table *table; /* a reference; NULL until the first reply */
	struct tiptoe_span mapped, unmapped; /* by the last call, and not yet announced */
	struct tiptoe_breakpoints breakpoints;
	bool may_have_run; /* unrecorded, before its first interval */

	struct tiptoe_span window; /* the interpreter runs on while pc is in it */
	struct tiptoe_stacks stacks;

	struct {
		u64 pc, target;
		enum tiptoe_flow flow;
	} last; /* instruction that ran */

	/* By a debug register. A signal may take the thread elsewhere before we see it there. */
	bool woken, woken_by_access;
	u64 woken_pc;
	bool has_accessed; /* watched data, while it was followed */

	/* An instruction that is stepped only so that its debug register does not fire again. */
	struct {
		u64 pc, sp;
		u32 linger; /* further steps, to get through an exclusive pair */
		u64 pair_pc; /* the start point within that pair */
		bool retries; /* the pair has failed, so its next pass is no hit */
		bool now;
	} passing;

	/* The interval. */
	struct {
		u64 number, pc, sp;
	} hit; /* the latest; its number is 0 if there is none */
	struct tiptoe_frame native_call;
	bool has_run;
	bool introduced;

	bool has_made_begin_upcall;
	bool has_recorded;
	bool must_kick; /* it has had the hit that starts all threads */
	bool has_paused; /* and that is not published yet */
};

/* Before each instruction or run. Returns the pending work, or 0. Context: Trap hook. */
unsigned int tiptoe_filter_check(struct tiptoe_thread *thread);
/* For the interpreter: moves the window to @pc, just fetched, unless something must happen there. */
bool tiptoe_filter_move_window(struct tiptoe_thread *thread, u64 pc);

/* Context: Any. */
void tiptoe_filter_move(struct tiptoe_thread *thread, enum tiptoe_filter_event event);
/* Sets the window to the code around @pc that is alike. Returns whether that is to be recorded. */
bool tiptoe_filter_place_window(struct tiptoe_filter *filter, const struct tiptoe_code_range *range,
				u64 pc);
/* After the instruction at @pc. The interpreter reports only the last of a run. */
void tiptoe_filter_ran(struct tiptoe_thread *thread, u64 pc, enum tiptoe_flow flow);
/* With the accesses of an instruction that was stepped but not recorded. */
void tiptoe_filter_accessed(struct tiptoe_thread *thread, const void *from, const void *end);
bool tiptoe_filter_runs_natively(const struct tiptoe_thread *thread);

/* ENOSPC if the debug registers have run out. Context: Task work. */
int tiptoe_filter_work(struct tiptoe_thread *thread, unsigned int pending);

/* Context: Atomic, in whichever task ends the thread. */
void tiptoe_filter_end(struct tiptoe_thread *thread);
void tiptoe_filter_hand_over(struct tiptoe_filter *to, struct tiptoe_filter *from);
/* Context: Process. */
void tiptoe_filter_destroy(struct tiptoe_filter *filter);

#endif
