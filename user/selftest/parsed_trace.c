// SPDX-License-Identifier: MIT
#include "selftest/parsed_trace.h"

#include <stdlib.h>
#include <string.h>

#include "selftest/routines.h"
#include "util/alloc.h"

static struct seen_access see_access(const struct qbdt_access *access, uintptr_t shift)
{
	struct seen_access seen = {
		.addr = access->addr - shift,
		.size = access->size,
		.direction = access->direction,
		.has_value = access->value && access->size <= sizeof(seen.value),
	};

	if (seen.has_value)
		memcpy(seen.value, access->value, access->size);
	return seen;
}

static void add_inst(struct parsed_trace *parsed, const struct cursor_item *item,
		     const struct meta_event *signal)
{
	const struct qbdt_record *record = item->record;
	struct seen_inst *seen;

	seen = &ARRAY_ADD(parsed->insts, parsed->inst_count, parsed->inst_capacity);
	*seen = (struct seen_inst){
		.pc = record->pc - parsed->shift,
		.n = record->n,
		.tid = record->tid,
		.discont = item->discont,
		.access_count = record->inst.access_count,
		.signal = item->discont & DISCONT_SIGNAL ? signal->signal.number : 0,
		.signal_pc = signal->signal.pc,
	};
	if (record->before)
		seen->before = *record->before;
	for (size_t i = 0; i < seen->access_count && i < SEEN_ACCESSES; i++)
		seen->accesses[i] = see_access(&record->inst.accesses[i], parsed->shift);
}

static void add_syscall(struct parsed_trace *parsed, const struct cursor_item *item)
{
	ARRAY_ADD(parsed->syscalls, parsed->syscall_count, parsed->syscall_capacity) =
		cursor_copy_syscall(item);
}

int parsed_trace_read(struct parsed_trace *parsed, const char *path, uintptr_t shift)
{
	const struct cursor_item *item;
	struct meta_event signal = {};
	struct cursor *cursor;

	*parsed = (struct parsed_trace){ path, shift, .trace = trace_open(path, NULL) };
	if (!parsed->trace || verify(parsed->trace, &parsed->verdict)) {
		trace_close(parsed->trace);
		return -1;
	}
	cursor = parsed->verdict.cursor;
	cursor_rewind(cursor);
	while ((item = cursor_next(cursor))) {
		uintptr_t pc = item->record ? item->record->pc - shift : 0;
		bool is_ours = pc >= (uintptr_t)routines_start && pc < (uintptr_t)routines_end;

		if (item->event && item->event->type == META_SIGNAL)
			signal = *item->event;
		if (!item->record)
			continue;
		if (item->record->kind == QBDT_INST && (is_ours || item->discont & DISCONT_SIGNAL))
			add_inst(parsed, item, &signal);
		else if (item->record->kind == QBDT_SVC && pc == (uintptr_t)routine_call_site)
			add_syscall(parsed, item);
	}
	return 0;
}

void parsed_trace_free(struct parsed_trace *parsed)
{
	for (size_t i = 0; i < parsed->syscall_count; i++)
		meta_event_clear(&parsed->syscalls[i].line);
	free(parsed->insts);
	free(parsed->syscalls);
	verdict_free(&parsed->verdict);
	trace_close(parsed->trace);
}
