/* SPDX-License-Identifier: MIT */
/* What a whole trace holds, counted. */
#ifndef TIPTOE_TOTALS_H
#define TIPTOE_TOTALS_H

#include "trace/cursor.h"

/* The data of each of the cursor's threads. */
struct totals_of_thread {
	uint64_t instructions, syscalls;
};

/* Starts zeroed, but for the first two. */
struct totals {
	const struct cursor *cursor;
	uint64_t *of_module; /* instructions, by its index */
	uint64_t records[QBDT_IMAGE + 1];
	uint64_t accesses, reads, writes, signals, undecoded;
};

/* Takes every item. It can be a walk's @watch. */
static inline void totals_count(void *context, const struct cursor_item *item)
{
	const struct qbdt_inst *inst = cursor_item_inst(item);
	struct totals *totals = context;
	const struct module *module;

	if (item->event) {
		totals->signals += item->event->type == META_SIGNAL;
		return;
	}
	totals->records[item->record->kind]++;
	if (item->record->kind == QBDT_SVC)
		((struct totals_of_thread *)item->thread->data)->syscalls++;
	if (!inst)
		return;
	((struct totals_of_thread *)item->thread->data)->instructions++;
	module = cursor_module_at(totals->cursor, inst->pc);
	if (module)
		totals->of_module[module->index]++;
	totals->undecoded += item->undecoded;
	totals->accesses += inst->access_count;
	for (size_t i = 0; i < inst->access_count; i++) {
		totals->reads += !!(inst->accesses[i].direction & QBDT_READ);
		totals->writes += !!(inst->accesses[i].direction & QBDT_WRITE);
	}
}

#endif
