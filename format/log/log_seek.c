// SPDX-License-Identifier: MIT
/* A reader can start only where a segment does, and replays from there. */
#include <stdlib.h>

#include "log_reader.h"

/* Other threads pay only for a long walk. */
#define LONG_WALK (1 << 20)

void log_reader_restart(struct log_reader *reader, uint64_t segment, uint64_t n)
{
	struct log_source *source = &reader->in.source;

	memset(source->streams, 0, sizeof(source->streams));
	source->next_offset = reader->segment = segment;
	reader->error = (struct qbdt_error){};
	reader->run_at = reader->run_end = NULL;
	reader->n = n;
	reader->syscalls = reader->entries = reader->tid = 0;
	reader->is_unapplied = reader->has_ended = reader->has_tid = reader->svc_waits = false;
	reader->in.is_damaged = false;
	reader->is_lost = true;
	log_ahead_cancel(reader->ahead);
	if (reader->walk_start != UINT64_MAX)
		reader->walk_start = n;
}

void log_reader_rewind(struct log_reader *reader)
{
	log_reader_restart(reader, sizeof(struct log_header), 0);
	reader->blocks = reader->stream_bytes = 0;
}

/* Whatever stops the list, the reader will meet and report in its turn. */
static void list_segments(struct log_reader *reader, uint64_t n)
{
	struct qbdt_error ignored;
	struct log_block block;

	while (!log_source_peek(&reader->in.source, reader->listed_end, &block, &ignored) &&
	       block.n <= n) {
		if (reader->segment_count == reader->segment_capacity) {
			const size_t capacity = 2 * reader->segment_capacity + 64;
			void *segments =
				reallocarray(reader->segments, capacity, sizeof(*reader->segments));

			if (!segments)
				return;
			reader->segments = segments;
			reader->segment_capacity = capacity;
		}
		if (block.flags & LOG_BEGINS_SEGMENT)
			reader->segments[reader->segment_count++] =
				(struct log_segment){ reader->listed_end, block.n };
		reader->listed_end += sizeof(block) + block.packed_size;
	}
}

/* How many of those listed begin by instruction @n. */
static size_t count_segments(const struct log_reader *reader, uint64_t n)
{
	size_t low = 0;

	for (size_t high = reader->segment_count; low < high;) {
		const size_t middle = low + (high - low) / 2;

		if (reader->segments[middle].n <= n)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

void log_reader_look_ahead(struct log_reader *reader)
{
	const struct log_source *source = &reader->in.source;
	uint64_t segments[LOG_MAX_AHEAD];
	size_t count = 0, first, whole;

	if (reader->n < reader->walk_start || reader->n - reader->walk_start < LONG_WALK)
		return;
	reader->ahead = reader->ahead ?: log_ahead_create(source->fd);
	list_segments(reader, reader->n + (uint64_t)(LOG_MAX_AHEAD + 1) * LOG_USUAL_SEGMENT);
	first = count_segments(reader, reader->n);
	while (first && reader->segments[first - 1].offset >= reader->segment)
		first--;
	/* The last one of a log that grows is not all there. */
	whole = reader->segment_count - (reader->expansion && reader->segment_count);
	for (; count < LOG_MAX_AHEAD && first + count < whole; count++)
		segments[count] = reader->segments[first + count].offset;
	reader->is_fed =
		reader->ahead && log_ahead_enter(reader->ahead, segments,
						 count && *segments == reader->segment ? count : 0,
						 source->file_size);
}

static void approach(struct log_reader *reader, uint64_t n)
{
	size_t low;

	list_segments(reader, n);
	low = count_segments(reader, n);
	if (!low && reader->n > n)
		log_reader_rewind(reader);
	else if (low && (reader->n > n || reader->segments[low - 1].offset > reader->segment))
		log_reader_restart(reader, reader->segments[low - 1].offset,
				   low > 1 ? reader->segments[low - 1].n : 0);
}

bool log_reader_seek(struct log_reader *reader, uint64_t n)
{
	/* An index ends at the first damage, and has nothing to say of what lies past that. */
	if (!reader->is_indexed)
		approach(reader, n);
	reader->walk_start = n;
	while (log_reader_settle(reader)) {
		if (reader->n == n && (log_reader_is_in_run(reader) ||
				       *reader->in.source.streams[LOG_ENTRIES].at == LOG_INST))
			return true;
		if (log_reader_is_in_run(reader))
			log_reader_next(reader);
		else
			log_reader_take_entry(reader, n);
	}
	return false;
}

struct log_position log_reader_get_position(const struct log_reader *reader)
{
	return (struct log_position){ reader->segment, reader->entries, reader->n, reader->tid };
}

void log_reader_set_position(struct log_reader *reader, const struct log_position *position)
{
	if (reader->segment != position->segment || reader->entries > position->entries ||
	    reader->n > position->n || reader->has_ended)
		log_reader_restart(reader, position->segment, position->entries ? 0 : position->n);
	reader->walk_start = position->n;
	reader->is_indexed = true;
	while ((reader->entries < position->entries || reader->n < position->n) &&
	       log_reader_settle(reader) && reader->segment == position->segment) {
		if (log_reader_is_in_run(reader))
			log_reader_next(reader);
		else
			log_reader_take_entry(reader, position->n);
	}
}
