// SPDX-License-Identifier: MIT
#include "cli/question_options.h"

#include "cli/read_options.h"
#include "cli/values.h"
#include "cli/verbs.h"
#include "read/output.h"

#define MAX_LIMIT 200000

enum {
	OPTION_AFTER = 0x200,
	OPTION_ADDRESSES,
	OPTION_LIMIT,
	OPTION_ALL
};

static const struct argp_option options[] = {
	{ "after", OPTION_AFTER, NULL, 0, "Take the value after instruction N, not before it", 0 },
	{ "addresses", OPTION_ADDRESSES, NULL, 0,
	  "Also follow pointers and indexes into what they load or store, as in a table look-up",
	  0 },
	{ "limit", OPTION_LIMIT, "N", 0,
	  "List the nearest N steps; the default is up to 40. More than that also lists more "
	  "findings",
	  0 },
	{ "all", OPTION_ALL, NULL, 0, "List every finding, and sum none up", 0 },
	{},
};

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
	struct question *question = state->input;

	switch (key) {
	case OPTION_AFTER:
		question->after = true;
		return 0;
	case OPTION_ADDRESSES:
		question->follows_addresses = true;
		return 0;
	case OPTION_LIMIT:
		question->limit = value_count("--limit", argument, 0, MAX_LIMIT);
		question->fits_screen = false;
		return 0;
	case OPTION_ALL:
		question->lists_all = true;
		question->fits_screen = false;
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

int question_ask(int argc, char **argv, const char *doc,
		 int (*answer)(const struct question *question))
{
	static const struct argp argp = { .options = options, .parser = parse_option };
	const struct read_syntax syntax = { .doc = doc,
					    .selects = SELECT_ALL,
					    .own = &argp,
					    .argument_count = 2,
					    .usage = "FILE N REG|LOC[/BYTES]",
					    .example = "trace.bin 1200 x0" };
	struct question question = { .limit = DEFAULT_LIMIT, .fits_screen = true };
	struct read_options common = read_syntax_parse(argc, argv, &syntax, &question);

	question.path = common.path;
	question.n = read_instruction_number("N", common.arguments[0], common.path);
	question.value = common.arguments[1];
	question.json = common.json;
	question.fits_screen &= !common.json;
	question.selection = common.selection;
	return output_end(answer(&question) ? EXIT_TROUBLE : 0);
}
