// SPDX-License-Identifier: MIT
#include "cli/read_options.h"
#include "cli/verbs.h"
#include "diff/diff.h"
#include "read/output.h"

enum {
	OPTION_STRICT = 0x200
};

static const char doc[] =
	"Show where two runs first differ in data, and where their control flow first parts.\v"
	"Load addresses, tags and pointer signatures do not count. Nor do random bytes, clocks "
	"and ids, until a branch depends on them; nor a detour that addresses alone cause, such "
	"as memcpy's for another alignment.\n\n"
	"Threads are paired in the order of their creation. One --tid names a thread of A, and a "
	"second names its counterpart in B. --from and --count apply to both traces.\n\n"
	"Exits 0 if the runs agree, 1 if they differ, and 2 on trouble.";

static const struct argp_option own_options[] = {
	{ "strict", OPTION_STRICT, NULL, 0, "Count random bytes, clocks, ids and detours too", 0 },
	{},
};

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
	(void)argument;
	if (key != OPTION_STRICT)
		return ARGP_ERR_UNKNOWN;
	((struct diff_options *)state->input)->strict = true;
	return 0;
}

static int cmd_diff(int argc, char **argv)
{
	static const struct argp argp = { .options = own_options, .parser = parse_option };
	static const struct read_syntax syntax = { .doc = doc,
						   .selects = SELECT_ALL,
						   .own = &argp,
						   .argument_count = 1,
						   .usage = "A B",
						   .example = "good.bin bad.bin" };
	struct diff_options options = {};
	struct read_options common = read_syntax_parse(argc, argv, &syntax, &options);
	int result;

	options.paths[0] = common.path;
	options.paths[1] = common.arguments[0];
	options.selection = common.selection;
	options.json = common.json;
	result = diff_traces(&options);
	return output_end(result < 0 ? EXIT_TROUBLE : result ? EXIT_NO : 0);
}

DEFINE_VERB(diff, EXIT_TROUBLE, "show where two runs part, in data and in control flow");
