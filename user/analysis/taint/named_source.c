// SPDX-License-Identifier: MIT
#include "analysis/taint/named_source.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/taint/exec_stack.h"
#include "analysis/taint/query.h"
#include "util/alloc.h"
#include "util/text.h"

/* The whole of @path, or its last parts. */
static bool is_path(const char *path, const char *typed)
{
	char *escaped;
	const char *end;
	bool fits;

	while (!strncmp(typed, "./", 2))
		typed += 2;
	escaped = text_escape(typed, strlen(typed));
	end = path && strlen(path) >= strlen(escaped) ? path + strlen(path) - strlen(escaped) :
							NULL;
	fits = end && !strcmp(end, escaped) && (end == path || end[-1] == '/');
	free(escaped);
	return fits;
}

bool named_source_has(const struct named_source *source, struct steps *steps,
		      const struct taint_step *step)
{
	const struct cursor_item *item = &steps->cursor->item;
	const struct meta_strings *paths = &item->syscall->paths;
	const uint32_t file = steps->last_data.file;
	const struct arch_syscall *known;

	if (source->kind == SOURCE_FD)
		return file && descriptors_number(steps->descriptors, file) == source->number.value;
	if (source->kind == SOURCE_FILE)
		return file && (is_path(descriptors_path(steps->descriptors, file), source->text) ||
				(paths->count && is_path(paths->list->text, source->text)));
	known = trace_known_syscall(steps->cursor->trace, item->record->inst.svc->number);
	return source->number.has ? step->n == source->number.value :
				    known && !strcmp(known->name, source->text);
}

struct search_for_call {
	struct steps *steps;
	struct query_options *options;
	bool is_found;
};

static bool take_step(void *context, const struct taint_step *step)
{
	struct search_for_call *search = context;

	if (step->is_syscall && step->n >= search->options->selection.from &&
	    named_source_has(&search->options->source, search->steps, step)) {
		search->is_found = true;
		search->options->n = step->n;
	}
	return !search->is_found;
}

static int find_first_call(const struct trace *trace, struct query_options *options)
{
	const struct named_source *source = &options->source;
	struct search_for_call search = { steps_open(trace, &SELECTION_OF_ALL),
					  .options = options };
	struct steps *steps = search.steps;
	int result;

	if (!steps)
		return -1;
	steps_begin(steps);
	steps->skims = true;
	while (steps_peek(steps) && steps_take(steps, take_step, &search))
		steps_skim(steps, NO_INSTRUCTION);
	result = search.is_found ? 0 : cursor_report_problem(steps->cursor);
	steps_close(steps);
	if (search.is_found || result)
		return result;
	if (source->kind == SOURCE_SYSCALL)
		report_error(source->number.has ? "instruction %s of %s is no system call" :
						  "no instruction has called %s in %s",
			     source->text, trace->path);
	else
		report_error("no instruction has read or mapped %s%s in %s",
			     source->kind == SOURCE_FD ? "descriptor " : "", source->text,
			     trace->path);
	return report_hint("'tiptoe syscalls' lists the calls%s",
			   trace->is_scoped ? "; those of code out of scope cannot be followed" :
					      "");
}

/* 0 unless the trace begins at exec. */
static uint64_t first_sp(const struct trace *trace)
{
	struct steps *steps = steps_open(trace, &SELECTION_OF_ALL);
	uint64_t sp;

	if (!steps)
		return 0;
	steps_begin(steps);
	while (steps_peek(steps) && !steps->image.has_begun)
		steps_take(steps, NULL, NULL);
	sp = steps->image.first_sp;
	steps_close(steps);
	return sp;
}

static int find_string(const struct trace *trace, struct query_options *options)
{
	const struct named_source *source = &options->source;
	const bool is_argument = source->kind == SOURCE_ARG;
	char *name = is_argument ? xasprintf("argv[%" PRIu64 "]", source->number.value) :
				   xasprintf("$%s", source->text + (*source->text == '$'));
	const uint64_t sp = first_sp(trace);
	const struct exec_part *part;
	struct exec_stack stack = {};
	int result = 0;

	exec_stack_load(&stack, trace, sp, sp);
	part = exec_stack_named(&stack, name);
	if (!sp) {
		report_error("%s does not begin at the start of its program", trace->path);
		result = report_hint(
			"'tiptoe find --string' finds the text, and gives an N and an address");
	} else if (!part || part->size <= 1) {
		report_error(part ? "%s is empty in %s" : "%s is not shown by %s", name,
			     trace->path);
		result = report_hint(
			"'tiptoe info' has the command; a variable must have been read");
	} else {
		snprintf(options->found_value, sizeof(options->found_value),
			 "0x%" PRIx64 "/%" PRIu64, part->addr, part->size - 1);
		options->value = options->found_value;
	}
	exec_stack_free(&stack);
	free(name);
	return result;
}

int named_source_find(const struct trace *trace, struct query_options *options)
{
	return named_source_is_calls(&options->source) ? find_first_call(trace, options) :
							 find_string(trace, options);
}
