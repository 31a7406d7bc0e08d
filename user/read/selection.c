// SPDX-License-Identifier: MIT
#include "read/selection.h"

#include <inttypes.h>

#include "read/output.h"

int selection_begin(struct selection *selection, const struct replay *trace)
{
	for (size_t i = 0; i < selection->module_count; i++) {
		struct module *module = replay_module_called(trace, selection->modules[i]);

		if (!module)
			return -1;
		for (; module; module = STAILQ_NEXT(module, link))
			module->is_selected |= module->is_named;
	}
	if (selection->from || selection->count != UINT64_MAX)
		selection->by_syscall = !replay_has_instructions(trace);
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
	return !selection->module_count || (module && module->is_selected);
}

static bool has_pc(const struct selection *selection, const struct replay *trace, uint64_t pc)
{
	return !selection->module_count ||
	       selection_has_module(selection, ranges_get(&trace->places.mapped, pc));
}

bool selection_is_full(const struct selection *selection)
{
	return selection->taken == selection->count;
}

bool selection_takes(struct selection *selection, const struct replay *trace,
		     const struct replay_item *item)
{
	const struct qbdt_record *record = item->record;
	const bool is_inst = record && record->kind == QBDT_INST;
	const bool is_svc = record && record->kind == QBDT_SVC;
	uint64_t position = record ? record->n : item->event->n;
	bool chosen;

	if (selection->by_syscall)
		position = selection->syscalls;
	selection->syscalls += is_svc;
	chosen = position >= selection->from && !selection_is_full(selection);
	if (!item->thread)
		return chosen;
	chosen = chosen && selection_has_thread(selection, item->thread->tid);
	if (!is_inst && !is_svc)
		return chosen && (!selection->module_count || item->thread->in_selection);
	chosen = chosen && has_pc(selection, trace, record->pc);
	if (is_inst)
		item->thread->in_selection = chosen;
	selection->taken += chosen && (is_inst || selection->by_syscall);
	return chosen;
}

const struct replay_item *selection_next(struct selection *selection, struct replay *trace)
{
	const struct replay_item *item;

	if (selection->from && !selection->by_syscall && !selection->has_skipped) {
		selection->has_skipped = true;
		if (!replay_skip_to(trace, selection->from))
			return NULL;
	}
	while (!selection_is_full(selection) && (item = replay_next(trace))) {
		bool was_out = item->thread && !item->thread->in_selection;

		if (!selection_takes(selection, trace, item))
			continue;
		if (!was_out || !item->thread->in_selection || item->arrival & ARRIVED_AT_START)
			return item;
		selection->item = *item;
		selection->item.arrival |= ARRIVED_FROM_UNSELECTED;
		return &selection->item;
	}
	return NULL;
}

int selection_end(const struct selection *selection, const struct replay *trace)
{
	uint64_t total = selection->by_syscall ? selection->syscalls : replay_tell(trace);
	const struct replay_thread *thread = STAILQ_FIRST(&trace->threads);

	if (selection_is_full(selection))
		return 0;
	if (replay_report_problem(trace))
		return -1;
	if (selection->from && selection->from >= total) {
		report_error("--from %" PRIu64 " is past the end: %s has %" PRIu64 " %s",
			     selection->from, trace->path, total,
			     selection->by_syscall ? "system calls and no instructions" :
						     "instructions");
		return report_hint("they are numbered from 0");
	}
	while (thread && !selection_has_thread(selection, thread->tid))
		thread = STAILQ_NEXT(thread, link);
	if (!thread && selection->tid_count) {
		report_error("%s has no thread %" PRIu64 "%s", trace->path, selection->tids[0],
			     selection->has_skipped ? " from there on" : "");
		return report_hint("'tiptoe info' lists its threads");
	}
	return 0;
}
