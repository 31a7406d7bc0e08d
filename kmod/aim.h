/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Which of a thread's instructions an aimed recording takes. aim.c begins and ends stretches,
 * stacks.c tells when their calls are over, scope.c leaves and enters the scope within one, and
 * replan.c keeps the thread's plan current.
 */
#ifndef TIPTOE_AIM_H
#define TIPTOE_AIM_H

#include "breakpoints.h"
#include "stacks.h"

struct tiptoe_thread;

enum tiptoe_stage {
	TIPTOE_WAITING, /* for a trigger or for the scope to be mapped; natively, if stacks.c allows */
	TIPTOE_APPROACHING, /* followed; a stretch has begun, but not yet reached the scope */
	TIPTOE_INSIDE, /* recorded */
	TIPTOE_OUTSIDE, /* followed, and its writes are kept */
	TIPTOE_AWAY, /* natively, until the call that left the scope returns */
};

struct tiptoe_span {
	u64 start;
	u64 end;
};

struct tiptoe_aim {
	enum tiptoe_stage stage;
	struct tiptoe_plan *plan; /* a reference; NULL until the first answer */
	struct tiptoe_span mapped, unmapped; /* by the last call, and not yet announced */
	struct tiptoe_breakpoints breakpoints;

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

	/* The stretch. */
	struct {
		u64 number, pc, sp;
	} hit; /* the latest; its number is 0 if there is none */
	struct tiptoe_frame away;
	bool has_run;
	bool introduced;

	bool has_asked_to_begin;
	bool has_recorded;
	bool has_paused; /* and that is not published yet */
};

/* In the trap hook, before each instruction or run. Returns what task work must do first, or 0. */
unsigned int tiptoe_aim_check(struct tiptoe_thread *thread);

/* After the instruction at @pc. The interpreter reports only the last of a run. Any context. */
void tiptoe_aim_ran(struct tiptoe_thread *thread, u64 pc, enum tiptoe_flow flow);

/* With the accesses of an instruction that was stepped but not recorded. Any context. */
void tiptoe_aim_accessed(struct tiptoe_thread *thread, const void *from, const void *end);

/* From a debug exception. */
void tiptoe_aim_wake(struct tiptoe_thread *thread, u64 pc, bool by_access);

/* From task work. ENOSPC if the debug registers have run out. */
int tiptoe_aim_work(struct tiptoe_thread *thread, unsigned int wants);

bool tiptoe_aim_runs_natively(const struct tiptoe_thread *thread);

/* Neither of the first two sleeps. */
void tiptoe_aim_end(struct tiptoe_thread *thread);
void tiptoe_aim_hand_over(struct tiptoe_aim *to, struct tiptoe_aim *from);
void tiptoe_aim_destroy(struct tiptoe_aim *aim);

#endif
