// SPDX-License-Identifier: MIT
#include "trace/index/epoch_reader.h"

#include <stdlib.h>

#include "qbdt_index.h"
#include "qbdt_util.h"
#include "trace/index/index_code.h"

/* The members of a thread from here on are its state. */
#define THREAD_STATE offsetof(struct cursor_thread, name)
#define THREAD_STATE_SIZE (offsetof(struct cursor_thread, saved_in) - THREAD_STATE)

void epoch_save_cursor(struct cursor *cursor, struct bytes *to, struct bytes *journal)
{
	const struct meta_reader *meta = &cursor->meta;
	const bool is_lost = cursor->is_meta_damaged;

	bytes_put(to, cursor->syscalls);
	bytes_put(to, cursor->ahead.type || is_lost ? meta->offset : meta->next_offset);
	bytes_put(to, meta->line_number - !!meta->line_number);
	bytes_put(to, meta->last_n);
	bytes_put(to, is_lost ? sizeof(cursor->damage) : 0);
	bytes_append(to, cursor->damage, is_lost ? sizeof(cursor->damage) : 0);
	cursor->journal = journal;
	cursor->epoch++;
	cursor->last_thread = NULL;
}

void epoch_save_thread(struct cursor *cursor, struct cursor_thread *thread)
{
	if (thread->saved_in == cursor->epoch)
		return;
	thread->saved_in = cursor->epoch;
	bytes_put(cursor->journal, thread->tid);
	bytes_append(cursor->journal, (char *)thread + THREAD_STATE, THREAD_STATE_SIZE);
}

void epoch_reader_free(struct epoch_reader *epochs)
{
	if (!epochs)
		return;
	index_reader_destroy(epochs->tables);
	free(epochs->outline.data);
	free(epochs);
}

static void restore_meta(struct cursor *cursor, struct bytes_view *from)
{
	char damage[sizeof(cursor->damage)] = "";
	struct meta_checkpoint checkpoint;

	cursor->syscalls = bytes_get(from);
	checkpoint.offset = bytes_get(from);
	checkpoint.lines_before = bytes_get(from);
	checkpoint.n = bytes_get(from);
	bytes_copy(from, damage, bytes_get(from) ? sizeof(damage) : 0);
	meta_event_clear(&cursor->syscall);
	if (cursor->trace->has_meta &&
	    (!cursor->ahead.type || cursor->meta.offset != checkpoint.offset))
		cursor_seek_meta(cursor, &checkpoint, *damage ? damage : NULL);
}

static void restore_threads(struct cursor *cursor, struct bytes_view from)
{
	while (cursor->epochs->is_exact && bytes_remain(&from)) {
		struct cursor_thread *thread = cursor_find_thread(cursor, bytes_get(&from));

		bytes_copy(&from, (char *)thread + THREAD_STATE, THREAD_STATE_SIZE);
	}
}

static void enter(struct cursor *cursor, uint32_t number, bool reads_outline)
{
	struct epoch_reader *epochs = cursor->epochs;
	const struct index_file *file = cursor->index;
	struct bytes_view view = index_get(epochs->tables, KEY_CHECKPOINT, number);

	cursor->epoch = number;
	cursor->epochs_entered++;
	cursor->waiting = NULL;
	cursor->undecoded_n = UINT64_MAX;
	epochs->is_at_end = false;
	epochs->end_n = number + 1 < index_epoch_count(file) ? file->epochs[number + 1].n : 0;
	epochs->last_image = file->epochs[number].last_image;
	epochs->reads_outline = reads_outline;
	epochs->n = file->epochs[number].n;
	if (!bytes_remain(&view))
		return;
	restore_meta(cursor, &view);
	restore_threads(cursor, bytes_take(&view, bytes_get(&view)));
	if (reads_outline) {
		view = index_get(epochs->tables, KEY_OUTLINE, number);
		epochs->outline.size = 0;
		bytes_append(&epochs->outline, view.at, view.end - view.at);
		epochs->rest = bytes_view_of(&epochs->outline);
	} else {
		cursor->trace->backend->restore(
			cursor->reader, view,
			&(struct qbdt_code_source){ index_find_code, epochs->tables });
	}
}

static void check_tables(struct cursor *cursor)
{
	if (index_reader_has_failed(cursor->epochs->tables))
		qbdt_fail(&cursor->error, QBDT_ERROR_SYSTEM, 0, "its index is damaged");
}

void epoch_enter(struct cursor *cursor, uint32_t number)
{
	enter(cursor, number, false);
	check_tables(cursor);
}

void epoch_enter_chosen(struct cursor *cursor, uint32_t number)
{
	enum epoch_choice choice = READ_EPOCH;
	const struct epoch *epoch;

	/* The last is read in any case, so that the trace ends as it always does. */
	for (; cursor->choose_epoch && number + 1 < index_epoch_count(cursor->index); number++) {
		epoch = &cursor->index->epochs[number];
		choice = cursor->choose_epoch(cursor->context, number);
		if (choice == READ_EPOCH ||
		    (choice == READ_OUTLINE && epoch->flags & EPOCH_HAS_EVENTS))
			break;
	}
	epoch = &cursor->index->epochs[number];
	enter(cursor, number, choice == READ_OUTLINE && epoch->flags & EPOCH_HAS_OUTLINE);
	check_tables(cursor);
}

const struct qbdt_record *epoch_next_in_outline(struct epoch_reader *epochs)
{
	const struct qbdt_record *record = &epochs->unpacked.record;

	if (!bytes_remain(&epochs->rest))
		return NULL;
	epochs->is_undecoded = bytes_get(&epochs->rest);
	record_unpack(&epochs->rest, &epochs->unpacked);
	epochs->n = record->n + (record->kind == QBDT_INST);
	return record;
}
