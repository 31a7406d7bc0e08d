// SPDX-License-Identifier: MIT
/* Callbacks over a file. */
#include <stdlib.h>

#include "libtiptoe/events.h"
#include "trace/cursor.h"

struct reading {
	struct cursor *cursor;
	struct events events;
	uint64_t pid;

	/* The last system call. It is told with its instruction, if that comes next. */
	const struct cursor_thread *caller; /* NULL once it is told */
	struct qbdt_record syscall;
	uint64_t result;
	bool has_result;
};

static enum tiptoe_action call_hook(struct events *events, size_t index,
				    const struct tiptoe_event *event)
{
	const struct tiptoe_hook *hook = &events->observer->hooks[index];

	return hook->callback(event, hook->data);
}

static void locate(const void *cursor, struct tiptoe_event *event)
{
	struct location location = cursor_locate(cursor, event->pc);

	event->module = location.module ? location.module->name : NULL;
	event->module_offset = location.offset;
	if (!location.symbol)
		return;
	event->symbol = location.symbol->mangled ?: location.symbol->name;
	event->symbol_offset = location.offset - location.symbol->addr;
}

static struct events_origin origin_of(const struct reading *reading,
				      const struct cursor_thread *thread, uint64_t n)
{
	return (struct events_origin){ .thread = thread->data,
				       .pid = reading->pid,
				       .tid = thread->tid,
				       .n = n,
				       .locate = locate,
				       .code = reading->cursor };
}

static void tell_lone_syscall(struct reading *reading)
{
	struct events_origin origin;

	if (!reading->caller)
		return;
	origin = origin_of(reading, reading->caller, reading->syscall.n);
	origin.result = reading->has_result ? &reading->result : NULL;
	events_of_record(&reading->events, &origin, &reading->syscall);
	reading->caller = NULL;
}

static void take_record(struct reading *reading, const struct cursor_item *item)
{
	const struct qbdt_record *record = item->record;
	struct events_origin origin = origin_of(reading, item->thread, record->n);
	char *callee = NULL;

	/* It makes no event, and may lie between a system call and its instruction. */
	if (record->kind == QBDT_ANCHOR)
		return;
	if (record->kind == QBDT_INST && record->inst.svc)
		reading->caller = NULL;
	tell_lone_syscall(reading);
	if (record->kind == QBDT_SVC) {
		reading->caller = item->thread;
		reading->syscall = *record;
		reading->has_result = item->syscall->result.has;
		reading->result = item->syscall->result.value;
		return;
	}
	if (record->kind == QBDT_CALL)
		origin.callee = callee = cursor_name_callee(reading->cursor, record);
	origin.before = record->before;
	origin.result = reading->has_result ? &reading->result : NULL;
	events_of_record(&reading->events, &origin, record);
	free(callee);
}

static void take_write(struct reading *reading, const struct cursor_item *item)
{
	const struct meta_event *line = item->event;
	struct events_origin origin = origin_of(reading, item->thread, line->n);
	size_t size;
	uint8_t *bytes = meta_written_bytes(line, &size);

	tell_lone_syscall(reading);
	events_of_write(&reading->events, &origin, line->write.addr, bytes, size);
	free(bytes);
}

int tiptoe_read(const char *path, const struct tiptoe_observer *observer)
{
	const struct trace *trace = trace_open(path, NULL);
	struct reading reading = {
		.cursor = trace ? cursor_open(trace, sizeof(struct events_thread)) : NULL
	};
	const struct cursor_item *item;
	int result = -1;

	if (!reading.cursor)
		goto out;
	reading.events =
		(struct events){ observer, trace->arch, reading.cursor->disassembler, call_hook,
				 .is_darwin = trace->header.os == QBDT_OS_DARWIN };
	reading.pid = trace->recording.head.pid.value;
	while (!reading.events.has_ended && (item = cursor_next(reading.cursor))) {
		if (!item->thread)
			continue;
		if (item->record)
			take_record(&reading, item);
		else if (item->event->type == META_WRITE)
			take_write(&reading, item);
	}
	tell_lone_syscall(&reading);
	result = reading.events.has_ended ? 0 : cursor_report_problem(reading.cursor);
out:
	cursor_close(reading.cursor);
	trace_close(trace);
	return result;
}
