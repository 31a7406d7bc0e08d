// SPDX-License-Identifier: MIT
/*
 * A call's line has its result, so it waits in a queue until the call ends. If the queue is too
 * short for the trace, a first pass notes how the calls that outlast it end.
 */
#include "analysis/calls/call_list.h"

#include <stdlib.h>
#include <string.h>

#include "analysis/calls/call_strings.h"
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
	struct call_strings *strings;
	const char *import; /* --function, if it is the name of one */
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

static bool is_function(const struct calls *calls, const struct frame *frame)
{
	char *name;
	bool fits;

	if (!calls->import)
		return walk_is_function(&calls->options->walk, frame->module, frame->pc);
	name = frame_name(frame);
	fits = !strcmp(name, calls->import);
	free(name);
	return fits;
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
	if (!(walk->function_text || calls->import) || is_function(calls, frame)) {
		frame->mark |= WITHIN_FUNCTION;
		calls->met_function |= walk_has_thread_of(walk, frame);
	}
	if (!(frame->mark & WITHIN_FUNCTION) || level >= calls->options->depth ||
	    !walk_has_call(walk, frame))
		return;
	if (calls->is_giving && calls->lines - calls->given == QUEUE_LINES)
		give_first(calls);
	free(line->strings);
	*line = (struct call_list_row){ .frame = *frame,
					.level = level,
					.function = call_strings_function(calls->strings, frame) };
	if (line->function && !frame->is_untraced)
		call_strings_begin(calls->strings, frame, calls->lines);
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
	struct meta_strings *strings;

	if (!frame->data || frame->end == FRAME_CONTINUED)
		return;
	strings = call_strings_end(calls->strings, outcome.row);
	if (frame->strings || !line)
		free(strings);
	else
		frame->strings = strings;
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

	(void)frame, (void)is_chosen;
	call_strings_take(calls->strings, item);
	return calls->long_count < MAX_LONG_CALLS && !calls->is_stopped;
}

static int compare_lines(const void *left, const void *right)
{
	const struct call_outcome *a = left, *b = right;

	return COMPARE(a->row, b->row);
}

static void take_image(void *context, const struct cursor_item *item)
{
	if (!item->thread)
		call_strings_take(((struct calls *)context)->strings, item);
}

/* Memory is known from before a call only if every write is seen. */
static bool run(struct calls *calls, struct tracker_hooks hooks)
{
	struct walk *walk = &calls->options->walk;
	bool is_whole;

	calls->strings = call_strings_create(walk->cursor,
					     !walk->selection.from && !walk->selection.tid_count);
	walk->watch = take_image;
	walk->watch_context = calls;
	is_whole = walk_run(walk, hooks, visit);
	call_strings_destroy(calls->strings);
	return is_whole;
}

/* Its function may have another name, or none: that of an ifunc's choice. */
static bool is_import(const struct trace *trace, const char *name)
{
	const struct symbol *symbol;

	SLIST_FOREACH(symbol, &trace->modules.symbols, link)
	{
		if (!strncmp(symbol->name, name, strlen(name)) &&
		    !strcmp(symbol->name + strlen(name), "@plt"))
			return true;
	}
	return false;
}

static int list(struct calls *calls)
{
	const struct tracker_hooks hooks = { enter, leave, calls,
					     calls->timeline ? find_open_frames : NULL };
	struct walk *walk = &calls->options->walk;

	if (!run(calls, hooks)) {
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
		if (!run(calls, hooks))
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

	if (options->walk.function_text && is_import(trace, options->walk.function_text)) {
		calls.import = options->walk.function_text;
		options->walk.function_text = NULL;
	}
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
	for (size_t i = 0; i < QUEUE_LINES && (calls.is_giving || i < calls.lines); i++)
		free(calls.queue[i].strings);
	free(calls.queue);
	free(calls.long_calls);
	cursor_close(options->walk.cursor);
	return result;
}
