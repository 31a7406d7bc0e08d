/* SPDX-License-Identifier: MIT */
/* For replay.c: works out the arrival of each instruction from the items before it. */
#ifndef TIPTOE_DISCONTINUITY_H
#define TIPTOE_DISCONTINUITY_H

#include <string.h>

#include "trace/cursor.h"

static inline void discont_note_inst(struct cursor_item *item)
{
	const struct qbdt_inst *inst = &item->record->inst;
	struct cursor_thread *thread = item->thread;

	item->discont = thread->discont;
	thread->discont = 0;
	thread->last_pc = inst->pc;
	thread->last_code_size = item->meta_covers ? 0 : inst->code_size;
	if (thread->last_code_size)
		memcpy(thread->last_code, inst->code, inst->code_size);
}

/* Both take any other item that has a thread. */
void discont_note_record(const struct arch *arch, const struct cursor_item *item);
void discont_note_event(const struct cursor_item *item);

#endif
