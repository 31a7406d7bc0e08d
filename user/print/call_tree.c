// SPDX-License-Identifier: MIT
/* The lines of `tiptoe calls`. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "arch/library_calls.h"
#include "print/commands.h"
#include "print/event_names.h"
#include "print/listing.h"

#define NUMBER_WIDTH 10
#define COUNT_WIDTH 12
#define MAX_INDENTS 40
#define DEFAULT_ARGS 4

struct call_tree {
	bool json;
	unsigned int args;
	uint64_t printed, printed_tid, printed_stack;
};

static size_t count_arguments(const struct call_list_row *line, size_t otherwise)
{
	return MIN(line->frame.arg_count,
		   line->function ? strlen(line->function->args) : otherwise);
}

static json_t *line_json(const struct call_list_row *line)
{
	char *name = frame_name(&line->frame);
	const struct frame *frame = &line->frame;
	const struct call_outcome *outcome = &line->outcome;
	json_t *object = listing_object("call", frame->n, frame->tid), *args = json_array();

	if (frame->stack)
		json_put(object, "stack", json_count(frame->stack));
	json_put(object, "depth", json_count(line->level));
	json_put(object, "kind", json_string(frame_kind_name(frame->kind)));
	listing_put_pc(object, frame->module, frame->pc);
	json_put(object, "name", json_string(name));
	free(name);
	if (frame->stub)
		json_put(object, "stub", json_string(frame->stub->name));
	if (frame->call_pc)
		json_put(object, "from",
			 listing_put_pc(json_object(), frame->call_module, frame->call_pc));
	if (frame->signal) {
		json_put(object, "signal", json_count(frame->signal));
		json_put(object, "signal_name", json_string(names_signal(frame->signal)));
	}
	if (line->function)
		json_put(object, "arg_count", json_count(strlen(line->function->args)));
	for (size_t i = 0; i < frame->arg_count; i++)
		json_array_append_new(args, json_hex(frame->args[i]));
	json_put(object, "args", args);
	if (line->strings)
		json_put(object, "strings", listing_strings_json(line->strings, false));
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

static void print_remark(enum colour colour, const char *text)
{
	if (!text)
		return;
	print_tab(0, 2);
	print(colour, "[%s]", text);
}

static void print_text(struct call_tree *tree, const struct call_list_row *line)
{
	static const char *const kinds[] = { [FRAME_TAIL_CALL] = "tail call",
					     [FRAME_CALLBACK] = "callback",
					     [FRAME_RUNNING] = "no call seen" };
	const struct frame *frame = &line->frame;
	const struct call_outcome *outcome = &line->outcome;
	const size_t shown = tree->args == USUAL_ARGS ? count_arguments(line, DEFAULT_ARGS) :
							MIN(frame->arg_count, tree->args);
	char *name = frame_name(frame);

	if (!tree->printed)
		print_line(BOLD, "%*s  %*s  Call", NUMBER_WIDTH, "At", COUNT_WIDTH, "Instructions");
	if (!tree->printed || frame->tid != tree->printed_tid ||
	    frame->stack != tree->printed_stack) {
		print_tab(NUMBER_WIDTH + COUNT_WIDTH + 4, 0);
		print(CYAN, "--- thread %" PRIu64, frame->tid);
		if (frame->stack)
			print(CYAN, ", stack %" PRIu64, frame->stack);
		print_newline();
	}
	tree->printed_tid = frame->tid;
	tree->printed_stack = frame->stack;
	print(DIM, "%*" PRIu64, NUMBER_WIDTH, frame->n);
	print(PLAIN, "  %*" PRIu64 "  ", COUNT_WIDTH, outcome->instructions);
	print(DIM, "%.*s", 2 * (line->level < MAX_INDENTS ? line->level : MAX_INDENTS),
	      "| | | | | | | | | | | | | | | | | | | | | | | | | | | | | | | | | | | | | | | | ");
	if (line->level > MAX_INDENTS)
		print(DIM, "%" PRIu32 ": ", line->level);
	print(YELLOW, "%s", name);
	for (size_t i = 0; i < shown; i++) {
		print(PLAIN, i ? ", " : "(");
		if (!print_string_argument(line->strings, i))
			print(PLAIN, "0x%" PRIx64, frame->args[i]);
	}
	print(PLAIN, shown ? ")" : "");
	if (outcome->has_result)
		print(PLAIN, " = 0x%" PRIx64, outcome->result);
	if (!frame->pc) {
		char *from = frame_name_at(frame->call_module, frame->call_pc);

		print(DIM, "  from %s", from);
		free(from);
	}
	print_remark(CYAN, kinds[frame->kind]);
	if (frame->kind == FRAME_SIGNAL)
		print_remark(RED, frame->signal ? names_signal(frame->signal) : "signal");
	print_remark(DIM, outcome->is_untraced ? "not recorded" : NULL);
	print_remark(MAGENTA, outcome->end == FRAME_RETURNED ? NULL : frame_end_name(outcome->end));
	print_newline();
	free(name);
}

static bool print_row(void *context, const struct call_list_row *line)
{
	struct call_tree *tree = context;

	if (tree->json)
		print_json(line_json(line));
	else
		print_text(tree, line);
	tree->printed++;
	return !output_failed();
}

int print_call_tree(const struct trace *trace, struct call_list_options *options, bool json,
		    unsigned int args)
{
	return call_list_visit(trace, options, print_row,
			       &(struct call_tree){ json, .args = args });
}
