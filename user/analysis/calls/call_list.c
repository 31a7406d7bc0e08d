// SPDX-License-Identifier: MIT
/*
 * A call's line has its result, so it waits in a queue until the call ends. If the queue is too
 * short for the trace, a first pass notes how the calls that outlast it end.
 */
#include "analysis/calls/call_list.h"

#include <stdlib.h>

#include "state/timeline.h"
#include "util/alloc.h"

#define QUEUE_LINES 65536
#define MAX_LONG_CALLS 8000000
/* Of the calls that are open at --from, the arguments of this many are looked up. */
#define MAX_EARLIER_ARGS 32

/* A frame's mark is this and the level of its callees. Its data is its line's number plus one. */
#define WITHIN_FUNCTION (UINT64_C(1) << 63)

struct calls {
	struct call_list_options *options;
	struct timeline *timeline; /* with --from */
	struct call_list_row *queue;
	call_row_visitor *visit;
	void *context;
	uint64_t lines, given;
	bool is_giving, is_stopped, met_function;

	struct call_outcome *long_calls;
	size_t long_count, long_capacity, long_used;
};

static void give_first(struct calls *calls)
{
	struct call_list_row *row = &calls->queue[calls->given++ % QUEUE_LINES];

	if (!row->has_ended && calls->long_used < calls->long_count)
		row->outcome = calls->long_calls[calls->long_used++];
	calls->is_stopped |= !calls->visit(calls->context, row);
}

/* NULL if it has none, or that has left the queue. */
static struct call_list_row *line_of(const struct calls *calls, const struct frame *frame)
{
	const uint64_t number = (uintptr_t)frame->data - 1;

	return frame->data && calls->lines - number <= QUEUE_LINES ?
		       &calls->queue[number % QUEUE_LINES] :
		       NULL;
}

static void enter(void *context, struct frame *frame, struct frame *caller)
{
	struct calls *calls = context;
	const struct walk *walk = &calls->options->walk;
	struct call_list_row *line = &calls->queue[calls->lines % QUEUE_LINES];
	uint32_t level;

	if (frame->change == FRAME_WAS_BOUND && line_of(calls, frame))
		line_of(calls, frame)->frame = *frame;
	if (frame->change == FRAME_WAS_MOVED || frame->data)
		return;
	frame->mark = caller ? caller->mark : 0;
	level = (uint32_t)frame->mark;
	if (!walk->function_text || walk_is_function(walk, frame->module, frame->pc)) {
		frame->mark |= WITHIN_FUNCTION;
		calls->met_function |= walk_has_thread_of(walk, frame);
	}
	if (!(frame->mark & WITHIN_FUNCTION) || level >= calls->options->depth ||
	    !walk_has_call(walk, frame))
		return;
	if (calls->is_giving && calls->lines - calls->given == QUEUE_LINES)
		give_first(calls);
	free(line->strings);
	*line = (struct call_list_row){ .frame = *frame, .level = level };
	frame->mark++;
	frame->data = (void *)(uintptr_t)++calls->lines;
}

static void leave(void *context, struct frame *frame)
{
	struct calls *calls = context;
	const struct call_outcome outcome = {
		(uintptr_t)frame->data - 1,
		frame->instructions,
		frame->own_instructions,
		frame->end_n,
		frame->result,
		frame->end,
		frame->has_result,
		frame->is_untraced,
	};
	struct call_list_row *line = line_of(calls, frame);

	if (!frame->data || frame->end == FRAME_CONTINUED)
		return;
	if (line) {
		line->outcome = outcome;
		line->strings = frame->strings;
		frame->strings = NULL;
		line->has_ended = true;
	} else if (!calls->is_giving && calls->long_count < MAX_LONG_CALLS) {
		ARRAY_ADD(calls->long_calls, calls->long_count, calls->long_capacity) = outcome;
	}
}

static struct past_frame *find_open_frames(void *context, uint64_t n, size_t *count)
{
	struct timeline *timeline = ((struct calls *)context)->timeline;
	const struct calling *calling = tracker_calling(timeline->trace);
	struct past_frame *frames = frame_reader_stack(timeline->frames, n, count);
	struct timeline_step step;

	for (size_t i = 0; i < *count && i < MAX_EARLIER_ARGS; i++) {
		struct past_frame *frame = &frames[i];

		if (frame->kind == FRAME_RUNNING || (frame->is_untraced && !frame->call_n.has) ||
		    !timeline_step_at(timeline, frame->call_n.has ? frame->call_n.value : frame->n,
				      &step))
			continue;
		for (; frame->arg_count < calling->arg_count; frame->arg_count++)
			frame->args[frame->arg_count] =
				step.unpacked.before.regs[calling->arg_slots[frame->arg_count]];
	}
	return frames;
}

static bool visit(void *context, const struct cursor_item *item, struct frame *frame,
		  bool is_chosen)
{
	const struct calls *calls = context;

	(void)item, (void)frame, (void)is_chosen;
	return calls->long_count < MAX_LONG_CALLS && !calls->is_stopped;
}

static int compare_lines(const void *left, const void *right)
{
	const struct call_outcome *a = left, *b = right;

	return COMPARE(a->row, b->row);
}

static int list(struct calls *calls)
{
	const struct tracker_hooks hooks = { enter, leave, calls,
					     calls->timeline ? find_open_frames : NULL };
	struct walk *walk = &calls->options->walk;

	if (!walk_run(walk, hooks, visit)) {
		report_error("over %d calls each hold more than %d others", MAX_LONG_CALLS,
			     QUEUE_LINES);
		return report_hint("list fewer with --depth, --function or --count");
	}
	if (calls->lines > QUEUE_LINES) {
		if (calls->long_count)
			qsort(calls->long_calls, calls->long_count, sizeof(*calls->long_calls),
			      compare_lines);
		calls->lines = 0;
		calls->is_giving = true;
		cursor_rewind(walk->cursor);
		if (!walk_run(walk, hooks, visit))
			return 0;
	}
	while (calls->given < calls->lines && !calls->is_stopped)
		give_first(calls);
	return walk_check(walk, calls->met_function);
}

int call_list_visit(const struct trace *trace, struct call_list_options *options,
		    call_row_visitor *visitor, void *context)
{
	struct calls calls = { .options = options, .visit = visitor, .context = context };
	int result;

	if (walk_open(&options->walk, trace, 0))
		return -1;
	calls.queue = xcalloc(QUEUE_LINES, sizeof(*calls.queue));
	calls.timeline = options->walk.selection.from ? timeline_open(trace) : NULL;
	result = options->walk.selection.from && !calls.timeline ? -1 : 0;
	/* A log can be entered past its damage, where the index does not reach. */
	if (calls.timeline && options->walk.selection.from > calls.timeline->count)
		result = timeline_report_problem(calls.timeline);
	result = result ?: list(&calls);
	if (calls.timeline && timeline_has_failed(calls.timeline))
		result = -1;
	timeline_close(calls.timeline);
	for (size_t i = 0; i < QUEUE_LINES; i++)
		free(calls.queue[i].strings);
	free(calls.queue);
	free(calls.long_calls);
	cursor_close(options->walk.cursor);
	return result;
}
