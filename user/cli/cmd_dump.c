// SPDX-License-Identifier: MIT
#include "cli/option_values.h"
#include "cli/read_options.h"
#include "cli/verbs.h"
#include "print/commands.h"

static const char doc[] =
	"List a trace, with symbols, disassembly and effects.\v"
	"After an instruction come the registers that it changed, and its memory accesses: "
	"R8[ADDRESS]=VALUE is a read of 8 bytes, and W is a write. In a file of system calls "
	"alone, --from and --count are about those.\n\n"
	"Exits 0, or 2 if FILE cannot be read as far as was asked. A truncated trace gives a "
	"warning. Colours show on a terminal, unless NO_COLOR is set.";

static const struct argp_option dump_options[] = {
	{ "state", OPTION_FLAG, NULL, 0, "Also give all registers before each instruction", 0 },
	{},
};

static int cmd_dump(int argc, char **argv)
{
	static const struct argp argp = { .options = dump_options, .parser = option_parse_flag };
	static const struct read_syntax syntax = { .doc = doc,
						   .selects = SELECT_ALL,
						   .own = &argp };
	struct dump_options options = {};
	const struct read_options *common = read_syntax_parse(argc, argv, &syntax, &options.state);

	options.json = common->json;
	options.selection = common->selection;
	return output_end(print_dump(read_trace(), &options) ? EXIT_TROUBLE : 0);
}

DEFINE_VERB(dump, EXIT_TROUBLE, "list a trace with symbols, disassembly and effects");
