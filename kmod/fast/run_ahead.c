// SPDX-License-Identifier: GPL-2.0-only
/*
 * A run has interrupts off and is short. To the rest of the system it is one slow instruction: no
 * softirq can take the vector registers, and an IPI that aborts an rseq section is taken only
 * when the run is over, so that no store of the section can come after it.
 */
#include "fast/run_ahead.h"

#include <linux/log2.h>
#include <linux/slab.h>

#include "fast/interpreter.h"
#include "fast/value_cache.h"

#define MAX_MISSES \
	(SZ_16K + SZ_8K) /* bytes; a record's size has 16 bits, and the daemon adds to it */
#define MAX_WRITES (SZ_64K - TIPTOE_FULL_ROOM)
#define LONGEST_BACKOFF 64 /* steps */

static_assert(offsetof(struct tiptoe_access, value) == 2 * sizeof(u64) && TIPTOE_ACCESS_WRITE == 1);
static_assert(ISA_REVISION == 2 && TIPTOE_SCHEMA >= 4, "a new revision needs a new schema");

/* Threads that take turns share one, as their runs are then in one order. */
static void find_cache(struct tiptoe_interpreter *interpreter)
{
	struct tiptoe_address_space *space = interpreter->thread->stream->space;
	struct tiptoe_value_cache *cache;

	interpreter->owns_cache =
		tiptoe_recording_has(interpreter->thread->recording, TIPTOE_PARALLEL);
	/* Pairs with the cmpxchg() below. */
	interpreter->cache = smp_load_acquire(&space->cache);
	if (interpreter->cache)
		return;
	cache = tiptoe_space_allocate_cache(sizeof(*cache), true);
	interpreter->cache = interpreter->owns_cache		 ? cache :
			     cmpxchg(&space->cache, NULL, cache) ?:
								   cache;
	if (interpreter->cache != cache)
		tiptoe_space_free_cache(cache);
}

struct tiptoe_interpreter *tiptoe_interpreter_create(struct tiptoe_thread *thread)
{
	struct tiptoe_interpreter *interpreter =
		kvzalloc(sizeof(*interpreter) + TIPTOE_INTERPRETER_TAIL, GFP_KERNEL | __GFP_NOWARN);

	if (!interpreter)
		return NULL;
	interpreter->thread = thread;
	tiptoe_interpreter_init(interpreter);
	find_cache(interpreter);
	return interpreter;
}

void tiptoe_interpreter_destroy(struct tiptoe_interpreter *interpreter)
{
	if (!interpreter)
		return;
	if (interpreter->owns_cache)
		tiptoe_space_free_cache(interpreter->cache);
	tiptoe_space_free_cache(interpreter->extra);
	kvfree(interpreter);
}

/* These return how many instructions they ran. */
static u32 run_recorded(struct tiptoe_interpreter *interpreter, struct isa_run *run)
{
	struct tiptoe_value_cache *cache = interpreter->cache;
	struct tiptoe_stream *stream = interpreter->thread->stream;
	struct tiptoe_run *record = tiptoe_stream_cursor(stream);
	const u32 limit =
		min_t(u32, stream->instruction_limit - stream->instructions, TIPTOE_LONGEST_RUN);
	const int room = min_t(int, tiptoe_stream_room(stream) - TIPTOE_FULL_ROOM, MAX_MISSES);
	u32 count;

	*run = (struct isa_run){ record->values, (void *)record + room, limit };
	if (room < 0 || stream->instructions >= stream->instruction_limit ||
	    !tiptoe_interpreter_log(interpreter, &cache->contents, run, record))
		return 0;
	count = record->count = record->kept = limit - run->left;
	record->misses_size = run->cursor - (void *)record->values;
	record->serial = cache->runs++;
	record->record.type = TIPTOE_RECORD_RUN;
	record->record.flags |= record->serial ? 0 : TIPTOE_RUN_RESETS;
	cache->instructions += count;
	stream->instructions += count;
	stream->used += record->record.size;
	stream->has_run = true;
	run->needs_hardware &= run->cursor <= run->full && !tiptoe_stream_due(stream);
	return count;
}

static u32 run_followed(struct tiptoe_interpreter *interpreter, struct isa_run *run)
{
	struct tiptoe_stream *stream = interpreter->thread->stream;
	struct tiptoe_writes *writes = tiptoe_stream_cursor(stream);
	const int room = min_t(int, tiptoe_stream_room(stream) - TIPTOE_FULL_ROOM, MAX_WRITES);

	*run = (struct isa_run){ writes->accesses, (void *)writes + room, TIPTOE_LONGEST_RUN };
	tiptoe_interpreter_follow(interpreter, run);
	if (tiptoe_thread_keeps_memory(interpreter->thread))
		stream->used += tiptoe_close_writes(writes, run->cursor) - (void *)writes;
	return TIPTOE_LONGEST_RUN - run->left;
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
	const bool is_filtered = tiptoe_thread_is_filtered(thread);
	const bool is_recording = tiptoe_thread_is_recording(thread);
	struct isa_run run;
	unsigned long flags;
	u32 count = 0;

	if ((is_filtered && !thread->filter.window.end) || !tiptoe_interpreter_takes(interpreter))
		return TIPTOE_RAN_NOTHING;
	/* Entering has a cost, so code that keeps being refused, such as NaNs, is tried less often. */
	if (!is_power_of_2(++interpreter->empty_runs) && interpreter->empty_runs % LONGEST_BACKOFF)
		return TIPTOE_RAN_NOTHING;
	if (is_recording && !prepare_cache(thread))
		return TIPTOE_RAN_NOTHING;
	local_irq_save(flags);
	/* That covers signals, rescheduling, rseq aborts, and vector registers that are not live. */
	if (!(read_thread_flags() & TIPTOE_WORK_BEFORE_RUN) &&
	    tiptoe_interpreter_enter(interpreter, regs)) {
		count = is_recording ? run_recorded(interpreter, &run) :
				       run_followed(interpreter, &run);
		tiptoe_interpreter_leave(interpreter, regs);
	}
	local_irq_restore(flags);
	if (!count)
		return TIPTOE_RAN_NOTHING;
	interpreter->instructions += count;
	interpreter->empty_runs = 0;
	thread->turn.credit -= TIPTOE_TURN_PERIOD;
	if (is_filtered)
		tiptoe_interpreter_tell_filter(interpreter, &run);
	return run.needs_hardware ? TIPTOE_RAN_UP_TO_HARDWARE : TIPTOE_RAN_SOME;
}
