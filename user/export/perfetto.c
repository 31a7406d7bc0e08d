// SPDX-License-Identifier: MIT
/*
 * The JSON of trace events, which Perfetto opens. Instructions have no clock, so instruction N is
 * at N microseconds. Only a file of system calls alone is in real time.
 */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "state/stacks/tracker.h"
#include "export/export.h"
#include "print/event_names.h"
#include "print/listing.h"

#define NS_PER_US 1000.0
#define FIRST_STACK_TRACK (1 << 30) /* above any thread's id */

struct perfetto {
	struct tracker *tracker;
	uint64_t pid;
	uint64_t calls, named_stacks;
	bool is_over; /* nothing more may be written */
};

/* Takes over its JSON arguments. Those from @time on may be NULL. */
static json_t *new_event(const struct export_job *job, const char *phase, uint64_t tid,
			 json_t *time, json_t *name, const char *category, json_t *args)
{
	return json_pack("{ss so so so* so* ss* so*}", "ph", phase, "pid",
			 json_count(((struct perfetto *)job->state)->pid), "tid", json_count(tid),
			 "ts", time, "name", name, "cat", category, "args", args);
}

static void write_event(const struct export_job *job, json_t *event)
{
	char *text = json_dumps(event, JSON_COMPACT | JSON_REAL_PRECISION(15));

	fputs_unlocked(text, job->file->stream);
	fputs_unlocked(",\n", job->file->stream);
	free(text);
	json_decref(event);
}

static void put_arguments(json_t *args, const uint64_t *values, size_t count)
{
	for (size_t i = 0; i < count; i++)
		json_put(args, (char[]){ 'a', 'r', 'g', (char)('0' + i), 0 }, json_hex(values[i]));
}

/* Slices must nest, so each coroutine or goroutine has a track of its own. */
static uint64_t track_of(struct export_job *job, const struct frame *frame)
{
	uint64_t *named = &((struct perfetto *)job->state)->named_stacks;

	while (*named < frame->stack) {
		json_t *name = json_sprintf("stack %" PRIu64, ++*named);

		write_event(job, new_event(job, "M", FIRST_STACK_TRACK + *named, NULL,
					   json_string("thread_name"), NULL,
					   json_pack("{so}", "name", name)));
	}
	return frame->stack ? FIRST_STACK_TRACK + frame->stack : frame->tid;
}

/* A module's calls of others belong to it too. */
static void enter(void *context, struct frame *frame, struct frame *caller)
{
	struct export_job *job = context;
	const struct selection *selection = &job->options->selection;
	struct perfetto *perfetto = job->state;
	struct location location = location_in(frame->module, frame->pc);
	json_t *args;
	char *name;

	(void)caller;
	frame->mark = !perfetto->is_over && selection_has_thread(selection, frame->tid) &&
		      (selection_has_module(selection, frame->module) ||
		       selection_has_module(selection, frame->call_module));
	if (!frame->mark)
		return;
	perfetto->calls += frame->change == FRAME_IS_NEW;
	name = frame_name(frame);
	args = json_pack("{so}", "pc", json_hex(frame->pc));
	location.symbol = NULL;
	location_to_json(&location, args);
	put_arguments(args, frame->args, frame->arg_count);
	write_event(job, new_event(job, "B", track_of(job, frame), json_count(frame->change_n),
				   json_string(name), frame_kind_name(frame->kind), args));
	free(name);
}

static void leave(void *context, struct frame *frame)
{
	struct export_job *job = context;

	if (!frame->mark || ((struct perfetto *)job->state)->is_over)
		return;
	write_event(job,
		    new_event(job, "E", track_of(job, frame), json_count(frame->end_n), NULL, NULL,
			      json_pack("{ss so so*}", "end", frame_end_name(frame->end),
					"instructions", json_count(frame->instructions), "result",
					frame->has_result ? json_hex(frame->result) : NULL)));
}

static json_t *describe_syscall(const struct cursor_syscall *call, const struct arch_syscall *known)
{
	const struct meta_event *line = &call->line;
	json_t *args =
		json_pack("{so* ss* so* so*}", "result",
			  line->result.has ? json_hex(line->result.value) : NULL, "error",
			  names_error(line->result.value), "time_ns",
			  line->time_ns.has ? json_count(line->time_ns.value) : NULL, "duration_ns",
			  line->duration_ns.has ? json_count(line->duration_ns.value) : NULL);

	put_arguments(args, call->svc.args, known ? strlen(known->args) : QBDT_SVC_ARGS);
	for (size_t i = 0; i < line->strings.count; i++) {
		char key[32];

		snprintf(key, sizeof(key), "arg%" PRIu64, line->strings.list[i].arg);
		json_put(args, key, json_string(line->strings.list[i].text));
	}
	return args;
}

static void write_syscall(struct export_job *job, const struct cursor_syscall *call,
			  uint64_t length)
{
	const struct arch_syscall *known =
		trace_known_syscall(job->cursor->trace, call->svc.number);
	json_t *name = known ? json_string(known->name) :
			       json_sprintf("syscall_%" PRIu64, call->svc.number);
	json_t *event = new_event(job, "X", call->tid,
				  json_count(job->has_instructions ? call->n : job->syscalls), name,
				  "syscall", describe_syscall(call, known));

	json_put(event, "dur", json_count(length));
	if (!job->has_instructions && call->line.time_ns.has) {
		json_put(event, "ts", json_real((double)call->line.time_ns.value / NS_PER_US));
		json_put(event, "dur", json_real((double)call->line.duration_ns.value / NS_PER_US));
	}
	write_event(job, event);
}

static int take_lone_syscall(struct export_job *job, const struct cursor_syscall *call)
{
	write_syscall(job, call, 0);
	return 0;
}

static int take(struct export_job *job, const struct cursor_item *item, bool chosen)
{
	struct perfetto *perfetto = job->state;
	const struct qbdt_inst *inst = cursor_item_inst(item);

	if (!job->has_instructions || !item->thread)
		return 0;
	tracker_feed(perfetto->tracker, item);
	if (chosen && inst && inst->svc) {
		struct cursor_syscall call = cursor_copy_syscall(item);

		write_syscall(job, &call, 1);
		meta_event_clear(&call.line);
	} else if (chosen && item->event && item->event->type == META_SIGNAL) {
		write_event(job, new_event(job, "i", item->thread->tid, json_count(item->event->n),
					   json_string(names_signal(item->event->signal.number)),
					   "signal", listing_event_json(job->cursor, item->event)));
	}
	return 0;
}

static int begin(struct export_job *job)
{
	struct perfetto *perfetto = job->state;

	perfetto->pid = job->cursor->trace->recording.head.pid.value ?: 1;
	perfetto->tracker =
		tracker_new(job->cursor, (struct tracker_hooks){ enter, leave, .context = job });
	fputs("{\"traceEvents\":[\n", job->file->stream);
	return 0;
}

static int end(struct export_job *job)
{
	struct perfetto *perfetto = job->state;
	const char *program = job->cursor->trace->header.module.name;
	const struct cursor_thread *thread;
	json_t *last;

	tracker_finish(perfetto->tracker, true);
	perfetto->tracker = NULL;
	STAILQ_FOREACH(thread, &job->cursor->threads, link)
		if (*thread->name && selection_has_thread(&job->options->selection, thread->tid))
			write_event(job, new_event(job, "M", thread->tid, NULL,
						   json_string("thread_name"), NULL,
						   json_pack("{ss}", "name", thread->name)));
	last = new_event(
		job, "M", perfetto->pid, NULL, json_string("process_name"), NULL,
		json_pack("{so}", "name",
			  export_text(basename(*program ? program : job->cursor->trace->path))));
	json_dumpf(last, job->file->stream, JSON_COMPACT);
	json_decref(last);
	fputs("\n]}\n", job->file->stream);
	json_put(job->summary, "calls", json_count(perfetto->calls));
	return 0;
}

static void release(struct export_job *job)
{
	struct perfetto *perfetto = job->state;

	perfetto->is_over = true;
	if (perfetto->tracker)
		tracker_finish(perfetto->tracker, true);
}

const struct export_format export_perfetto = {
	.name = "perfetto",
	.state_size = sizeof(struct perfetto),
	.begin = begin,
	.take = take,
	.take_lone_syscall = take_lone_syscall,
	.end = end,
	.release = release,
};
