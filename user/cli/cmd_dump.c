// SPDX-License-Identifier: MIT
#include <stdlib.h>

#include "cli/read_options.h"
#include "cli/values.h"
#include "cli/verbs.h"
#include "common/alloc.h"
#include "read/dump.h"
#include "read/output.h"

enum {
	OPTION_FROM = 0x200,
	OPTION_COUNT,
	OPTION_TID,
	OPTION_MODULE,
	OPTION_STATE
};

static const char doc[] =
	"List a trace, with symbols, disassembly and effects.\v"
	"After an instruction come the registers that it changed, and its memory accesses: "
	"R8[ADDRESS]=VALUE is a read of 8 bytes, and W is a write. In a file of system calls "
	"alone, --from and --count are about those.\n\n"
	"Exits 0, or 2 if FILE cannot be read as far as was asked. A truncated trace gives a "
	"warning. Colours show on a terminal, unless NO_COLOR is set.";

static const struct argp_option dump_options[] = {
	{ "from", OPTION_FROM, "N", 0, "Start at instruction N; the first is 0", 0 },
	{ "count", OPTION_COUNT, "N", 0, "List at most N instructions", 0 },
	{ "tid", OPTION_TID, "N", 0, "Only this thread; may repeat", 0 },
	{ "module", OPTION_MODULE, "MODULE", 0,
	  "Only code in this file, or in [anon] or [vdso]; may repeat", 0 },
	{ "state", OPTION_STATE, NULL, 0, "Also give all registers before each instruction", 0 },
	{},
};

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
	struct dump_options *options = state->input;

	switch (key) {
	case OPTION_FROM:
		options->from = value_count("--from", argument, 0, INT64_MAX);
		return 0;
	case OPTION_COUNT:
		options->count = value_count("--count", argument, 0, INT64_MAX);
		return 0;
	case OPTION_TID:
		options->tids[options->tid_count++] = value_count("--tid", argument, 0, INT64_MAX);
		return 0;
	case OPTION_MODULE:
		options->modules[options->module_count++] = argument;
		return 0;
	case OPTION_STATE:
		options->state = true;
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static int cmd_dump(int argc, char **argv)
{
	static const struct argp argp = { .options = dump_options, .parser = parse_option };
	struct dump_options options = { .count = UINT64_MAX,
					.tids = xcalloc(argc, sizeof(*options.tids)),
					.modules = xcalloc(argc, sizeof(*options.modules)) };
	struct read_options common = read_options_parse(argc, argv, doc, &argp, &options);
	int result;

	options.json = common.json;
	result = dump_show(common.path, &options);
	free(options.tids);
	free(options.modules);
	return output_end(result ? EXIT_TROUBLE : 0);
}

DEFINE_VERB(dump, EXIT_TROUBLE, "list a trace with symbols, disassembly and effects");
