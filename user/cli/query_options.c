// SPDX-License-Identifier: MIT
#include "cli/query_options.h"

#include <ctype.h>
#include <string.h>

#include "cli/option_values.h"
#include "cli/read_options.h"
#include "cli/verbs.h"
#include "print/commands.h"
#include "print/graph_output.h"

#define MAX_LIMIT 200000

enum {
	OPTION_AFTER = 0x200,
	OPTION_ADDRESSES,
	OPTION_LIMIT,
	OPTION_ALL,
	OPTION_BRANCHES,
	OPTION_SOURCE, /* plus its kind */
};

struct arguments {
	struct query_options query;
	const char *output;
};

static const struct argp_option origin_options[] = {
	{ "branches", OPTION_BRANCHES, "N", OPTION_ARG_OPTIONAL,
	  "Also follow the branch before a constant, for the nearest N such (default 1)", 0 },
	{},
};

static const struct argp_option taint_options[] = {
	{ NULL, 0, NULL, 0, "In place of N and a value:", 1 },
	{ "syscall", OPTION_SOURCE + SOURCE_SYSCALL, "NAME|N", 0,
	  "What each call of that name gave, or the one at instruction N", 0 },
	{ "file", OPTION_SOURCE + SOURCE_FILE, "PATH", 0, "What was read or mapped from that file",
	  0 },
	{ "fd", OPTION_SOURCE + SOURCE_FD, "N", 0, "Likewise, from that descriptor", 0 },
	{ "arg", OPTION_SOURCE + SOURCE_ARG, "N", 0, "The program's argv[N]", 0 },
	{ "env", OPTION_SOURCE + SOURCE_ENV, "NAME", 0, "The value of that variable", 0 },
	{},
};

static const struct argp_option options[] = {
	{ "output", 'o', "GRAPH", 0, "Draw the flow instead, as .svg, .png, .pdf or .dot", 0 },
	{ "after", OPTION_AFTER, NULL, 0, "Take the value after instruction N, not before it", 0 },
	{ "addresses", OPTION_ADDRESSES, NULL, 0,
	  "Also follow pointers and indexes into what they load or store, as in a table look-up",
	  0 },
	{ "limit", OPTION_LIMIT, "N", 0,
	  "List the nearest N steps; the default is up to 40. More than that also lists more "
	  "findings",
	  0 },
	{ "all", OPTION_ALL, NULL, 0, "List every finding, and sum none up", 0 },
	{},
};

static error_t parse_own_option(int key, char *argument, struct argp_state *state)
{
	struct query_options *own = state->input;
	struct named_source *source = &own->source;

	if (key == OPTION_BRANCHES) {
		own->branches = argument ? value_count("--branches", argument, 1, MAX_LIMIT) : 1;
		return 0;
	}
	if (key <= OPTION_SOURCE || key > OPTION_SOURCE + SOURCE_ENV)
		return ARGP_ERR_UNKNOWN;
	if (source->kind)
		argp_error(state, "give one source at a time");
	*source = (struct named_source){ key - OPTION_SOURCE, .text = argument };
	if (source->kind == SOURCE_FD || source->kind == SOURCE_ARG ||
	    (source->kind == SOURCE_SYSCALL && isdigit((unsigned char)*argument)))
		source->number = OPTIONAL(value_count(source->kind == SOURCE_FD	 ? "--fd" :
						      source->kind == SOURCE_ARG ? "--arg" :
										   "--syscall",
						      argument, 0, INT64_MAX));
	return 0;
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
	struct arguments *arguments = state->input;
	struct query_options *own = &arguments->query;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = own;
		return 0;
	case 'o':
		arguments->output = argument;
		return 0;
	case OPTION_AFTER:
		own->after = true;
		return 0;
	case OPTION_ADDRESSES:
		own->follows_addresses = true;
		return 0;
	case OPTION_LIMIT:
		own->limit = value_count("--limit", argument, 0, MAX_LIMIT);
		own->has_limit = true;
		return 0;
	case OPTION_ALL:
		own->lists_all = true;
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static int find_value(const struct read_options *common, struct query_options *own)
{
	if (!own->source.kind == !common->arguments[0] || (own->source.kind && own->after)) {
		report_error(
			own->source.kind ?
				"a source by name takes no N, value or --after" :
				"an argument is missing: give N and a value, or a source by name");
		return report_hint(
			"for example: tiptoe taint trace.bin 1200 x0, or trace.bin --file input");
	}
	if (own->source.kind)
		return named_source_find(read_trace(), own);
	own->n = read_instruction_number("N", common->arguments[0]);
	own->value = common->arguments[1];
	read_prepare_for(own->n);
	return 0;
}

/* NULL after reporting why not. */
static const char *choose_format(const char *output, bool json, const struct query_options *own)
{
	const char *format = graph_format(output, json);

	if (format && !strcmp(format, "json")) {
		report_error("-o draws a graph, and --json prints to the standard output");
		report_hint("end the name in .svg, .png, .pdf or .dot");
	} else if (format && (own->limit > PICTURE_MAX_NODES || own->lists_all)) {
		report_error("a graph has at most %d steps and findings of a kind",
			     PICTURE_MAX_NODES);
		report_hint("give a lower --limit, and no --all");
	} else {
		return format;
	}
	return NULL;
}

int query_command(int argc, char **argv, const char *doc, enum taint_direction direction)
{
	const bool is_taint = direction == TAINT_FORWARDS;
	const struct argp child = { is_taint ? taint_options : origin_options,
				    .parser = parse_own_option };
	const struct argp_child children[] = { { .argp = &child }, {} };
	const struct argp argp = { options, parse_option, .children = children };
	const struct read_syntax syntax = { .doc = doc,
					    .selects = SELECT_ALL,
					    .own = &argp,
					    .argument_count = 2,
					    .may_lack_arguments = is_taint,
					    .usage = "FILE N REG|LOC[/BYTES]",
					    .example = "trace.bin 1200 x0" };
	struct arguments arguments = { .query.limit = DEFAULT_LIMIT };
	const struct read_options *common = read_syntax_parse(argc, argv, &syntax, &arguments);
	struct query_options *own = &arguments.query;
	struct query query;
	struct findings findings = { .query = &query };
	const char *format = NULL;
	int result;

	own->is_brief = !common->json && !arguments.output;
	own->selection = common->selection;
	if ((arguments.output && !(format = choose_format(arguments.output, common->json, own))) ||
	    find_value(common, own) || query_begin(&query, read_trace(), own))
		return output_end(EXIT_TROUBLE);
	result = (is_taint ? findings_of_taint : findings_of_origin)(&findings);
	if (!result && format)
		result = print_findings_graph(&findings, arguments.output, format);
	else if (!result)
		print_findings(&findings, common->json);
	findings_free(&findings);
	query_end(&query);
	return output_end(result ? EXIT_TROUBLE : 0);
}
