// SPDX-License-Identifier: GPL-2.0-only
/*
 * A run has interrupts off and is short. To the rest of the system it is one slow instruction: no
 * softirq can take the vector registers, and an IPI that aborts an rseq section is taken only
 * when the run is over, so that no store of the section can come after it.
 */
#include "interpreter.h"
#include "thread.h"

#include "isa/a64/a64_loop.h"

#define MAX_RUN 512
#define MAX_FOLLOWED 2048 /* these take about as long */
#define EMPTY_RUNS_TOLERATED 4
#define RETRY_INTERVAL 16

static_assert(offsetof(struct tiptoe_access, value) == 2 * sizeof(u64) && TIPTOE_ACCESS_WRITE == 1);
static_assert(sizeof(struct tiptoe_instruction) + sizeof(struct a64_regs) +
		      sizeof(struct a64_vectors) + A64_ACCESS_WORDS * sizeof(u64) <=
	      TIPTOE_INSTRUCTION_ROOM);

static __always_inline void *record(const struct a64_cpu *cpu, u32 code, void *to)
{
	u32 gprs = cpu->changed_gprs, vectors = cpu->changed_vectors, words = cpu->access_words;
	struct tiptoe_instruction *instruction = to;
	u64 *value = instruction->values;

	instruction->code = code;
	instruction->changed_gprs = gprs;
	instruction->changed_vectors = vectors;
	instruction->pc = cpu->regs.pc;
	for (; gprs; gprs &= gprs - 1)
		*value++ = cpu->regs.x[__fls(gprs & -gprs)];
	for (; unlikely(vectors); vectors &= vectors - 1) {
		const u64 *vector = a64_get_v(cpu, __fls(vectors & -vectors));

		*value++ = vector[0];
		*value++ = vector[1];
	}
	for (u32 i = 0; i < words; i++)
		*value++ = cpu->accesses[i];
	instruction->record = (struct tiptoe_record){
		.type = TIPTOE_RECORD_INSTRUCTION,
		.flags = cpu->nzcv | TIPTOE_INSTRUCTION_INTERPRETED,
		.size = (void *)value - to,
	};
	return value;
}

static A64_LOOP void record_all(struct a64_cpu *cpu, struct a64_run *run)
{
	a64_run_recording(cpu, run, record, false);
}

static A64_LOOP void record_filtered(struct a64_cpu *cpu, struct a64_run *run)
{
	a64_run_recording(cpu, run, record, true);
}

/* Returns how many instructions it ran. */
static u32 run_in_state(struct tiptoe_thread *thread, struct a64_cpu *cpu, struct a64_run *run)
{
	struct tiptoe_stream *stream = thread->stream;
	struct tiptoe_writes *writes = tiptoe_stream_cursor(stream);
	u32 limit = min_t(u32, stream->instruction_limit - stream->instructions, MAX_RUN);

	*run = (struct a64_run){ writes,
				 (void *)writes + tiptoe_stream_room(stream) - TIPTOE_FULL_ROOM,
				 limit };
	if (!tiptoe_thread_is_recording(thread)) {
		run->cursor = writes->accesses;
		run->left = MAX_FOLLOWED;
		a64_run_following(cpu, run);
		if (tiptoe_thread_keeps_memory(thread))
			stream->used += tiptoe_close_writes(writes, run->cursor) - (void *)writes;
		return MAX_FOLLOWED - run->left;
	}
	if (tiptoe_thread_is_filtered(thread))
		record_filtered(cpu, run);
	else
		record_all(cpu, run);
	stream->instructions += limit - run->left;
	stream->used += run->cursor - (void *)writes;
	return limit - run->left;
}

enum tiptoe_run tiptoe_run_ahead(struct tiptoe_thread *thread, struct pt_regs *regs)
{
	struct tiptoe_interpreter *interpreter = thread->arch.interpreter;
	bool is_filtered = tiptoe_thread_is_filtered(thread), has_run = false;
	struct a64_run run;
	unsigned long flags;

	if (a64_handler_in(a64_entry_of(thread->arch.code, interpreter->cpu.features)) ==
		    a64_refuse ||
	    (is_filtered && !thread->filter.window.end))
		return TIPTOE_RAN_NOTHING;
	/* Entering has a cost, so code that keeps being refused, such as NaNs, is tried less often. */
	if (++interpreter->empty_runs > EMPTY_RUNS_TOLERATED &&
	    interpreter->empty_runs % RETRY_INTERVAL)
		return TIPTOE_RAN_NOTHING;
	local_irq_save(flags);
	if (tiptoe_interpreter_enter(interpreter, regs)) {
		has_run = run_in_state(thread, &interpreter->cpu, &run);
		tiptoe_interpreter_leave(interpreter, regs);
	}
	local_irq_restore(flags);
	if (!has_run)
		return TIPTOE_RAN_NOTHING;
	interpreter->empty_runs = 0;
	thread->turn.credit -= TIPTOE_TURN_PERIOD;
	if (is_filtered)
		tiptoe_filter_ran(thread, run.last_pc, tiptoe_branch_flow(run.last_code));
	return run.needs_hardware ? TIPTOE_RAN_UP_TO_HARDWARE : TIPTOE_RAN_SOME;
}
