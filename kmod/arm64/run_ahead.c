// SPDX-License-Identifier: GPL-2.0-only
/*
 * A run has interrupts off and is short. To the rest of the system it is one slow instruction: no
 * softirq can take the vector registers, and an IPI that aborts an rseq section is taken only
 * when the run is over, so that no store of the section can come after it.
 */
#include "interpreter.h"
#include "thread.h"

#include "isa/a64/a64_loop.h"
#include "value_cache.h"

#define MAX_MISSES \
	(SZ_16K + SZ_8K) /* bytes; a record's size has 16 bits, and the daemon adds to it */
#define EMPTY_RUNS_TOLERATED 4
#define RETRY_INTERVAL 16

static_assert(offsetof(struct tiptoe_access, value) == 2 * sizeof(u64) && TIPTOE_ACCESS_WRITE == 1);
static_assert(sizeof(struct tiptoe_run) + sizeof(struct a64_regs) + sizeof(struct a64_vectors) +
		      A64_MISS_ROOM <=
	      TIPTOE_FULL_ROOM - TIPTOE_INSTRUCTION_ROOM);
static_assert(A64_ACCESS_WORDS * sizeof(u64) <= TIPTOE_INSTRUCTION_ROOM);

/* The daemon follows the registers without a replay, and a replay checks itself against them. */
static void *add_registers(struct tiptoe_run *record, const struct a64_cpu *cpu,
			   const struct a64_regs *before, u64 *value)
{
	u32 gprs = 0, vectors = cpu->written_v | cpu->written_z;

	/* Without a branch: each is stored, and kept if it has changed. */
	for (int i = 0; i < TIPTOE_GPRS; i++) {
		const u32 has_changed = cpu->regs.x[i] != before->x[i];

		*value = cpu->regs.x[i];
		value += has_changed;
		gprs |= has_changed << i;
	}
	record->changed_gprs = gprs;
	record->changed_vectors = vectors;
	for (; vectors; vectors &= vectors - 1) {
		const u64 *vector = a64_get_v(cpu, __fls(vectors & -vectors));

		*value++ = vector[0];
		*value++ = vector[1];
	}
	return value;
}

/* These return how many instructions they ran. */
static u32 run_recorded(struct tiptoe_thread *thread, struct a64_cpu *cpu, struct a64_run *run)
{
	struct tiptoe_value_cache *cache = thread->arch.interpreter->cache;
	struct tiptoe_stream *stream = thread->stream;
	struct tiptoe_run *record = tiptoe_stream_cursor(stream);
	const u32 limit =
		min_t(u32, stream->instruction_limit - stream->instructions, A64_LONGEST_RUN);
	const int room = min_t(int, tiptoe_stream_room(stream) - TIPTOE_FULL_ROOM, MAX_MISSES);
	u32 count;

	*run = (struct a64_run){ record->values, (void *)record + room, limit };
	if (room < 0 || stream->instructions >= stream->instruction_limit)
		return 0;
	record->pc = cpu->regs.pc;
	record->context =
		(struct tiptoe_run_context){ cpu->features, cpu->pac_mask, cpu->dczid, cpu->vl,
					     cpu->tpidr,    cpu->fpcr,	   cpu->fpsr };
	cpu->cache = &cache->contents;
	a64_run_logging(cpu, run);
	count = limit - run->left;
	if (!count) {
		a64_log_take_back(cpu);
		return 0;
	}
	record->count = record->kept = count;
	record->misses_size = run->cursor - (void *)record->values;
	record->serial = cache->runs++;
	record->end_pc = cpu->regs.pc;
	record->record = (struct tiptoe_record){
		.type = TIPTOE_RECORD_RUN,
		.flags = cpu->nzcv | (record->serial ? 0 : TIPTOE_RUN_RESETS) |
			 (a64_branch_class(run->last_code) ? TIPTOE_RUN_ENDS_IN_BRANCH : 0),
		.size = add_registers(record, cpu, &thread->arch.regs, run->cursor) -
			(void *)record,
	};
	cache->instructions += count;
	stream->instructions += count;
	stream->used += record->record.size;
	stream->has_run = true;
	run->needs_hardware &= run->cursor <= run->full && !tiptoe_stream_due(stream);
	return count;
}

static u32 run_followed(struct tiptoe_thread *thread, struct a64_cpu *cpu, struct a64_run *run)
{
	struct tiptoe_stream *stream = thread->stream;
	struct tiptoe_writes *writes = tiptoe_stream_cursor(stream);

	*run = (struct a64_run){ writes->accesses,
				 (void *)writes + tiptoe_stream_room(stream) - TIPTOE_FULL_ROOM,
				 A64_LONGEST_RUN };
	cpu->cache = NULL;
	a64_run_following(cpu, run);
	if (tiptoe_thread_keeps_memory(thread))
		stream->used += tiptoe_close_writes(writes, run->cursor) - (void *)writes;
	return A64_LONGEST_RUN - run->left;
}

/* Threads that take no turns are in no known order, so each chunk of theirs replays alone. */
static bool prepare_cache(struct tiptoe_thread *thread)
{
	struct tiptoe_interpreter *interpreter = thread->arch.interpreter;

	if (!interpreter->cache || !(interpreter->owns_cache || tiptoe_thread_has_turn(thread)))
		return false;
	tiptoe_value_cache_prepare(interpreter->cache, thread->stream->space,
				   interpreter->owns_cache && !thread->stream->has_run);
	return true;
}

enum tiptoe_ran tiptoe_run_ahead(struct tiptoe_thread *thread, struct pt_regs *regs)
{
	struct tiptoe_interpreter *interpreter = thread->arch.interpreter;
	bool is_filtered = tiptoe_thread_is_filtered(thread), has_run = false;
	const bool is_recording = tiptoe_thread_is_recording(thread);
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
	if (is_recording && !prepare_cache(thread))
		return TIPTOE_RAN_NOTHING;
	local_irq_save(flags);
	if (tiptoe_interpreter_enter(interpreter, regs)) {
		has_run = is_recording ? run_recorded(thread, &interpreter->cpu, &run) :
					 run_followed(thread, &interpreter->cpu, &run);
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
