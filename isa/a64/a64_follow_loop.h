/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The loop over inlined handlers. A file that includes it defines the first two functions. */
#ifndef TIPTOE_A64_FOLLOW_LOOP_H
#define TIPTOE_A64_FOLLOW_LOOP_H

#include "a64_follow.h"

#include "a64_loop.h"

/* What each fetch needs. In the CPU it would be loaded again after every access to the target. */
struct fetching {
	const int *changes;
	u32 generation;
	const struct a64_cached_code *code; /* these two with A64_LOGS */
	u64 salt;
};

/* False ends the run. */
ISA_INLINE bool fetch(struct a64_cpu *cpu, u64 pc, struct fetching from, u64 *entry);
/* After an ordinary handler. */
ISA_INLINE void keep_accesses(struct a64_cpu *cpu);

_Static_assert(A64_FORM_SHIFT + A64_FORM_BITS == A64_HANDLER_SHIFT, "a form fits in an entry");

struct window {
	u64 start, size;
	bool guarded;
};

struct following {
	struct window window;
	struct window previous; /* a call through a PLT soon comes back to it */
	struct isa_run run;
};

/* Windows stay true throughout a run, as it ends at the first fetch after a mapping has changed. */
ISA_INLINE bool reach(struct a64_cpu *cpu, struct following *following)
{
	struct window *window = &following->window, left;

	if (ISA_LIKELY(cpu->regs.pc - window->start < window->size))
		return true;
	left = *window;
	*window = following->previous;
	following->previous = left;
	cpu->guarded = window->guarded;
	return ISA_LIKELY(cpu->regs.pc - window->start < window->size);
}

ISA_INLINE enum a64_followed call_handler(struct a64_cpu *cpu, u64 pc, u64 entry)
{
	cpu->next_pc = pc + 4;
	cpu->access_words = 0;
	if (ISA_RARELY((A64_LOGS && (void *)cpu->writes > cpu->full) ||
		       !a64_handler_in(entry)(cpu, entry)))
		return A64_NOT_FOLLOWED;
	if (cpu->access_words)
		keep_accesses(cpu);
	/* Of branches, only a signed return has an access, and it writes nothing. */
	return (cpu->next_pc ^ (pc + 4)) | cpu->btype ? A64_LEFT : A64_MAY_HAVE_WRITTEN;
}

ISA_INLINE void begin_stretch(struct a64_cpu *cpu, u64 pc, const struct isa_run *run)
{
	if (A64_LOGS)
		cpu->first_index = cpu->limit - run->left - pc / 4;
}

ISA_INLINE u64 limit(u64 edge, u64 pc, const struct isa_run *run)
{
	return pc + 4ULL * run->left < edge ? pc + 4ULL * run->left : edge;
}

/*
 * Runs up to a call, an indirect branch or the edge of the window; false if the run is over. The
 * instructions since the last branch are counted together.
 */
ISA_INLINE bool follow_nearby(struct a64_cpu *cpu, const struct window *window, struct isa_run *run)
{
	const struct fetching from = { cpu->code_changes, cpu->code_generation,
				       A64_LOGS ? cpu->cache->code : NULL,
				       A64_LOGS ? cpu->cache->salt : 0 };
	u64 pc = cpu->regs.pc, edge = window->start + window->size;
	u64 start = pc, end = limit(edge, pc, run), entry;
	enum a64_followed outcome;
	bool goes_on = false;

	cpu->btype = 0;
	begin_stretch(cpu, pc, run);
	while (fetch(cpu, pc, from, &entry)) {
		outcome = a64_follow(cpu, entry, entry >> A64_FORM_SHIFT);
		if (ISA_UNLIKELY(outcome == A64_NOT_FOLLOWED))
			outcome = call_handler(cpu, pc, entry);
		if (ISA_UNLIKELY(outcome == A64_NOT_FOLLOWED)) {
			run->needs_hardware = true;
			break;
		}
		if (outcome >= A64_BRANCHED) {
			run->last_pc = pc;
			run->last_code = entry;
			run->left -= (pc - start) / 4 + 1;
			start = pc = cpu->regs.pc = cpu->next_pc;
			if (outcome == A64_LEFT)
				return !(pc & 3) && !a64_ends_run(cpu, entry);
			begin_stretch(cpu, pc, run);
			end = limit(edge, pc, run);
			if (ISA_RARELY(pc < window->start || pc >= end))
				return true;
			continue;
		}
		pc = cpu->regs.pc = pc + 4;
		if (!A64_LOGS && outcome == A64_MAY_HAVE_WRITTEN &&
		    ISA_RARELY((void *)cpu->writes > run->full))
			break;
		if (ISA_RARELY(pc >= end)) {
			goes_on = true;
			break;
		}
	}
	if (pc != start) {
		run->last_pc = pc - 4;
		run->last_code = 0;
		run->left -= (pc - start) / 4;
	}
	return goes_on;
}

/* Returns whether it only lacks a window. All that is common must fit in its first page. */
static ISA_LOOP bool follow(struct a64_cpu *cpu, struct following *following)
{
	struct isa_run *run = &following->run;

	while (reach(cpu, following)) {
		u32 btype = cpu->btype, left = run->left;
		bool goes_on =
			a64_may_land(cpu, run) && follow_nearby(cpu, &following->window, run);

		if (ISA_RARELY(run->left == left))
			cpu->btype = btype;
		if (ISA_RARELY(!goes_on || !run->left))
			return false;
	}
	return true;
}

ISA_INLINE void run_windows(struct a64_cpu *cpu, struct isa_run *run)
{
	struct following following = { .run = *run };

	cpu->writes = run->cursor;
	do {
		following.window =
			(struct window){ cpu->window_start, cpu->window_end - cpu->window_start,
					 cpu->guarded };
	} while (follow(cpu, &following) && cpu->machine->move_window(cpu));
	*run = following.run;
	run->cursor = cpu->writes;
}

#endif
