/* SPDX-License-Identifier: GPL-2.0-only */
/* What the loops that record, in run_ahead.c, share with the one that follows. */
#ifndef TIPTOE_RUN_LOOP_H
#define TIPTOE_RUN_LOOP_H

#include "a64_run_core.h"
#include "flow.h"
#include "machine.h"
#include "run_ahead.h"

/* Aligned to stay within a page: under emulation, a branch to another page costs as much as a call. */
#define TIPTOE_LOOP noinline __aligned(SZ_4K)

/*
 * An entry is an instruction, and above it its form and its handler's distance from tiptoe_refuse().
 * It is one word, so all threads share caches of them without a lock.
 */
#define TIPTOE_FORM_SHIFT 32
#define TIPTOE_HANDLER_SHIFT 37

u64 tiptoe_entry_of(u32 code, u64 features);
u32 tiptoe_form_of(u32 code);
bool tiptoe_refuse(struct a64_cpu *cpu, u32 code);

static __always_inline a64_handler tiptoe_handler_in(u64 entry)
{
	return (a64_handler)((u64)tiptoe_refuse + ((s64)entry >> TIPTOE_HANDLER_SHIFT));
}

/* Makes the range that holds pc the current one, if it is known and the run may go on there. */
bool tiptoe_move_window(struct tiptoe_thread *thread, struct a64_cpu *cpu);

enum tiptoe_run tiptoe_follow(struct tiptoe_thread *thread);

/* BTI's check of the branch that led to @pc. */
static __always_inline bool tiptoe_may_land(const struct a64_cpu *cpu, u64 pc, bool *wants_hardware)
{
	u64 code;

	if (likely(!cpu->btype) || !cpu->guarded)
		return true;
	if (!a64_read(pc, 4, &code))
		return false;
	*wants_hardware = !a64_is_landing_pad(code, cpu->btype);
	return !*wants_hardware;
}

/* Whether tiptoe_aim_ran() must see the last instruction, which was @code. */
static __always_inline bool tiptoe_is_shallow(struct tiptoe_thread *thread,
					      const struct a64_cpu *cpu, u32 code)
{
	struct tiptoe_stacks *stacks = &thread->aim.stacks;
	u64 sp = cpu->regs.x[A64_ZR];

	return tiptoe_stacks_may_care(stacks, sp) &&
	       tiptoe_flow_changes_frame(tiptoe_branch_flow(code)) &&
	       tiptoe_stacks_care(stacks, sp);
}

/* A run ends once its records reach beyond this. */
static __always_inline void *tiptoe_full_at(const struct tiptoe_stream *stream)
{
	return tiptoe_stream_cursor(stream) + tiptoe_stream_room(stream) - TIPTOE_FULL_ROOM;
}

static __always_inline enum tiptoe_run tiptoe_outcome(bool ran, bool wants_hardware)
{
	if (!ran)
		return TIPTOE_RAN_NOTHING;
	return wants_hardware ? TIPTOE_RAN_UP_TO_HARDWARE : TIPTOE_RAN_SOME;
}

#endif
