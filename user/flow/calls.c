// SPDX-License-Identifier: MIT
/*
 * A call's line has its result, so it waits in a queue until the call ends. If the queue is too
 * short for the trace, a first pass notes how the calls that outlast it end.
 */
#include "flow/calls.h"

#include <inttypes.h>
#include <stdlib.h>

#include "common/alloc.h"
#include "read/listing.h"
#include "read/names.h"

#define QUEUE_LINES 65536
#define MAX_LONG_CALLS 8000000
#define NUMBER_WIDTH 10
#define COUNT_WIDTH 12
#define MAX_INDENTS 40

struct outcome {
	uint64_t line;
	uint64_t instructions, own_instructions, end_n, result;
	uint8_t end;
	bool has_result, is_untraced;
};

struct line {
	struct frame frame;
	struct outcome outcome;
	uint32_t level;
	bool has_ended;
	json_t *strings; /* that the recorder captured, or NULL */
};

/* A frame's mark is this and the level of its callees. Its data is its line's number plus one. */
#define WITHIN_FUNCTION (UINT64_C(1) << 63)

struct calls {
	struct calls_options *options;
	struct line *queue;
	uint64_t lines, printed, printed_tid, printed_stack;
	bool is_printing, met_function;

	struct outcome *long_calls;
	size_t long_count, long_capacity, long_used;
};

static json_t *line_json(const struct line *line)
{
	const struct frame *frame = &line->frame;
	const struct outcome *outcome = &line->outcome;
	struct place place = place_in(frame->module, frame->pc);
	json_t *object = listed_object("call", frame->n, frame->tid), *args = json_array();

	if (frame->stack)
		json_put(object, "stack", json_count(frame->stack));
	json_put(object, "depth", json_count(line->level));
	json_put(object, "kind", json_string(frame_kind_name(frame->kind)));
	json_put(object, "pc", json_hex(frame->pc));
	place_to_json(&place, object);
	if (frame->stub)
		json_put(object, "stub", json_string(frame->stub->name));
	if (frame->call_pc) {
		json_t *from = json_pack("{so}", "pc", json_hex(frame->call_pc));

		place = place_in(frame->call_module, frame->call_pc);
		place_to_json(&place, from);
		json_put(object, "from", from);
	}
	if (frame->signal) {
		json_put(object, "signal", json_count(frame->signal));
		json_put(object, "signal_name", json_string(signal_name(frame->signal)));
	}
	for (size_t i = 0; i < frame->arg_count; i++)
		json_array_append_new(args, json_hex(frame->args[i]));
	json_put(object, "args", args);
	if (line->strings)
		json_put(object, "strings", json_incref(line->strings));
	if (outcome->has_result)
		json_put(object, "result", json_hex(outcome->result));
	json_put(object, "end", json_string(frame_end_name(outcome->end)));
	json_put(object, "end_n", json_count(outcome->end_n));
	json_put(object, "instructions", json_count(outcome->instructions));
	json_put(object, "own_instructions", json_count(outcome->own_instructions));
	if (outcome->is_untraced)
		json_put(object, "untraced", json_true());
	return object;
}

static void print_argument(const struct line *line, size_t index)
{
	const json_t *string;
	size_t i;

	json_array_foreach(line->strings, i, string) {
		if (meta_get_number(string, "arg") == index) {
			print_quoted(meta_get_text(string, "text"),
				     meta_get_flag(string, "truncated"));
			return;
		}
	}
	print(PLAIN, "0x%" PRIx64, line->frame.args[index]);
}

static void print_remark(enum colour colour, const char *text)
{
	if (!text)
		return;
	print_tab(0, 2);
	print(colour, "[%s]", text);
}

static void print_text(struct calls *calls, const struct line *line)
{
	static const char *const kinds[] = { [FRAME_TAIL_CALL] = "tail call",
					     [FRAME_CALLBACK] = "callback",
					     [FRAME_RUNNING] = "no call seen" };
	const struct frame *frame = &line->frame;
	const struct outcome *outcome = &line->outcome;
	const size_t shown =
		frame->arg_count < calls->options->args ? frame->arg_count : calls->options->args;
	char *name = frame_name(frame);

	if (!calls->printed) {
		print(BOLD, "%*s  %*s  Call", NUMBER_WIDTH, "At", COUNT_WIDTH, "Instructions");
		print_newline();
	}
	if (!calls->printed || frame->tid != calls->printed_tid ||
	    frame->stack != calls->printed_stack) {
		print_tab(NUMBER_WIDTH + COUNT_WIDTH + 4, 0);
		print(CYAN, "--- thread %" PRIu64, frame->tid);
		if (frame->stack)
			print(CYAN, ", stack %" PRIu64, frame->stack);
		print_newline();
	}
	calls->printed_tid = frame->tid;
	calls->printed_stack = frame->stack;
	print(DIM, "%*" PRIu64, NUMBER_WIDTH, frame->n);
	print(PLAIN, "  %*" PRIu64 "  ", COUNT_WIDTH, outcome->instructions);
	print(DIM, "%.*s", 2 * (line->level < MAX_INDENTS ? line->level : MAX_INDENTS),
	      "| | | | | | | | | | | | | | | | | | | | | | | | | | | | | | | | | | | | | | | | ");
	if (line->level > MAX_INDENTS)
		print(DIM, "%" PRIu32 ": ", line->level);
	print(YELLOW, "%s", name);
	for (size_t i = 0; i < shown; i++) {
		print(PLAIN, i ? ", " : "(");
		print_argument(line, i);
	}
	print(PLAIN, shown ? ")" : "");
	if (outcome->has_result)
		print(PLAIN, " = 0x%" PRIx64, outcome->result);
	if (!frame->pc) {
		char *from = function_name(frame->call_module, frame->call_pc);

		print(DIM, "  from %s", from);
		free(from);
	}
	print_remark(CYAN, kinds[frame->kind]);
	if (frame->kind == FRAME_SIGNAL)
		print_remark(RED, frame->signal ? signal_name(frame->signal) : "signal");
	print_remark(DIM, outcome->is_untraced ? "not recorded" : NULL);
	print_remark(MAGENTA, outcome->end == FRAME_RETURNED ? NULL : frame_end_name(outcome->end));
	print_newline();
	free(name);
}

static void print_first(struct calls *calls)
{
	struct line *line = &calls->queue[calls->printed % QUEUE_LINES];

	if (!line->has_ended && calls->long_used < calls->long_count)
		line->outcome = calls->long_calls[calls->long_used++];
	if (calls->options->json)
		print_json(line_json(line));
	else
		print_text(calls, line);
	json_decref(line->strings);
	line->strings = NULL;
	calls->printed++;
}

/* NULL if it has none, or that has left the queue. */
static struct line *line_of(const struct calls *calls, const struct frame *frame)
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
	struct line *line = &calls->queue[calls->lines % QUEUE_LINES];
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
	if (calls->is_printing && calls->lines - calls->printed == QUEUE_LINES)
		print_first(calls);
	json_decref(line->strings);
	*line = (struct line){ .frame = *frame, .level = level };
	frame->mark++;
	frame->data = (void *)(uintptr_t)++calls->lines;
}

static void leave(void *context, struct frame *frame)
{
	struct calls *calls = context;
	const struct outcome outcome = {
		(uintptr_t)frame->data - 1,
		frame->instructions,
		frame->own_instructions,
		frame->end_n,
		frame->result,
		frame->end,
		frame->has_result,
		frame->is_untraced,
	};
	struct line *line = line_of(calls, frame);

	if (!frame->data || frame->end == FRAME_CONTINUED)
		return;
	if (line) {
		line->outcome = outcome;
		line->strings = json_incref(frame->strings);
		line->has_ended = true;
	} else if (!calls->is_printing && calls->long_count < MAX_LONG_CALLS) {
		calls->long_calls = xgrow(calls->long_calls, &calls->long_capacity,
					  calls->long_count + 1, sizeof(outcome));
		calls->long_calls[calls->long_count++] = outcome;
	}
}

static bool visit(void *context, const struct replay_item *item, struct frame *frame,
		  bool is_chosen)
{
	const struct calls *calls = context;

	(void)item, (void)frame, (void)is_chosen;
	return calls->long_count < MAX_LONG_CALLS && !(calls->is_printing && output_failed());
}

static int compare_lines(const void *left, const void *right)
{
	const struct outcome *a = left, *b = right;

	return a->line < b->line ? -1 : a->line > b->line;
}

static int list(struct calls *calls)
{
	const struct tracker_hooks hooks = { enter, leave, calls };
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
		calls->is_printing = true;
		replay_rewind(walk->trace);
		if (!walk_run(walk, hooks, visit))
			return 0;
	}
	while (calls->printed < calls->lines && !output_failed())
		print_first(calls);
	return walk_check(walk, calls->met_function);
}

int calls_show(const char *path, struct calls_options *options)
{
	struct calls calls = { .options = options };
	int result;

	if (walk_open(&options->walk, path, 0))
		return -1;
	calls.queue = xcalloc(QUEUE_LINES, sizeof(*calls.queue));
	result = list(&calls);
	for (size_t i = 0; i < QUEUE_LINES; i++)
		json_decref(calls.queue[i].strings);

	free(calls.queue);
	free(calls.long_calls);
	replay_close(options->walk.trace);
	return result;
}
