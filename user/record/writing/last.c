// SPDX-License-Identifier: MIT
#include "record/writing/last.h"

#include <stdlib.h>

#include "record/writing/layout_lines.h"
#include "util/map.h"

/* What system calls wrote can dwarf the instructions, so bytes have a limit too. */
#define BYTES_PER_INSTRUCTION 256
#define SPARE_BYTES (32 << 20)

struct kept_chunk {
	STAILQ_ENTRY(kept_chunk) link;
	struct tiptoe_chunk chunk; /* its records follow */
};

struct kept_thread {
	uint64_t id;
	struct tiptoe_state state; /* after its dropped records, if it has a size */
	struct tiptoe_name name; /* likewise */
	struct tiptoe_thread_pointer pointer; /* likewise */
	uint64_t written_in; /* the last writing that has had that state */
};

struct kept_process {
	uint64_t id;
	STAILQ_HEAD(, kept_chunk) chunks;
	uint64_t instructions, bytes, dropped, writings;
	struct bytes standing; /* dropped records that still hold: mappings and regions */
	struct memory_layout layout; /* as the dropped records leave it */
	struct map threads;
};

static struct tiptoe_region span_of(const struct tiptoe_record *record)
{
	const struct stage_map *map = (const void *)record;

	if (record->type == TIPTOE_RECORD_REGION)
		return *(const struct tiptoe_region *)record;
	if (record->type != STAGE_RECORD_MAP)
		return (struct tiptoe_region){};
	return (struct tiptoe_region){ .addr = map->start, .size = map->end - map->start };
}

static bool replaces(const struct tiptoe_record *new, const struct tiptoe_record *old)
{
	struct tiptoe_region outer = span_of(new), inner = span_of(old);

	return new->type == old->type &&
	       (outer.kind == inner.kind || outer.kind == TIPTOE_REGION_REMAPPED) &&
	       outer.addr <= inner.addr &&inner.addr + inner.size <= outer.addr + outer.size;
}

/* The first record stays, because it names the trace. */
static void remove_replaced(struct bytes *standing, const struct tiptoe_record *new)
{
	size_t kept = 0;

	for (size_t at = 0, size; at < standing->size; at += size) {
		const struct tiptoe_record *old = (const void *)(standing->data + at);

		size = old->size;
		if (at && replaces(new, old))
			continue;
		memmove(standing->data + kept, old, size);
		kept += size;
	}
	standing->size = kept;
}

static void apply(struct tiptoe_state *state, const struct tiptoe_instruction *instruction)
{
	const __u64 *value = instruction->values;

	for (uint32_t mask = instruction->changed_gprs; mask; mask &= mask - 1)
		state->gprs[__builtin_ctz(mask)] = *value++;
	for (uint32_t mask = instruction->changed_vectors; mask; mask &= mask - 1, value += 2)
		memcpy(state->vectors[__builtin_ctz(mask)], value, sizeof(state->vectors[0]));
	state->record.flags = instruction->record.flags & TIPTOE_INSTRUCTION_NZCV;
}

static void drop_record(struct kept_process *process, struct kept_thread *thread,
			const struct tiptoe_record *record)
{
	const struct tiptoe_region *region =
		record->type == TIPTOE_RECORD_REGION ? (const void *)record : NULL;
	bool stands = record->type == STAGE_RECORD_MAP || record->type == TIPTOE_RECORD_ARGUMENTS ||
		      record->type == TIPTOE_RECORD_PROCESS ||
		      (region && region_is_lasting(region));

	if (record->type == TIPTOE_RECORD_STATE)
		thread->state = *(const struct tiptoe_state *)record;
	if (record->type == TIPTOE_RECORD_NAME)
		thread->name = *(const struct tiptoe_name *)record;
	if (record->type == TIPTOE_RECORD_THREAD_POINTER)
		thread->pointer = *(const struct tiptoe_thread_pointer *)record;
	if (record->type == TIPTOE_RECORD_MAPPING)
		layout_lines_add_mapping(NULL, &process->layout, (const void *)record, 0);
	if (stands || (region && region->kind == TIPTOE_REGION_REMAPPED))
		remove_replaced(&process->standing, record);
	if (stands)
		bytes_append(&process->standing, record, record->size);
}

/* Drops the oldest chunk's records up to instruction @count, or all of it if it has no more. */
static void drop(struct kept_process *process, uint32_t count)
{
	struct kept_chunk *kept = STAILQ_FIRST(&process->chunks);
	struct tiptoe_chunk *chunk = &kept->chunk;
	struct kept_thread *thread =
		map_get_or_add(&process->threads, chunk->thread, sizeof(*thread));
	bool whole = count == chunk->instructions;
	size_t size = 0;

	process->instructions -= count;
	process->dropped += count;
	chunk->instructions -= count;
	for_each_record(record, chunk) {
		if (!count && (!whole || record->type == TIPTOE_RECORD_INSTRUCTION))
			break;
		if (record->type == TIPTOE_RECORD_INSTRUCTION) {
			apply(&thread->state, (const void *)record);
			count--;
		} else {
			drop_record(process, thread, record);
		}
		size += record->size;
	}
	process->bytes -= whole ? chunk->size : size;
	if (!whole) {
		chunk->size -= size;
		memmove(chunk + 1, (char *)(chunk + 1) + size, chunk->size - sizeof(*chunk));
		return;
	}
	if (chunk->end != TIPTOE_THREAD_GOES_ON)
		free(map_take(&process->threads, thread->id));
	STAILQ_REMOVE_HEAD(&process->chunks, link);
	free(kept);
}

/* The newest chunk always stays: it says how the process ended. */
static void drop_surplus(struct kept_process *process, uint64_t limit, bool exactly)
{
	struct kept_chunk *oldest;

	while (STAILQ_NEXT(oldest = STAILQ_FIRST(&process->chunks), link) &&
	       (process->instructions - oldest->chunk.instructions >= limit ||
		process->bytes > limit * BYTES_PER_INSTRUCTION + SPARE_BYTES))
		drop(process, oldest->chunk.instructions);
	if (exactly && process->instructions > limit)
		drop(process, process->instructions - limit);
}

/* Before a thread's first kept chunk: what the dropped ones have left. */
static int write_past(struct last *last, struct kept_process *process,
		      const struct tiptoe_chunk *chunk, struct writer_set *writers)
{
	struct kept_thread *thread =
		map_get_or_add(&process->threads, chunk->thread, sizeof(*thread));

	if (thread->written_in == process->writings)
		return 0;
	thread->written_in = process->writings;
	thread->state.causes = TIPTOE_CAUSE_START;
	chunk_begin(&last->scratch, chunk);
	if (chunk == &STAILQ_FIRST(&process->chunks)->chunk) {
		bytes_append(&last->scratch, process->standing.data, process->standing.size);
		layout_lines_to_records(&process->layout, &last->scratch);
	}
	bytes_append(&last->scratch, &thread->pointer, thread->pointer.record.size);
	bytes_append(&last->scratch, &thread->name, thread->name.record.size);
	bytes_append(&last->scratch, &thread->state, thread->state.record.size);
	chunk_make_partial(chunk_in(&last->scratch));
	return writer_set_add_chunk(writers, chunk_in(&last->scratch));
}

static int write_process(struct last *last, struct kept_process *process,
			 struct writer_set *writers)
{
	struct kept_chunk *kept;

	drop_surplus(process, last->limit, true);
	process->writings++;
	writers->context.dropped = process->dropped;
	STAILQ_FOREACH(kept, &process->chunks, link)
		if (write_past(last, process, &kept->chunk, writers) ||
		    writer_set_add_chunk(writers, &kept->chunk))
			return -1;
	return 0;
}

static void free_process(void *node)
{
	struct kept_process *process = node;
	struct kept_chunk *kept;

	while ((kept = STAILQ_FIRST(&process->chunks))) {
		STAILQ_REMOVE_HEAD(&process->chunks, link);
		free(kept);
	}
	map_free(&process->threads, free);
	free(process->standing.data);
	memory_layout_free(&process->layout);
	free(process);
}

/* The files of its mappings may be gone by the time that it is written. Most chunks have none. */
static const struct tiptoe_chunk *read_maps(struct last *last, const struct tiptoe_chunk *chunk)
{
	struct writer_context *shared = &last->writers->context;
	const char *copied = (const char *)chunk;

	last->scratch.size = 0;
	for_each_record(record, chunk) {
		struct stage_map *map;

		if (record->type != TIPTOE_RECORD_MAP)
			continue;
		map = image_cache_read_map(shared->images, shared->source, record, true);
		bytes_append(&last->scratch, copied, (const char *)record - copied);
		bytes_append(&last->scratch, map, map->record.size);
		copied = (const char *)record_after(record);
		free(map);
	}
	if (!last->scratch.size)
		return chunk;
	bytes_append(&last->scratch, copied, (const char *)chunk + chunk->size - copied);
	return chunk_in(&last->scratch);
}

static int add_chunk(void *context, const struct tiptoe_chunk *chunk)
{
	struct last *last = context;
	struct kept_process *process = map_get(&last->processes, chunk->space);
	struct kept_chunk *kept;
	int result;

	if (!process && chunk->size == sizeof(*chunk))
		return 0;
	if (!process) {
		process = map_get_or_add(&last->processes, chunk->space, sizeof(*process));
		STAILQ_INIT(&process->chunks);
		writer_set_expect(last->writers, chunk);
	}
	chunk = read_maps(last, chunk);
	kept = malloc(offsetof(struct kept_chunk, chunk) + chunk->size);
	if (!kept)
		out_of_memory();
	memcpy(&kept->chunk, chunk, chunk->size);
	chunk = &kept->chunk;
	STAILQ_INSERT_TAIL(&process->chunks, kept, link);
	process->instructions += chunk->instructions;
	process->bytes += chunk->size;
	last->instructions += chunk->instructions;
	drop_surplus(process, last->limit, false);
	if (!(chunk->flags & TIPTOE_CHUNK_LAST_OF_SPACE))
		return 0;
	result = write_process(last, process, last->writers);
	free_process(map_take(&last->processes, process->id));
	return result;
}

int last_save(struct last *last, struct writer_set *writers)
{
	void **processes = map_sorted(&last->processes);
	int result = 0;

	for (void **each = processes; *each && !result; each++)
		result = write_process(last, *each, writers);
	free(processes);
	return result;
}

void last_init(struct last *last, uint64_t limit, struct writer_set *writers)
{
	*last = (struct last){ .limit = limit, .writers = writers };
	writers->context.source->sink = (struct chunk_sink){ add_chunk, last };
}

void last_destroy(struct last *last)
{
	map_free(&last->processes, free_process);
	free(last->scratch.data);
}
