// SPDX-License-Identifier: MIT
#include "trace/index/epoch_writer.h"

#include <stdlib.h>

#include "trace/index/epoch_reader.h"
#include "trace/packed_record.h"

/* An epoch has from one to about two times this weight, so that it can end where a block does. */
#define USUAL_WEIGHT 24000
/* A line of the .meta, or a thread's saved state, costs as much as this many instructions. */
#define EVENT_WEIGHT 32
#define THREADS_PER_EPOCH 16
#define IMAGE_BYTES_PER_WEIGHT 64
/* An outline with more records than this saves too little time for its room. */
#define MAX_OUTLINE_RECORDS 96

static uint64_t usual_weight(const struct epoch_writer *epochs)
{
	return epochs->cursor->trace->epoch_size ?: USUAL_WEIGHT;
}

static void save_thread(struct epoch_writer *epochs, uint64_t tid)
{
	void **slot = map_slot(&epochs->saved, tid);

	if (*slot)
		return;
	*slot = epochs;
	epochs->cursor->trace->backend->save_thread(epochs->cursor->reader, &epochs->reader_state);
	epochs->due += usual_weight(epochs) / THREADS_PER_EPOCH;
}

static void begin(struct epoch_writer *epochs)
{
	struct cursor *cursor = epochs->cursor;
	struct index_file *file = epochs->file;

	epochs->epoch = &ARRAY_ADD(file->epochs, file->summary.epoch_count, epochs->capacity);
	*epochs->epoch = (struct epoch){ cursor_tell(cursor), .since = NOT_CONCURRENT };
	epochs->weight = epochs->outline_count = 0;
	epochs->due = usual_weight(epochs);
	epochs->cursor_state.size = epochs->reader_state.size = 0;
	epochs->threads.size = epochs->outline.size = 0;
	epoch_save_cursor(cursor, &epochs->cursor_state, &epochs->threads);
	save_thread(epochs,
		    cursor->trace->backend->save_position(cursor->reader, &epochs->reader_state));
}

void epoch_writer_init(struct epoch_writer *epochs, struct cursor *cursor, struct index_file *file,
		       struct index_writer *writer)
{
	epochs->cursor = cursor;
	epochs->file = file;
	epochs->writer = writer;
	begin(epochs);
}

static void add_to_outline(struct epoch_writer *epochs, const struct cursor_item *item,
			   unsigned int flags)
{
	if (++epochs->outline_count > MAX_OUTLINE_RECORDS)
		return;
	bytes_put(&epochs->outline, item->undecoded);
	record_pack(&epochs->outline, item->record, flags);
}

static bool belongs_in_outline(const struct cursor_item *item)
{
	const enum qbdt_kind kind = item->record->kind;

	return kind == QBDT_INST || kind == QBDT_SVC || kind == QBDT_EVENT ||
	       (kind == QBDT_ANCHOR && item->thread->discont);
}

/* A cursor knows the end of such an epoch by the image's address, so that must be a new one. */
static bool take_image(struct epoch_writer *epochs, const struct qbdt_record *record)
{
	const bool rises = !record->n && record->image.addr > epochs->last_image;

	epochs->last_image = rises ? record->image.addr : epochs->last_image;
	epochs->weight += record->image.contents.size / IMAGE_BYTES_PER_WEIGHT;
	epochs->epoch->flags |= EPOCH_HAS_EVENTS;
	if (!rises || epochs->weight < epochs->due)
		return false;
	epochs->epoch->last_image = record->image.addr;
	return true;
}

bool epoch_writer_examine(struct epoch_writer *epochs, const struct cursor_item *item,
			  bool is_plain)
{
	const struct cursor *cursor = epochs->cursor;
	const struct qbdt_record *record = item->record;
	bool ends = false;

	if (!record) {
		epochs->weight += EVENT_WEIGHT;
		epochs->epoch->flags |= item->event->type == META_CHUNK ? 0 : EPOCH_HAS_EVENTS;
		return false;
	}
	if (record->kind == QBDT_THREAD)
		save_thread(epochs, record->tid);
	else if (record->kind == QBDT_CODE)
		index_add_code(epochs->writer, &epochs->code, record);
	else if (record->kind == QBDT_IMAGE)
		ends = take_image(epochs, record);
	else if (record->kind == QBDT_INST)
		ends = epochs->weight >= 2 * epochs->due ||
		       (epochs->weight >= epochs->due &&
			cursor->trace->backend->is_between_blocks(cursor->reader));
	if (!is_plain && belongs_in_outline(item)) {
		epochs->epoch->flags |= EPOCH_HAS_EVENTS;
		add_to_outline(epochs, item, PACK_STATE);
	} else if (ends) {
		/* It brings out the last lines of the .meta, and then the next epoch. */
		add_to_outline(epochs, item, 0);
	}
	return ends;
}

static void end(struct epoch_writer *epochs, bool is_last)
{
	const uint32_t number = epoch_writer_number(epochs);
	struct bytes *all = &epochs->cursor_state;

	bytes_put(all, epochs->threads.size);
	bytes_append(all, epochs->threads.data, epochs->threads.size);
	bytes_append(all, epochs->reader_state.data, epochs->reader_state.size);
	index_put(epochs->writer, KEY_CHECKPOINT, number, 0, all);
	map_free(&epochs->saved, NULL);
	if (is_last || !(epochs->epoch->flags & EPOCH_HAS_EVENTS) ||
	    epochs->outline_count > MAX_OUTLINE_RECORDS)
		return;
	index_put(epochs->writer, KEY_OUTLINE, number, 0, &epochs->outline);
	epochs->epoch->flags |= EPOCH_HAS_OUTLINE;
}

void epoch_writer_next(struct epoch_writer *epochs)
{
	end(epochs, false);
	begin(epochs);
}

void epoch_writer_finish(struct epoch_writer *epochs)
{
	end(epochs, true);
	epochs->cursor->journal = NULL;
	free(epochs->cursor_state.data);
	free(epochs->reader_state.data);
	free(epochs->threads.data);
	free(epochs->outline.data);
}
