// SPDX-License-Identifier: MIT
#include <stdlib.h>

#include "cli/read_options.h"
#include "cli/verbs.h"
#include "print/commands.h"
#include "util/alloc.h"

enum {
	OPTION_MEM = 0x200,
	OPTION_STACK,
	OPTION_HEAP
};

static const char doc[] =
	"Show the registers, memory and call stack before instruction N.\v"
	"N may be end or end-10. With --tid or --module, the instruction is the first such one "
	"from N on. LOC is 0xADDRESS, a symbol, MODULE:symbol, MODULE+0xOFFSET, a disassembler's "
	"name such as sub_38F0, or a register such as sp or x0+0x10. A byte that the trace does "
	"not show is ??.\n\n"
	"Exits 0, or 2 if FILE cannot be read as far as N.";

static const struct argp_option at_options[] = {
	{ "mem", OPTION_MEM, "LOC[/BYTES]", 0,
	  "Also this memory, by default the symbol's size or 64 bytes; may repeat", 0 },
	{ "stack", OPTION_STACK, NULL, 0, "Also the call stack", 0 },
	{ "heap", OPTION_HEAP, "LOC", 0,
	  "Also who allocated and who freed the block that holds LOC", 0 },
	{ "output", 'o', "RAW", 0, "Save those bytes in this file, or - for standard output", 0 },
	{},
};

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
	struct at_options *options = state->input;

	if (key == OPTION_MEM) {
		options->memory[options->memory_count++] = argument;
	} else if (key == OPTION_STACK) {
		options->stack = true;
	} else if (key == OPTION_HEAP) {
		options->heap = argument;
	} else if (key == 'o') {
		options->raw_path = argument;
	} else if (key == ARGP_KEY_END && options->raw_path && !options->memory_count) {
		report_error("-o saves memory, but none is named");
		return report_hint("add --mem LOC/BYTES");
	} else {
		return ARGP_ERR_UNKNOWN;
	}
	return 0;
}

static int cmd_at(int argc, char **argv)
{
	static const struct argp argp = { .options = at_options, .parser = parse_option };
	static const struct read_syntax syntax = { .doc = doc,
						   .selects = SELECT_THREADS | SELECT_MODULES,
						   .own = &argp,
						   .argument_count = 1,
						   .usage = "FILE N",
						   .example = "trace.bin 1200 --mem sp/64" };
	struct at_options options = { .memory = xcalloc(argc, sizeof(*options.memory)) };
	const struct read_options *common = read_syntax_parse(argc, argv, &syntax, &options);
	int result;

	options.json = common->json;
	options.selection = common->selection;
	options.selection.from = read_instruction_number("N", common->arguments[0]);
	read_prepare_for(options.selection.from);
	result = print_at(read_trace(), &options);
	free(options.memory);
	return output_end(result ? EXIT_TROUBLE : 0);
}

DEFINE_VERB(at, EXIT_TROUBLE, "show the registers, memory and stack before an instruction");
