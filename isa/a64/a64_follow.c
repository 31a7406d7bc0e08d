// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The loop for a thread that is outside the scope: nothing is recorded but what it writes. */
#include "a64_follow.h"

#include "a64_loop.h"

#define GUESSES (1 << 15)

_Static_assert(A64_FORM_SHIFT + A64_FORM_BITS == A64_HANDLER_SHIFT, "a form fits in an entry");

/* The entry that was last run at each address, so that neighbours never collide. Only a guess. */
static u64 guesses[GUESSES];

struct window {
	u64 start, size;
	bool guarded;
};

struct following {
	struct window window;
	struct window previous; /* a call through a PLT soon comes back to it */
	struct a64_run run;
};

u32 a64_form_of(u32 code)
{
	/* Atomics and prefetches are encoded among the loads and stores. */
	if (a64_matches(code, 0x3b200c00, 0x38200000) || a64_is_prefetch(code))
		return 0;
#define FORM(number, mask, pattern, handler, outcome) \
	if (a64_matches(code, mask, pattern))         \
		return number;
	A64_FORMS(FORM)
#undef FORM
	return 0;
}

/* Windows stay true throughout a run, as it ends at the first fetch after a mapping has changed. */
A64_INLINE bool reach(struct a64_cpu *cpu, struct following *following)
{
	struct window *window = &following->window, left;

	if (A64_LIKELY(cpu->regs.pc - window->start < window->size))
		return true;
	left = *window;
	*window = following->previous;
	following->previous = left;
	cpu->guarded = window->guarded;
	return A64_LIKELY(cpu->regs.pc - window->start < window->size);
}

static __attribute__((__noinline__)) u64 guess_again(u64 *guess, u32 code,
						     const struct a64_cpu *cpu)
{
	u64 entry = a64_entry_of(code, cpu->features);

	A64_ONCE(*guess) = entry;
	return entry;
}

A64_INLINE bool fetch(struct a64_cpu *cpu, u64 pc, const int *changes, u32 generation, u64 *entry)
{
	u64 *guess = &guesses[pc / 4 % GUESSES], code;
	/* Reading needs no right to execute, which another thread may be taking away. */
	u32 failed = a64_read(pc, 4, &code) ^ 1;

	failed |= A64_ONCE(*changes) ^ generation;
	*entry = A64_ONCE(*guess);
	if (A64_LIKELY(!(((u32)*entry ^ (u32)code) | failed)))
		return true;
	if (failed)
		return false;
	*entry = guess_again(guess, code, cpu);
	return true;
}

static __attribute__((__noinline__)) void keep_writes(struct a64_cpu *cpu)
{
	for (u32 at = 0, words; at < cpu->access_words; at += words) {
		const u64 *access = cpu->accesses + at;

		words = 2 + ((u32)access[1] + 7) / 8;
		for (u32 i = 0; access[1] >> 32 && i < words; i++)
			*cpu->writes++ = access[i];
	}
}

A64_INLINE enum a64_followed call_handler(struct a64_cpu *cpu, u64 pc, u64 entry)
{
	cpu->next_pc = pc + 4;
	cpu->access_words = 0;
	if (!a64_handler_in(entry)(cpu, entry))
		return A64_NOT_FOLLOWED;
	if (cpu->access_words) {
		keep_writes(cpu);
		return A64_MAY_HAVE_WRITTEN;
	}
	return (cpu->next_pc ^ (pc + 4)) | cpu->btype ? A64_LEFT : A64_WENT_ON;
}

A64_INLINE u64 limit(u64 edge, u64 pc, const struct a64_run *run)
{
	return pc + 4ULL * run->left < edge ? pc + 4ULL * run->left : edge;
}

/*
 * Runs up to a call, an indirect branch or the edge of the window; false if the run is over. The
 * instructions since the last branch are counted together.
 */
A64_INLINE bool follow_nearby(struct a64_cpu *cpu, const struct window *window, struct a64_run *run)
{
	const int *changes = cpu->code_changes;
	u64 pc = cpu->regs.pc, edge = window->start + window->size;
	u64 start = pc, end = limit(edge, pc, run), entry;
	u32 generation = cpu->code_generation;
	enum a64_followed outcome;
	bool goes_on = false;

	cpu->btype = 0;
	while (fetch(cpu, pc, changes, generation, &entry)) {
		outcome = a64_follow(cpu, entry, entry >> A64_FORM_SHIFT);
		if (A64_UNLIKELY(outcome == A64_NOT_FOLLOWED))
			outcome = call_handler(cpu, pc, entry);
		if (A64_UNLIKELY(outcome == A64_NOT_FOLLOWED)) {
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
			end = limit(edge, pc, run);
			if (A64_UNLIKELY(pc < window->start || pc >= end))
				return true;
			continue;
		}
		pc = cpu->regs.pc = pc + 4;
		if (outcome == A64_MAY_HAVE_WRITTEN &&
		    A64_UNLIKELY((void *)cpu->writes > run->full))
			break;
		if (A64_UNLIKELY(pc >= end)) {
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
static A64_LOOP bool follow(struct a64_cpu *cpu, struct following *following)
{
	struct a64_run *run = &following->run;

	while (reach(cpu, following)) {
		u32 btype = cpu->btype, left = run->left;
		bool goes_on =
			a64_may_land(cpu, run) && follow_nearby(cpu, &following->window, run);

		if (A64_UNLIKELY(run->left == left))
			cpu->btype = btype;
		if (!goes_on || !run->left)
			return false;
	}
	return true;
}

void a64_run_following(struct a64_cpu *cpu, struct a64_run *run)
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
