/* SPDX-License-Identifier: MIT */
/* For cursor.c: going to an epoch's start, and reading its outline. */
#ifndef TIPTOE_EPOCH_READER_H
#define TIPTOE_EPOCH_READER_H

#include "trace/cursor.h"
#include "trace/index/index_reader.h"
#include "trace/packed_record.h"

struct epoch_reader {
	struct index_reader *tables;
	/* The items are as from the start of the trace, and not as after a seek. */
	bool is_exact;
	bool is_at_end; /* of the epoch */
	uint64_t end_n, last_image; /* by which that is known */

	bool reads_outline;
	bool is_undecoded;
	uint64_t n;
	struct bytes outline;
	struct bytes_view rest;
	struct unpacked_record unpacked;
};

/* Saves @cursor in @to. Each thread that it meets from here on is saved in @journal first. */
void epoch_save_cursor(struct cursor *cursor, struct bytes *to, struct bytes *journal);
void epoch_save_thread(struct cursor *cursor, struct cursor_thread *thread);

void epoch_reader_free(struct epoch_reader *epochs);

/* Goes to the start of that epoch, to read all of it. */
void epoch_enter(struct cursor *cursor, uint32_t number);
/* The same, but cursor->choose_epoch may skip it and later ones, or have only an outline read. */
void epoch_enter_chosen(struct cursor *cursor, uint32_t number);

const struct qbdt_record *epoch_next_in_outline(struct epoch_reader *epochs);

static inline bool epoch_ends_with(const struct epoch_reader *epochs,
				   const struct qbdt_record *record)
{
	if (record->kind == QBDT_IMAGE)
		return epochs->last_image && record->image.addr == epochs->last_image;
	return record->kind == QBDT_INST && record->n + 1 == epochs->end_n;
}

#endif
