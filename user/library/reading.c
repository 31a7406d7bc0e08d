// SPDX-License-Identifier: MIT
/* Callbacks over a file. */
#include <stdlib.h>

#include "library/events.h"
#include "read/replay.h"

struct reading {
	struct replay *trace;
	struct events events;
	uint64_t pid;

	/* The last system call. It is told with its instruction, if that comes next. */
	const struct replay_thread *caller; /* NULL once it is told */
	struct qbdt_record call;
	uint64_t result;
	bool has_result;
};

static enum tiptoe_action call_hook(struct events *events, size_t index,
				    const struct tiptoe_event *event)
{
	const struct tiptoe_hook *hook = &events->observer->hooks[index];

	return hook->callback(event, hook->data);
}

static void locate(const void *places, struct tiptoe_event *event)
{
	struct place place = places_find(places, event->pc);

	event->module = place.module ? place.module->name : NULL;
	event->module_offset = place.offset;
	if (!place.symbol)
		return;
	event->symbol = place.symbol->mangled ?: place.symbol->name;
	event->symbol_offset = place.offset - place.symbol->addr;
}

static struct events_origin origin_of(const struct reading *reading,
				      const struct replay_thread *thread, uint64_t n)
{
	return (struct events_origin){ .thread = thread->data,
				       .pid = reading->pid,
				       .tid = thread->tid,
				       .n = n,
				       .locate = locate,
				       .code = &reading->trace->places };
}

static void tell_lone_call(struct reading *reading)
{
	struct events_origin origin;

	if (!reading->caller)
		return;
	origin = origin_of(reading, reading->caller, reading->call.n);
	origin.result = reading->has_result ? &reading->result : NULL;
	events_of_record(&reading->events, &origin, &reading->call);
	reading->caller = NULL;
}

static void take_record(struct reading *reading, const struct replay_item *item)
{
	const struct qbdt_record *record = item->record;
	struct events_origin origin = origin_of(reading, item->thread, record->n);
	char *callee = NULL;

	/* It makes no event, and may lie between a system call and its instruction. */
	if (record->kind == QBDT_ANCHOR)
		return;
	if (record->kind == QBDT_INST && record->inst.svc)
		reading->caller = NULL;
	tell_lone_call(reading);
	if (record->kind == QBDT_SVC) {
		reading->caller = item->thread;
		reading->call = *record;
		reading->has_result = meta_has(item->syscall, "result");
		reading->result = meta_get_number(item->syscall, "result");
		return;
	}
	if (record->kind == QBDT_CALL)
		origin.callee = callee = places_name_callee(&reading->trace->places, record);
	origin.before = record->before;
	origin.result = reading->has_result ? &reading->result : NULL;
	events_of_record(&reading->events, &origin, record);
	free(callee);
}

static void take_write(struct reading *reading, const struct replay_item *item)
{
	const struct meta_line *line = item->event;
	struct events_origin origin = origin_of(reading, item->thread, line->n);
	size_t size;
	uint8_t *bytes = meta_written_bytes(line, &size);

	tell_lone_call(reading);
	events_of_write(&reading->events, &origin, meta_get_number(line->json, "addr"), bytes,
			size);
	free(bytes);
}

int tiptoe_read(const char *path, const struct tiptoe_observer *observer)
{
	struct reading reading = { .trace = replay_open(path, sizeof(struct events_thread)) };
	const struct replay_item *item;
	int result;

	if (!reading.trace)
		return -1;
	reading.events = (struct events){ observer, reading.trace->arch, call_hook, false,
					  reading.trace->header->os == QBDT_OS_DARWIN };
	reading.pid = meta_get_number(reading.trace->recording, "pid");
	while (!reading.events.has_ended && (item = replay_next(reading.trace))) {
		if (!item->thread)
			continue;
		if (item->record)
			take_record(&reading, item);
		else if (item->event->type == META_WRITE)
			take_write(&reading, item);
	}
	tell_lone_call(&reading);
	result = reading.events.has_ended ? 0 : replay_report_problem(reading.trace);
	replay_close(reading.trace);
	return result;
}
