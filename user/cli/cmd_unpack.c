// SPDX-License-Identifier: MIT
#include <string.h>

#include "cli/option_values.h"
#include "cli/read_options.h"
#include "cli/verbs.h"
#include "print/commands.h"

#define OPTION_ENTRY 0x200

struct unpack_options {
	const char *output;
	size_t entry;
};

static const char doc[] =
	"Find where written memory began to run, and save it as an ELF file.\v"
	"A line is the first instruction of a layer in a mapping. The likeliest original entry "
	"point comes last.\n\n"
	"Exits 0, 1 if no written memory ran, or 2 on trouble.";

static const struct argp_option options[] = {
	{ "output", 'o', "OUT", 0, "Save the program as it was at the last entry, as ELF", 0 },
	{ "entry", OPTION_ENTRY, "N", 0, "Save it as it was at that entry instead", 0 },
	{},
};

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
	struct unpack_options *own = state->input;

	if (key == 'o' && !strcmp(argument, "-"))
		argp_error(state, "-o needs the name of a file");
	else if (key == 'o')
		own->output = argument;
	else if (key == OPTION_ENTRY)
		own->entry = value_count("--entry", argument, 1, INT32_MAX);
	else if (key == ARGP_KEY_END && own->entry && !own->output)
		argp_error(state, "--entry chooses what to save: add -o OUT");
	else
		return ARGP_ERR_UNKNOWN;
	return 0;
}

static int cmd_unpack(int argc, char **argv)
{
	static const struct argp argp = { .options = options, .parser = parse_option };
	static const struct read_syntax syntax = { doc, .own = &argp };
	struct unpack_options own = {};
	const struct read_options *common = read_syntax_parse(argc, argv, &syntax, &own);
	const int64_t found = print_unpacking(read_trace(), own.output, own.entry, common->json);

	if (!found)
		report_note("no memory ran that had been written");
	return output_end(found < 0 ? EXIT_TROUBLE : found ? 0 : EXIT_NO);
}

DEFINE_VERB(unpack, EXIT_TROUBLE, "find unpacked code, and save it as an ELF file");
