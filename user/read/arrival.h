/* SPDX-License-Identifier: MIT */
/* For replay.c: works out the arrival of each instruction from the items before it. */
#ifndef TIPTOE_ARRIVAL_H
#define TIPTOE_ARRIVAL_H

#include <string.h>

#include "read/replay.h"

static inline void arrival_note_inst(struct replay_item *item)
{
	const struct qbdt_inst *inst = &item->record->inst;
	struct replay_thread *thread = item->thread;

	item->arrival = thread->arrival;
	thread->arrival = 0;
	thread->last_pc = inst->pc;
	thread->last_code_size = item->meta_covers ? 0 : inst->code_size;
	if (thread->last_code_size)
		memcpy(thread->last_code, inst->code, inst->code_size);
}

/* Both take any other item that has a thread. */
void arrival_note_record(const struct arch *arch, const struct replay_item *item);
void arrival_note_event(const struct replay_item *item);

#endif
