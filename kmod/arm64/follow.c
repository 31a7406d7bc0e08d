// SPDX-License-Identifier: GPL-2.0-only
/* The run of a thread that is outside the scope: nothing is recorded but what it writes. */
#include "a64_follow.h"

#include "run_loop.h"

/* These take about as long as the fewer instructions of a run that records. */
#define MAX_FOLLOWED 2048
#define PLACES (1 << 15)

static_assert(TIPTOE_FORM_SHIFT + A64_FORM_BITS == TIPTOE_HANDLER_SHIFT);

/* The entry that was last run at each address, so that neighbours never collide. Only a guess. */
static u64 guesses[PLACES];

struct window {
	u64 start, size;
	bool guarded;
};

struct run {
	struct window window;
	struct window previous; /* a call through a PLT soon comes back to it */
	void *full;
	int left; /* instructions that it may yet run */
	bool wants_hardware;
};

u32 tiptoe_form_of(u32 code)
{
	return tiptoe_a64_sp_use(code) ? 0 : a64_form_of(code);
}

static __always_inline struct window window_of(const struct tiptoe_thread *thread,
					       const struct a64_cpu *cpu)
{
	const struct tiptoe_span *span = &thread->aim.window;

	return (struct window){ span->start, span->end - span->start, cpu->guarded };
}

static __always_inline bool holds(const struct window *window, u64 pc)
{
	return pc - window->start < window->size;
}

/* Windows stay true throughout a run, as it ends at the first fetch after a mapping has changed. */
static __always_inline bool reach(struct a64_cpu *cpu, struct run *run, u64 pc)
{
	if (likely(holds(&run->window, pc)))
		return true;
	swap(run->window, run->previous);
	cpu->guarded = run->window.guarded;
	return likely(holds(&run->window, pc));
}

static noinline u64 guess_again(u64 *guess, u32 code, const struct a64_cpu *cpu)
{
	u64 entry = tiptoe_entry_of(code, cpu->features);

	WRITE_ONCE(*guess, entry);
	return entry;
}

static __always_inline bool fetch(struct a64_cpu *cpu, u64 pc, const atomic_t *changes,
				  u32 generation, u64 *entry)
{
	u64 *guess = &guesses[pc / 4 % PLACES], code;
	/* Reading needs no right to execute, which another thread may be taking away. */
	u32 failed = a64_read(pc, 4, &code) ^ 1;

	failed |= atomic_read(changes) ^ generation;
	*entry = READ_ONCE(*guess);
	if (likely(!(((u32)*entry ^ (u32)code) | failed)))
		return true;
	if (failed)
		return false;
	*entry = guess_again(guess, code, cpu);
	return true;
}

static noinline void keep_writes(struct a64_cpu *cpu)
{
	cpu->writes =
		tiptoe_copy_writes(cpu->writes, cpu->accesses, cpu->accesses + cpu->access_words);
}

static __always_inline enum a64_followed call_handler(struct a64_cpu *cpu, u64 pc, u64 entry)
{
	cpu->next_pc = pc + 4;
	cpu->access_words = 0;
	if (!tiptoe_handler_in(entry)(cpu, entry))
		return A64_NOT_FOLLOWED;
	if (cpu->access_words) {
		keep_writes(cpu);
		return A64_MAY_HAVE_WRITTEN;
	}
	return (cpu->next_pc ^ (pc + 4)) | cpu->btype ? A64_LEFT : A64_WENT_ON;
}

/*
 * Runs up to a call, an indirect branch or the edge of the window; false if the run is over. The
 * instructions since the last branch are counted together.
 */
static __always_inline bool follow_nearby(struct tiptoe_thread *thread,
					  struct tiptoe_interpreter *interpreter, struct run *run)
{
	const atomic_t *changes = thread->maps.changes;
	struct a64_cpu *cpu = &interpreter->cpu;
	u64 pc = cpu->regs.pc, edge = run->window.start + run->window.size;
	u64 start = pc, end = min(edge, pc + 4 * run->left), entry;
	u32 generation = thread->maps.generation;
	enum a64_followed outcome;
	bool goes_on = false;

	cpu->btype = 0;
	while (fetch(cpu, pc, changes, generation, &entry)) {
		outcome = a64_follow(cpu, entry, entry >> TIPTOE_FORM_SHIFT);
		if (unlikely(outcome == A64_NOT_FOLLOWED))
			outcome = call_handler(cpu, pc, entry);
		if (unlikely(outcome == A64_NOT_FOLLOWED)) {
			run->wants_hardware = true;
			break;
		}
		if (outcome >= A64_BRANCHED) {
			interpreter->last_pc = pc;
			interpreter->last_code = entry;
			run->left -= (pc - start) / 4 + 1;
			start = pc = cpu->regs.pc = cpu->next_pc;
			if (outcome == A64_LEFT)
				return !(pc & 3) && !tiptoe_is_shallow(thread, cpu, entry);
			end = min(edge, pc + 4 * run->left);
			if (unlikely(pc < run->window.start || pc >= end))
				return true;
			continue;
		}
		pc = cpu->regs.pc = pc + 4;
		if (outcome == A64_MAY_HAVE_WRITTEN && unlikely((void *)cpu->writes > run->full))
			break;
		if (unlikely(pc >= end)) {
			goes_on = true;
			break;
		}
	}
	if (pc != start) {
		interpreter->last_pc = pc - 4;
		interpreter->last_code = 0; /* no branch */
		run->left -= (pc - start) / 4;
	}
	return goes_on;
}

/* Returns whether it only lacks a window. All that is common must fit in its first page. */
static TIPTOE_LOOP bool follow(struct tiptoe_thread *thread, struct run *run)
{
	struct tiptoe_interpreter *interpreter = thread->arch.interpreter;
	struct a64_cpu *cpu = &interpreter->cpu;

	while (reach(cpu, run, cpu->regs.pc)) {
		u32 btype = cpu->btype;
		int left = run->left;
		bool goes_on = tiptoe_may_land(cpu, cpu->regs.pc, &run->wants_hardware) &&
			       follow_nearby(thread, interpreter, run);

		if (unlikely(run->left == left))
			cpu->btype = btype;
		if (!goes_on || !run->left)
			return false;
	}
	return true;
}

enum tiptoe_run tiptoe_follow(struct tiptoe_thread *thread)
{
	struct tiptoe_stream *stream = thread->stream;
	struct tiptoe_writes *writes = tiptoe_stream_cursor(stream);
	struct a64_cpu *cpu = &thread->arch.interpreter->cpu;
	struct run run = { .window = window_of(thread, cpu),
			   .full = tiptoe_full_at(stream),
			   .left = MAX_FOLLOWED };

	cpu->writes = writes->accesses;
	while (follow(thread, &run) && tiptoe_move_window(thread, cpu))
		run.window = window_of(thread, cpu);
	if (tiptoe_thread_keeps_memory(thread))
		stream->used += tiptoe_close_writes(writes, cpu->writes) - (void *)writes;
	return tiptoe_outcome(run.left != MAX_FOLLOWED, run.wants_hardware);
}
