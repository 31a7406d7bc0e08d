// SPDX-License-Identifier: MIT
#include "cli/option_values.h"
#include "cli/read_options.h"
#include "cli/verbs.h"
#include "print/commands.h"

static const char doc[] =
	"Show where two runs first differ in data, and where their control flow first diverges.\v"
	"Load addresses, tags and pointer signatures do not count. Nor do random bytes, clocks "
	"and ids, until a branch depends on them; nor a detour that addresses alone cause, such "
	"as memcpy's for another alignment.\n\n"
	"Threads are paired in the order of their creation. One --tid names a thread of A, and a "
	"second names its counterpart in B. --from and --count apply to both traces.\n\n"
	"Exits 0 if the runs agree, 1 if they differ, and 2 on trouble.";

static const struct argp_option own_options[] = {
	{ "strict", OPTION_FLAG, NULL, 0, "Count random bytes, clocks, ids and detours too", 0 },
	{},
};

static int cmd_diff(int argc, char **argv)
{
	static const struct argp argp = { .options = own_options, .parser = option_parse_flag };
	static const struct read_syntax syntax = { .doc = doc,
						   .selects = SELECT_ALL,
						   .own = &argp,
						   .argument_count = 1,
						   .usage = "A B",
						   .example = "good.bin bad.bin" };
	struct diff_options options = {};
	const struct read_options *common = read_syntax_parse(argc, argv, &syntax, &options.strict);
	struct diff_result result = {};
	int status = EXIT_TROUBLE;

	options.traces[0] = read_trace();
	options.traces[1] = trace_open(common->arguments[0], &common->trace);
	options.selection = common->selection;
	if (options.traces[1] && !diff_traces(&options, &result)) {
		print_differences(&result, common->json);
		status = diff_is_same(&result) ? 0 : EXIT_NO;
	}
	diff_free(&result);
	trace_close(options.traces[1]);
	return output_end(status);
}

DEFINE_VERB(diff, EXIT_TROUBLE, "show where two runs diverge, in data and in control flow");
