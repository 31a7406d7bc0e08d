// SPDX-License-Identifier: MIT
#include "gdb/debuggee.h"

#include <stdlib.h>

struct debuggee *debuggee_open(const struct trace *trace, const struct trace_options *options)
{
	struct timeline *timeline = timeline_open(trace);
	struct debuggee *debuggee;
	struct timeline_step first;

	if (!timeline || timeline_report_problem(timeline))
		goto fail;
	if (!timeline_step_at(timeline, 0, &first)) {
		report_error("%s has no instructions to step through", trace->path);
		report_hint("'tiptoe info' says what it holds");
		goto fail;
	}
	debuggee = xcalloc(1, sizeof(*debuggee));
	debuggee->trace = trace;
	debuggee->timeline = timeline;
	debuggee->pid = debuggee_thread_id(
		(trace->recording.head.pid.value ?: first.unpacked.record.tid) & INT32_MAX);
	debuggee->begins_at_exec = trace_begins_at_exec(trace, &first.unpacked.before);
	debuggee->place = debuggee_place_at(debuggee, 0);
	module_files_init(&debuggee->files, trace, options);
	library_list_make(&debuggee->libraries, &debuggee->files);
	return debuggee;
fail:
	timeline_close(timeline);
	return NULL;
}

void debuggee_close(struct debuggee *debuggee)
{
	if (!debuggee)
		return;
	free(debuggee->libraries.libraries);
	module_files_free(&debuggee->files);
	timeline_close(debuggee->timeline);
	free(debuggee);
}

struct stopping_place debuggee_place_at(struct debuggee *debuggee, uint64_t n)
{
	struct timeline *timeline = debuggee->timeline;
	struct stopping_place place = { n, .phase = AFTER_SIGNALS };
	struct timeline_step step;
	size_t count = 0;
	struct past_signal *last =
		n == timeline->count ? history_signals(timeline->tables, n, n, &count) : NULL;

	if (count)
		place.tid = last[count - 1].tid;
	else if (timeline_step_at(timeline, n - (n == timeline->count), &step))
		place.tid = step.unpacked.record.tid;
	free(last);
	return place;
}

bool debuggee_departure(struct debuggee *debuggee, uint64_t n, struct stopping_place *place,
			uint64_t *pc)
{
	struct timeline *timeline = debuggee->timeline;
	struct thread_registers registers;
	struct timeline_step step;
	uint64_t tid;

	if (n == NO_MOMENT || !timeline_step_at(timeline, n - 1, &step))
		return false;
	tid = step.unpacked.record.tid;
	if (timeline_step_at(timeline, timeline_thread_step(timeline, tid, n, false), &step) &&
	    !(step.discont & (DISCONT_UNTRACED | DISCONT_GAP)))
		return false;
	timeline_registers_after(timeline, tid, n, &registers);
	*place = (struct stopping_place){ n, 0, tid, .has_left = true };
	*pc = registers.pc;
	return true;
}

struct thread_summary *debuggee_threads(struct debuggee *debuggee, size_t *count)
{
	struct thread_summary *threads =
		history_threads(debuggee->timeline->tables, debuggee->place.n, count);
	size_t capacity = *count;

	for (size_t i = 0; i < *count; i++)
		if (threads[i].tid == debuggee->place.tid)
			return threads;
	ARRAY_ADD(threads, *count, capacity) =
		(struct thread_summary){ .tid = debuggee->place.tid };
	return threads;
}

struct optional debuggee_thread_pointer(struct debuggee *debuggee, uint64_t tid)
{
	struct optional pointer = {};
	size_t count;
	struct thread_summary *threads = debuggee_threads(debuggee, &count);

	for (size_t i = 0; i < count; i++)
		pointer = threads[i].tid == tid ? threads[i].pointer : pointer;
	free(threads);
	return pointer;
}

/* The thread's first signal from moment @first up to now, past @phase; or one without a number. */
static struct past_signal find_signal(struct debuggee *debuggee, uint64_t tid, uint64_t first,
				      uint64_t phase)
{
	struct past_signal found = {};
	size_t count;
	struct past_signal *signals =
		history_signals(debuggee->timeline->tables, first, debuggee->place.n, &count);

	for (size_t i = phase / 2; i < count && !found.number; i++)
		found = signals[i].tid == tid ? signals[i] : found;
	free(signals);
	return found;
}

bool debuggee_registers(struct debuggee *debuggee, uint64_t tid, struct thread_registers *registers)
{
	const struct stopping_place *place = &debuggee->place;
	struct timeline *timeline = debuggee->timeline;
	struct past_signal signal;

	if (!timeline_registers(timeline, tid, place->n, registers)) {
		*registers = (struct thread_registers){ .pc = find_signal(debuggee, tid, 0, 0).pc };
		return false;
	}
	if (place->has_left && place->tid == tid) {
		timeline_registers_after(timeline, tid, place->n, registers);
		registers->is_outside = true;
	}
	if (!registers->is_after && place->phase != AFTER_SIGNALS &&
	    find_signal(debuggee, tid, place->n, place->phase).number)
		timeline_registers_after(timeline, tid, place->n, registers);
	if (!registers->is_after)
		return true;
	/* A pointer whose signature is wrong keeps its high bits, and that is the fault. */
	signal = find_signal(debuggee, tid, registers->n + 1, 0);
	if (signal.number && !((signal.pc ^ registers->pc) & ~timeline_pac_mask(debuggee->trace))) {
		registers->pc = signal.pc;
		registers->is_outside = false;
	}
	return true;
}
