// SPDX-License-Identifier: MIT
#include "record/filters/run_expander.h"

#include <stdlib.h>
#include <sys/param.h>

#include "arch/arch.h"
#include "replay_log.h"
#include "util/report.h"

struct expanded_thread {
	uint64_t id;
	struct qbdt_state state;
};

struct expanded_process {
	uint64_t id;
	struct log_replayer *replayer;
	struct map threads;
};

static void free_process(void *node)
{
	struct expanded_process *process = node;

	log_replayer_destroy(process->replayer);
	map_free(&process->threads, free);
	free(process);
}

/* Appends the first @count of its instructions. */
static int expand(struct bytes *out, struct expanded_process *process, struct qbdt_state *state,
		  const struct tiptoe_run *run, uint32_t count)
{
	const char *added = run_added_accesses(run);
	const size_t added_size = (const char *)record_after(&run->record) - added;
	const struct tiptoe_record *first, *last;
	size_t size, last_at;

	process->replayer = process->replayer ?: log_replayer_create(arch_native()->qbdt_id);
	if (!process->replayer)
		out_of_memory();
	last = first = log_replayer_run(process->replayer, run, state, &size);
	if (!first) {
		report_error("a replay differs from what the module ran at 0x%llx", run->pc);
		return report_hint("that is a fault in tiptoe; --engine step needs no replay");
	}
	if (count == run->kept && !added_size) {
		bytes_append(out, first, size);
		return 0;
	}
	for (uint32_t i = 1; i < count; i++)
		last = record_after(last);
	last_at = out->size + ((const char *)last - (const char *)first);
	bytes_append(out, first, (const char *)record_after(last) - (const char *)first);
	if (count == run->kept) {
		bytes_append(out, added, added_size);
		((struct tiptoe_record *)(out->data + last_at))->size += added_size;
	}
	return 0;
}

static int add_chunk(void *context, const struct tiptoe_chunk *chunk)
{
	struct run_expander *expander = context;
	struct bytes *out = &expander->out;
	struct expanded_process *process;
	struct expanded_thread *thread;
	uint32_t left = chunk->instructions;

	if (!expander->is_for_all && !(chunk->flags & TIPTOE_CHUNK_IN_PARENTS_MEMORY))
		return expander->next.consume(expander->next.context, chunk);
	process = map_get_or_add(&expander->processes, chunk->space, sizeof(*process));
	thread = map_get_or_add(&process->threads, chunk->thread, sizeof(*thread));
	chunk_begin(out, chunk);
	for_each_record(record, chunk) {
		const uint32_t count = MIN(record_instructions(record), left);

		if (record_instructions(record) && !count)
			break;
		if (record->type != TIPTOE_RECORD_RUN) {
			record_apply(record, &thread->state);
			bytes_append(out, record, record->size);
		} else if (expand(out, process, &thread->state, (const void *)record, count)) {
			return -1;
		}
		left -= count;
		if (count < record_instructions(record))
			break;
	}
	chunk_in(out)->instructions = chunk->instructions;
	if (chunk->end != TIPTOE_THREAD_GOES_ON)
		free(map_take(&process->threads, thread->id));
	if (chunk->flags & TIPTOE_CHUNK_LAST_OF_SPACE)
		free_process(map_take(&expander->processes, process->id));
	return expander->next.consume(expander->next.context, chunk_in(out));
}

void run_expander_init(struct run_expander *expander, struct chunk_sink *sink, bool is_for_all)
{
	*expander = (struct run_expander){ is_for_all, .next = *sink };
	*sink = (struct chunk_sink){ add_chunk, expander };
}

void run_expander_destroy(struct run_expander *expander)
{
	map_free(&expander->processes, free_process);
	free(expander->out.data);
}
