// SPDX-License-Identifier: MIT
#include "cli/read_options.h"
#include "cli/verbs.h"
#include "print/commands.h"

static const char doc[] =
	"Check that a trace is whole and consistent.\v"
	"Beside the structure, it checks these rules, wherever no event explains a difference:\n"
	"  1 flow     each pc follows from the instruction before it\n"
	"  2 memory   each read agrees with the last recorded write\n"
	"  3 anchors  each anchor agrees with the replayed registers\n"
	"  4 count    the file holds as many instructions as the module counted\n\n"
	"Exits 0 if all is well, 1 for a broken rule, damage or truncation, and 2 if FILE cannot "
	"be read as a trace.";

static int cmd_verify(int argc, char **argv)
{
	static const struct read_syntax syntax = { .doc = doc };
	const struct read_options *common = read_syntax_parse(argc, argv, &syntax, NULL);
	struct verdict verdict;
	int status;

	if (verify(read_trace(), &verdict))
		return EXIT_TROUBLE;
	print_verdict(&verdict, common->json);
	status = verdict_is_good(&verdict) ? 0 : EXIT_NO;
	verdict_free(&verdict);
	return output_end(status);
}

DEFINE_VERB(verify, EXIT_TROUBLE, "check that a trace is whole and consistent");
