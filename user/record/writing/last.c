// SPDX-License-Identifier: MIT
#include "record/writing/last.h"

#include <stdlib.h>
#include <sys/param.h>

#include "record/filters/run_expander.h"
#include "record/writing/layout_lines.h"
#include "util/map.h"

/* What system calls wrote can dwarf the instructions, so bytes have a limit too. */
#define BYTES_PER_INSTRUCTION 256
#define SPARE_BYTES (32 << 20)
#define WORTH_PACKING (4 << 20) /* instructions; fewer take little room as they are */

struct kept_chunk {
	STAILQ_ENTRY(kept_chunk) link;
	uint64_t segment; /* 0 if no later run needs an earlier one */
	uint32_t packed_size; /* of its records, if they are compressed */
	struct tiptoe_chunk chunk; /* they follow */
};

struct kept_thread {
	uint64_t id;
	bool has_state;
	uint64_t pc;
	struct qbdt_state state; /* after its dropped records */
	struct tiptoe_name name; /* likewise, if it has a size */
	struct tiptoe_thread_pointer pointer; /* likewise */
	uint64_t written_in; /* the last writing that has had that state */
};

struct kept_process {
	uint64_t id;
	STAILQ_HEAD(, kept_chunk) chunks;
	uint64_t instructions, bytes, dropped, writings;
	uint64_t segments, segment, segment_bytes; /* the last two are of the newest chunks */
	struct kept_chunk *next_start; /* if known, the second chunk that a replay can start with */
	uint64_t before_next_start; /* instructions */
	struct last *last; /* or NULL, if none of its chunks is to be compressed */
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

static void drop_record(struct kept_process *process, struct kept_thread *thread,
			const struct tiptoe_record *record)
{
	const struct tiptoe_region *region =
		record->type == TIPTOE_RECORD_REGION ? (const void *)record : NULL;
	bool stands = record->type == STAGE_RECORD_MAP || record->type == TIPTOE_RECORD_ARGUMENTS ||
		      record->type == TIPTOE_RECORD_PROCESS ||
		      (region && region_is_lasting(region));

	record_apply(record, &thread->state);
	if (record->type == TIPTOE_RECORD_STATE) {
		thread->has_state = true;
		thread->pc = ((const struct tiptoe_state *)record)->pc;
	}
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

/* Until the next call. */
static const struct tiptoe_chunk *unpacked(struct last *last, const struct kept_chunk *kept)
{
	return kept->packed_size ? chunk_unpack(&last->packer, &kept->chunk, kept->packed_size) :
				   &kept->chunk;
}

/* Drops the oldest chunk's records up to instruction @count, which is not within a run; or all of it. */
static void drop(struct kept_process *process, uint32_t count)
{
	struct kept_chunk *kept = STAILQ_FIRST(&process->chunks);
	const struct tiptoe_chunk *contents = unpacked(process->last, kept);
	struct tiptoe_chunk *chunk = &kept->chunk;
	struct kept_thread *thread =
		map_get_or_add(&process->threads, chunk->thread, sizeof(*thread));
	bool whole = count == chunk->instructions;
	size_t size = 0;

	process->instructions -= count;
	process->dropped += count;
	chunk->instructions -= count;
	for_each_record(record, contents) {
		if ((!count && !whole) || record_instructions(record) > count)
			break;
		drop_record(process, thread, record);
		count -= record_instructions(record);
		size += record->size;
	}
	process->bytes -= whole ? kept->packed_size ?: chunk->size : size;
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

/* A run needs all the earlier ones of its segment. */
static void find_next_start(struct kept_process *process)
{
	struct kept_chunk *oldest = STAILQ_FIRST(&process->chunks),
			  *next = STAILQ_NEXT(oldest, link);

	if (process->next_start || (oldest->segment && oldest->segment == process->segment))
		return;
	process->before_next_start = oldest->chunk.instructions;
	for (; next && next->segment && next->segment == oldest->segment;
	     next = STAILQ_NEXT(next, link))
		process->before_next_start += next->chunk.instructions;
	process->next_start = next;
}

/* The newest chunk always stays: it says how the process ended. */
static void drop_surplus(struct kept_process *process, uint64_t limit)
{
	for (;; process->next_start = NULL) {
		find_next_start(process);
		if (!process->next_start ||
		    (process->instructions - process->before_next_start < limit &&
		     process->bytes <= limit * BYTES_PER_INSTRUCTION + SPARE_BYTES))
			return;
		while (STAILQ_FIRST(&process->chunks) != process->next_start)
			drop(process, STAILQ_FIRST(&process->chunks)->chunk.instructions);
	}
}

static void keep(struct kept_process *process, const struct tiptoe_chunk *chunk)
{
	const size_t packed_size =
		process->last && process->segment ? chunk_pack(&process->last->packer, chunk) : 0;
	const size_t size = packed_size ?: chunk->size - sizeof(*chunk);
	struct kept_chunk *kept = malloc(sizeof(*kept) + size);

	if (!kept)
		out_of_memory();
	/* No run need come to say so. Earlier stages may have added a little to the chunks. */
	if (process->segment_bytes > 2 * (uint64_t)TIPTOE_SEGMENT_BYTES)
		process->segment = 0;
	process->segment_bytes += chunk->size;
	kept->segment = process->segment;
	kept->packed_size = packed_size;
	kept->chunk = *chunk;
	memcpy(kept + 1, packed_size ? (const void *)process->last->packer.packed.data : chunk + 1,
	       size);
	STAILQ_INSERT_TAIL(&process->chunks, kept, link);
	process->instructions += chunk->instructions;
	process->bytes += packed_size ?: chunk->size;
}

/* Before a thread's first kept chunk: what the dropped ones have left. */
static int pass_past(struct bytes *scratch, struct kept_process *process,
		     const struct tiptoe_chunk *chunk, bool is_first, struct chunk_sink sink)
{
	struct kept_thread *thread =
		map_get_or_add(&process->threads, chunk->thread, sizeof(*thread));
	struct tiptoe_state state = { { TIPTOE_RECORD_STATE, thread->state.nzcv, sizeof(state) },
				      TIPTOE_CAUSE_START,
				      .pc = thread->pc };

	if (thread->written_in == process->writings)
		return 0;
	thread->written_in = process->writings;
	memcpy(state.gprs, thread->state.regs, sizeof(state.gprs));
	memcpy(state.vectors, thread->state.vectors, sizeof(state.vectors));
	chunk_begin(scratch, chunk);
	if (is_first) {
		bytes_append(scratch, process->standing.data, process->standing.size);
		layout_lines_to_records(&process->layout, scratch);
	}
	bytes_append(scratch, &thread->pointer, thread->pointer.record.size);
	bytes_append(scratch, &thread->name, thread->name.record.size);
	bytes_append(scratch, &state, thread->has_state ? sizeof(state) : 0);
	chunk_make_partial(chunk_in(scratch));
	return sink.consume(sink.context, chunk_in(scratch));
}

static void clear_process(struct kept_process *process)
{
	struct kept_chunk *kept;

	while ((kept = STAILQ_FIRST(&process->chunks))) {
		STAILQ_REMOVE_HEAD(&process->chunks, link);
		free(kept);
	}
	map_free(&process->threads, free);
	free(process->standing.data);
	memory_layout_free(&process->layout);
}

static void free_process(void *process)
{
	clear_process(process);
	free(process);
}

/* Drops the rest of the surplus on the way to the files, as what is kept must stay whole segments. */
struct cut {
	struct kept_process process;
	uint64_t surplus;
	bool has_begun;
	struct writer_set *writers;
	struct bytes scratch;
};

static int pass_cut(void *context, const struct tiptoe_chunk *chunk)
{
	struct cut *cut = context;
	const struct chunk_sink sink = { writer_set_add_chunk, cut->writers };
	int result;

	if (cut->surplus) {
		const uint32_t count = MIN(cut->surplus, chunk->instructions);

		keep(&cut->process, chunk);
		drop(&cut->process, count);
		cut->surplus -= count;
		if (STAILQ_EMPTY(&cut->process.chunks))
			return 0;
		chunk = &STAILQ_FIRST(&cut->process.chunks)->chunk;
	}
	result = pass_past(&cut->scratch, &cut->process, chunk, !cut->has_begun, sink) ?:
			 writer_set_add_chunk(cut->writers, chunk);
	cut->has_begun = true;
	return result;
}

static int write_process(struct last *last, struct kept_process *process,
			 struct writer_set *writers)
{
	const struct kept_chunk *oldest = STAILQ_FIRST(&process->chunks), *kept;
	struct cut cut = { { .writings = 1 },
			   process->instructions - MIN(process->instructions, last->limit),
			   .writers = writers };
	const struct chunk_sink direct = { pass_cut, &cut };
	const uint64_t expanded = cut.surplus ? oldest->segment : 0;
	struct chunk_sink replayed = direct;
	struct run_expander expander;
	int result = 0;

	STAILQ_INIT(&cut.process.chunks);
	run_expander_init(&expander, &replayed, true);
	process->writings++;
	writers->context.dropped = process->dropped + cut.surplus;
	for (kept = oldest; kept && !result; kept = STAILQ_NEXT(kept, link)) {
		const struct chunk_sink sink =
			expanded && kept->segment == expanded ? replayed : direct;

		result = pass_past(&last->scratch, process, &kept->chunk, kept == oldest, sink) ?:
				 sink.consume(sink.context, unpacked(last, kept));
	}
	run_expander_destroy(&expander);
	clear_process(&cut.process);
	free(cut.scratch.data);
	return result;
}

/* A chunk is parted where a segment begins, so that each has runs of only one. */
static void keep_in_parts(struct last *last, struct kept_process *process,
			  const struct tiptoe_chunk *chunk)
{
	const char *start = (const char *)(chunk + 1);
	uint32_t before = 0, left = chunk->instructions;
	struct tiptoe_chunk *part;

	for_each_record(record, chunk) {
		if (record->type == TIPTOE_RECORD_RUN && record->flags & TIPTOE_RUN_RESETS &&
		    before < left) {
			chunk_begin(&last->part, chunk);
			bytes_append(&last->part, start, (const char *)record - start);
			part = chunk_in(&last->part);
			chunk_make_partial(part);
			left -= part->instructions = before;
			part->space_instructions -= left;
			if (part->size > sizeof(*part))
				keep(process, part);
			process->segment = ++process->segments;
			process->segment_bytes = 0;
			start = (const char *)record;
			before = 0;
		}
		before += record_instructions(record);
	}
	if (start == (const char *)(chunk + 1)) {
		keep(process, chunk);
		return;
	}
	chunk_begin(&last->part, chunk);
	bytes_append(&last->part, start, (const char *)chunk + chunk->size - start);
	chunk_in(&last->part)->instructions = left;
	keep(process, chunk_in(&last->part));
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
	int result;

	if (!process && chunk->size == sizeof(*chunk))
		return 0;
	if (!process) {
		process = map_get_or_add(&last->processes, chunk->space, sizeof(*process));
		STAILQ_INIT(&process->chunks);
		process->last = last->limit > WORTH_PACKING ? last : NULL;
		writer_set_expect(last->writers, chunk);
	}
	chunk = read_maps(last, chunk);
	keep_in_parts(last, process, chunk);
	last->instructions += chunk->instructions;
	drop_surplus(process, last->limit);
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
	free(last->part.data);
	chunk_packer_free(&last->packer);
}
