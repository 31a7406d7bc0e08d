// SPDX-License-Identifier: MIT
#include "analysis/strings/text_memory.h"
#include "cli/option_values.h"
#include "cli/read_options.h"
#include "cli/verbs.h"
#include "print/commands.h"

enum {
	OPTION_MIN = 0x200,
	OPTION_MADE,
	OPTION_ALL
};

static const char doc[] =
	"List the strings that a run read, wrote or built, in UTF-8 and UTF-16.\v"
	"Each text is listed once, at the instruction that first completed it. It was 'read' from "
	"memory that nothing had written, such as a file's; 'input' from the kernel; or 'made' by "
	"the program.\n\n"
	"Exits 0, or 2 on trouble.";

static const struct argp_option options[] = {
	{ "min", OPTION_MIN, "N", 0, "The fewest characters, from 4 (default 6)", 0 },
	{ "made", OPTION_MADE, NULL, 0, "Only those that were made at run time", 0 },
	{ "all", OPTION_ALL, NULL, 0, "Each place and time of a text, not only the first", 0 },
	{},
};

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
	struct string_options *own = state->input;

	if (key == OPTION_MIN)
		own->min = value_count("--min", argument, MIN_STRING, 4096);
	else if (key == OPTION_MADE)
		own->only_made = true;
	else if (key == OPTION_ALL)
		own->lists_all = true;
	else
		return ARGP_ERR_UNKNOWN;
	return 0;
}

static int64_t list(const struct trace *trace, const struct read_options *common, void *context)
{
	struct string_options *own = context;

	own->walk.selection = common->selection;
	return print_strings(trace, *own, common->json);
}

static int cmd_strings(int argc, char **argv)
{
	static const struct argp argp = { .options = options, .parser = parse_option };
	static const struct read_syntax syntax = { doc, SELECT_ALL | SELECT_TRACES, .own = &argp };
	struct string_options own = { .min = USUAL_MIN_STRING };

	read_syntax_parse(argc, argv, &syntax, &own);
	return output_end(read_each_trace(list, &own) < 0 ? EXIT_TROUBLE : 0);
}

DEFINE_VERB(strings, EXIT_TROUBLE, "list the strings that a run read, wrote or built");
