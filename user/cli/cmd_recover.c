// SPDX-License-Identifier: MIT
#include <string.h>

#include "cli/read_options.h"
#include "cli/verbs.h"
#include "print/output.h"
#include "recover/recover.h"

static const char doc[] =
	"Make a whole trace of an interrupted one, with a .meta that matches it.\v"
	"FILE is never changed. The traces of its child processes go beside OUT, as OUT's own. If "
	"FILE is a directory, so is OUT. A trace that is whole already is copied.\n\n"
	"Exits 0, or 2 if a trace could not be read or written.";

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
	const char **output = state->input;

	if (key == 'o') {
		*output = argument;
		return 0;
	}
	if (key != ARGP_KEY_SUCCESS)
		return ARGP_ERR_UNKNOWN;
	if (*output && strcmp(*output, "-") != 0)
		return 0;
	report_error("no output file is named");
	return report_hint("give -o OUT; a trace and its .meta cannot go to standard output");
}

static int cmd_recover(int argc, char **argv)
{
	static const struct argp_option own_options[] = {
		{ "output", 'o', "OUT", 0, "The trace or the directory to write", 0 },
		{},
	};
	static const struct argp argp = { .options = own_options, .parser = parse_option };
	static const struct read_syntax syntax = { .doc = doc,
						   .own = &argp,
						   .example = "trace.bin -o whole.bin" };
	const char *output = NULL;
	const struct read_options *common = read_syntax_parse(argc, argv, &syntax, &output);

	return output_end(recover(common->path, output, common->json) ? EXIT_TROUBLE : 0);
}

DEFINE_VERB(recover, EXIT_TROUBLE, "make a whole trace of an interrupted one");
