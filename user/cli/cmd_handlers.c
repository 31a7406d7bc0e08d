// SPDX-License-Identifier: MIT
#include "cli/option_values.h"
#include "cli/read_options.h"
#include "cli/verbs.h"
#include "print/commands.h"

enum {
	OPTION_DISPATCHER = 0x200,
	OPTION_LIST
};

static const char doc[] =
	"Find a virtual machine's dispatcher, and list its handlers in the order that they ran.\v"
	"A dispatcher is an indirect branch with four or more targets, or several that share them. "
	"The likeliest has the most dispatches times handlers. A line has the address of the "
	"bytecode, its opcode and its handler.\n\n"
	"Exits 0, 1 if there is no dispatcher, or 2 on trouble.";

static const struct argp_option options[] = {
	{ "dispatcher", OPTION_DISPATCHER, "N", 0, "Take the Nth likeliest (default 1)", 0 },
	{ "list", OPTION_LIST, NULL, 0, "Only list the dispatchers, all of them", 0 },
	{},
};

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
	struct handlers_options *own = state->input;

	if (key != OPTION_DISPATCHER && key != OPTION_LIST)
		return ARGP_ERR_UNKNOWN;
	own->number = argument ? value_count("--dispatcher", argument, 1, INT32_MAX) : 0;
	return 0;
}

static int cmd_handlers(int argc, char **argv)
{
	static const struct argp argp = { .options = options, .parser = parse_option };
	static const struct read_syntax syntax = { doc, SELECT_ALL, .own = &argp };
	struct handlers_options own = { .number = 1 };
	const struct read_options *common = read_syntax_parse(argc, argv, &syntax, &own);
	int64_t found;

	own.selection = common->selection;
	own.json = common->json;
	found = print_handlers(read_trace(), &own);
	if (!found && !common->json)
		report_note("no indirect branch had four targets");
	return output_end(found < 0 ? EXIT_TROUBLE : found ? 0 : EXIT_NO);
}

DEFINE_VERB(handlers, EXIT_TROUBLE, "list the handlers that a virtual machine ran");
