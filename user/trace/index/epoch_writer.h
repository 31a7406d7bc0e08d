/* SPDX-License-Identifier: MIT */
/* Cuts a trace into epochs as a cursor reads it, and keeps what is needed to read each alone. */
#ifndef TIPTOE_EPOCH_WRITER_H
#define TIPTOE_EPOCH_WRITER_H

#include "trace/cursor.h"
#include "trace/index/index_code.h"

struct epoch_writer {
	struct cursor *cursor;
	struct index_file *file;
	struct index_writer *writer;
	size_t capacity;
	struct epoch *epoch; /* the one that is being read */
	uint64_t weight, due; /* roughly in instructions */
	uint64_t last_image;
	struct bytes cursor_state, reader_state, threads, outline;
	size_t outline_count;
	struct map saved; /* the threads that are in @reader_state */
	struct code_filter code;
};

/* @cursor is at the start. This begins the first epoch. */
void epoch_writer_init(struct epoch_writer *epochs, struct cursor *cursor, struct index_file *file,
		       struct index_writer *writer);

static inline uint32_t epoch_writer_number(const struct epoch_writer *epochs)
{
	return epochs->epoch - epochs->file->epochs;
}

/* Whether it is an instruction that does no more than its accesses say, and follows the last. */
static inline bool epoch_item_is_plain(const struct cursor_item *item)
{
	const struct qbdt_inst *inst = cursor_item_inst(item);

	if (!inst || inst->svc || item->undecoded || item->discont)
		return false;
	for (size_t i = 0; i < inst->access_count; i++)
		if (inst->accesses[i].size_is_minimum)
			return false;
	return true;
}

bool epoch_writer_examine(struct epoch_writer *epochs, const struct cursor_item *item,
			  bool is_plain);

/* Takes each item last, as it may end the item's life. Returns whether the epoch is to end. */
static inline bool epoch_writer_take(struct epoch_writer *epochs, const struct cursor_item *item,
				     bool is_plain)
{
	return (++epochs->weight >= epochs->due || !is_plain) &&
	       epoch_writer_examine(epochs, item, is_plain);
}

/* Ends the epoch, and begins the next. */
void epoch_writer_next(struct epoch_writer *epochs);
/* Ends the last. */
void epoch_writer_finish(struct epoch_writer *epochs);

#endif
