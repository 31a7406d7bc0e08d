// SPDX-License-Identifier: MIT
#include "trace/selection.h"

#include <inttypes.h>

#include "util/report.h"

int selection_begin(struct selection *selection, const struct cursor *cursor)
{
	selection->is_selected = cursor->is_selected;
	for (size_t i = 0; i < selection->module_count; i++)
		if (!trace_module_called(cursor->trace, selection->modules[i], cursor->is_selected))
			return -1;
	if (selection->from || selection->count != UINT64_MAX)
		selection->by_syscall = !trace_has_instructions(cursor->trace);
	return 0;
}

bool selection_has_thread(const struct selection *selection, uint64_t tid)
{
	for (size_t i = 0; i < selection->tid_count; i++)
		if (selection->tids[i] == tid)
			return true;
	return !selection->tid_count;
}

bool selection_has_module(const struct selection *selection, const struct module *module)
{
	return !selection->module_count || (module && selection->is_selected[module->index]);
}

static bool has_pc(const struct selection *selection, const struct cursor *cursor, uint64_t pc)
{
	return !selection->module_count ||
	       selection_has_module(selection, cursor_module_at(cursor, pc));
}

bool selection_is_full(const struct selection *selection)
{
	return selection->taken == selection->count;
}

bool selection_takes(struct selection *selection, const struct cursor *cursor,
		     const struct cursor_item *item)
{
	const struct qbdt_record *record = item->record;
	const bool is_inst = cursor_item_inst(item);
	const bool is_svc = record && record->kind == QBDT_SVC;
	const uint64_t position = selection->by_syscall ? selection->syscalls : cursor_item_n(item);
	bool chosen;

	selection->syscalls += is_svc;
	chosen = position >= selection->from && !selection_is_full(selection);
	if (!item->thread)
		return chosen;
	chosen = chosen && selection_has_thread(selection, item->thread->tid);
	if (!is_inst && !is_svc)
		return chosen && (!selection->module_count || item->thread->in_selection);
	chosen = chosen && has_pc(selection, cursor, record->pc);
	if (is_inst)
		item->thread->in_selection = chosen;
	selection->taken += chosen && (is_inst || selection->by_syscall);
	return chosen;
}

const struct cursor_item *selection_next(struct selection *selection, struct cursor *cursor)
{
	const struct cursor_item *item;

	if (selection->from && !selection->by_syscall && !selection->has_skipped) {
		selection->has_skipped = true;
		if (!cursor_seek(cursor, selection->from))
			return NULL;
	}
	while (!selection_is_full(selection) && (item = cursor_next(cursor))) {
		bool was_out = item->thread && !item->thread->in_selection;

		if (!selection_takes(selection, cursor, item))
			continue;
		if (!was_out || !item->thread->in_selection || item->discont & DISCONT_START)
			return item;
		selection->item = *item;
		selection->item.discont |= DISCONT_UNSELECTED;
		return &selection->item;
	}
	return NULL;
}

int selection_end(const struct selection *selection, const struct cursor *cursor)
{
	uint64_t total = selection->by_syscall ? selection->syscalls : cursor_tell(cursor);
	const struct cursor_thread *thread = STAILQ_FIRST(&cursor->threads);

	if (selection_is_full(selection))
		return 0;
	if (cursor_report_problem(cursor))
		return -1;
	if (selection->from && selection->from >= total) {
		report_error("--from %" PRIu64 " is past the end: %s has %" PRIu64 " %s",
			     selection->from, cursor->trace->path, total,
			     selection->by_syscall ? "system calls and no instructions" :
						     "instructions");
		return report_hint("they are numbered from 0");
	}
	while (thread && !selection_has_thread(selection, thread->tid))
		thread = STAILQ_NEXT(thread, link);
	if (!thread && selection->tid_count) {
		report_error("%s has no thread %" PRIu64 "%s", cursor->trace->path,
			     selection->tids[0], selection->has_skipped ? " from there on" : "");
		return report_hint("'tiptoe info' lists its threads");
	}
	return 0;
}
