// SPDX-License-Identifier: MIT
#include "cli/option_values.h"
#include "cli/read_options.h"
#include "cli/verbs.h"
#include "print/commands.h"

enum {
	OPTION_FUNCTION = 0x200,
	OPTION_DEPTH,
	OPTION_ARGS
};

struct calls_options {
	struct call_list_options list;
	unsigned int args;
};

static const char doc[] =
	"Show the call tree, with arguments, results and instruction counts.\v"
	"A line has the number of the call's first instruction, and how many ran in it and in all "
	"that it called. Unless a function is a well-known one, the last arguments "
	"shown may mean nothing. With --module, calls into and out of that code are listed.\n\n"
	"Exits 0, or 2 on trouble.";

static const struct argp_option calls_options[] = {
	{ "function", OPTION_FUNCTION, "LOC", 0, "Only calls of this function, and theirs", 0 },
	{ "depth", OPTION_DEPTH, "N", 0, "List at most N levels", 0 },
	{ "args", OPTION_ARGS, "N", 0,
	  "Show N arguments, from 0 to 8 (default: a known function's own, or 4)", 0 },
	{},
};

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
	struct calls_options *options = state->input;

	if (key == OPTION_FUNCTION)
		options->list.walk.function_text = argument;
	else if (key == OPTION_DEPTH)
		options->list.depth = value_count("--depth", argument, 1, INT64_MAX);
	else if (key == OPTION_ARGS)
		options->args = value_count("--args", argument, 0, FRAME_MAX_ARGS);
	else
		return ARGP_ERR_UNKNOWN;
	return 0;
}

static int cmd_calls(int argc, char **argv)
{
	static const struct argp argp = { .options = calls_options, .parser = parse_option };
	static const struct read_syntax syntax = { doc, SELECT_ALL, .own = &argp };
	struct calls_options options = { .list.depth = UINT64_MAX, .args = USUAL_ARGS };
	const struct read_options *common = read_syntax_parse(argc, argv, &syntax, &options);

	options.list.walk.selection = common->selection;
	return output_end(print_call_tree(read_trace(), &options.list, common->json, options.args) ?
				  EXIT_TROUBLE :
				  0);
}

DEFINE_VERB(calls, EXIT_TROUBLE, "show the call tree");
