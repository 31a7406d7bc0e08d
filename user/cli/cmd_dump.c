// SPDX-License-Identifier: MIT
#include "cli/read_options.h"
#include "cli/verbs.h"
#include "print/commands.h"
#include "print/listing.h"

static const char doc[] =
	"List a trace, with symbols, disassembly and effects.\v"
	"After an instruction come the registers that it changed, and its memory accesses: "
	"R8[ADDRESS]=VALUE is a read of 8 bytes, and W is a write. In a file of system calls "
	"alone, --from and --count are about those.\n\n"
	"Exits 0, or 2 if FILE cannot be read as far as was asked. A truncated trace gives a "
	"warning. Colours show on a terminal, unless NO_COLOR is set.";

enum {
	OPTION_STATE = 0x200,
	OPTION_FOLD
};

static const struct argp_option dump_options[] = {
	{ "state", OPTION_STATE, NULL, 0, "Also give all registers before each instruction", 0 },
	{ "fold", OPTION_FOLD, NULL, 0, "Show each way through a loop once, and count the passes",
	  0 },
	{},
};

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
	struct dump_options *options = state->input;

	(void)argument;
	options->state |= key == OPTION_STATE;
	options->folds |= key == OPTION_FOLD;
	return key == OPTION_STATE || key == OPTION_FOLD ? 0 : ARGP_ERR_UNKNOWN;
}

static int cmd_dump(int argc, char **argv)
{
	static const struct argp argp = { .options = dump_options, .parser = parse_option };
	static const struct read_syntax syntax = { .doc = doc,
						   .selects = SELECT_ALL,
						   .own = &argp };
	struct dump_options options = { .data_size = USUAL_DATA_SIZE };
	const struct read_options *common = read_syntax_parse(argc, argv, &syntax, &options);

	options.json = common->json;
	options.selection = common->selection;
	return output_end(print_dump(read_trace(), &options) ? EXIT_TROUBLE : 0);
}

DEFINE_VERB(dump, EXIT_TROUBLE, "list a trace with symbols, disassembly and effects");
