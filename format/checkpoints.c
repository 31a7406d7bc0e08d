// SPDX-License-Identifier: MIT
/* Points to start from, noted on the way through a file, in memory that does not grow with it. */
#include <stdlib.h>

#include "reader.h"

#define MAX_BYTES ((size_t)16 << 20)
#define FIRST_SPACING ((uint64_t)256 << 10)

static void release(struct checkpoints *all, struct checkpoint *point)
{
	all->bytes -= checkpoint_bytes(point);
	free(point->threads);
	free(point->codes);
}

static void drop_every_other(struct checkpoints *all)
{
	for (size_t i = 0; i < all->count; i++) {
		if (i % 2)
			release(all, &all->list[i]);
		else
			all->list[i / 2] = all->list[i];
	}
	all->count = (all->count + 1) / 2;
	all->spacing *= 2;
}

/* Counts the changed code, and copies it to @copy unless that is NULL. */
static size_t changed_code(const struct qbdt_reader *reader, struct known_code *copy)
{
	struct known_code *code = NULL;
	size_t count = 0;

	while (reader->code_has_changed && (code = qbdt_table_next(&reader->codes, code))) {
		if (!memcmp(&code->now, &code->first, sizeof(code->now)))
			continue;
		if (copy)
			copy[count] = *code;
		count++;
	}
	return count;
}

int qbdt_checkpoint_take(struct qbdt_reader *reader)
{
	struct checkpoints *all = &reader->checkpoints;
	struct replayed_thread *thread = NULL;
	struct checkpoint point = {
		.position = source_tell(&reader->parser.source),
		.cursor = reader->cursor,
		.threads = calloc(reader->threads.count + 1, sizeof(*point.threads)),
		.code_count = changed_code(reader, NULL),
	};
	uint64_t cost;

	point.codes = calloc(point.code_count + 1, sizeof(*point.codes));
	if (!all->list) {
		all->list = reallocarray(NULL, MAX_CHECKPOINTS, sizeof(*all->list));
		all->spacing = FIRST_SPACING;
	}
	if (!all->list || !point.threads || !point.codes) {
		free(point.threads);
		free(point.codes);
		return qbdt_fail_errno(&reader->parser.error, point.position.piece.file_offset,
				       "cannot note a checkpoint");
	}
	changed_code(reader, point.codes);
	while ((thread = qbdt_table_next(&reader->threads, thread)))
		point.threads[point.thread_count++] = *thread;
	if (all->count == MAX_CHECKPOINTS || all->bytes > MAX_BYTES)
		drop_every_other(all);
	all->list[all->count++] = point;
	all->bytes += checkpoint_bytes(&point);

	/* Never spend more on checkpoints than on the records between them. */
	cost = checkpoint_bytes(&point) +
	       (reader->code_has_changed ? reader->codes.count * sizeof(*point.codes) : 0);
	all->due = point.position.stream_offset + (cost > all->spacing ? cost : all->spacing);
	return 0;
}

static int restore(struct qbdt_reader *reader, const struct checkpoint *point)
{
	struct known_code *code = NULL;

	if (reader->code_has_changed)
		memset(reader->recent, 0, sizeof(reader->recent));
	while (reader->code_has_changed && (code = qbdt_table_next(&reader->codes, code)))
		code->now = code->first;
	for (size_t i = 0; i < point->code_count; i++)
		*(struct known_code *)table_probe(&reader->codes, point->codes[i].pc.key) =
			point->codes[i];

	qbdt_table_clear(&reader->threads);
	for (size_t i = 0; i < point->thread_count; i++) {
		struct replayed_thread *thread =
			qbdt_table_insert(&reader->threads, point->threads[i].tid.key);

		if (!thread) {
			reader->ended = true;
			return qbdt_fail_errno(&reader->parser.error, 0, "cannot grow a table");
		}
		*thread = point->threads[i];
	}

	reader->cursor = point->cursor;
	reader->thread = table_find(&reader->threads, reader->cursor.tid);
	reader->unapplied = false;
	reader->parser.error = (struct qbdt_error){};
	reader->ended =
		qbdt_source_seek(&reader->parser.source, &point->position, &reader->parser.error);
	return reader->ended ? -1 : 0;
}

int qbdt_checkpoint_approach(struct qbdt_reader *reader, uint64_t n)
{
	const struct checkpoints *all = &reader->checkpoints;
	const struct checkpoint *point = &all->list[all->count - 1];

	while (point->cursor.n > n)
		point--;
	if (point->cursor.n <= reader->cursor.n && reader->cursor.n <= n)
		return 0;
	return restore(reader, point);
}

void qbdt_reader_rewind(struct qbdt_reader *reader)
{
	restore(reader, reader->checkpoints.list);
}

void qbdt_checkpoints_free(struct checkpoints *checkpoints)
{
	for (size_t i = 0; i < checkpoints->count; i++)
		release(checkpoints, &checkpoints->list[i]);
	free(checkpoints->list);
}
