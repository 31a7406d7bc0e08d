// SPDX-License-Identifier: MIT
#include "cli/query_options.h"

#include "cli/option_values.h"
#include "cli/read_options.h"
#include "cli/verbs.h"
#include "print/commands.h"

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
	struct query_options *own = state->input;

	switch (key) {
	case OPTION_AFTER:
		own->after = true;
		return 0;
	case OPTION_ADDRESSES:
		own->follows_addresses = true;
		return 0;
	case OPTION_LIMIT:
		own->limit = value_count("--limit", argument, 0, MAX_LIMIT);
		own->has_limit = true;
		return 0;
	case OPTION_ALL:
		own->lists_all = true;
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

int query_command(int argc, char **argv, const char *doc, int (*find)(struct findings *findings))
{
	static const struct argp argp = { .options = options, .parser = parse_option };
	const struct read_syntax syntax = { .doc = doc,
					    .selects = SELECT_ALL,
					    .own = &argp,
					    .argument_count = 2,
					    .usage = "FILE N REG|LOC[/BYTES]",
					    .example = "trace.bin 1200 x0" };
	struct query_options own = { .limit = DEFAULT_LIMIT };
	const struct read_options *common = read_syntax_parse(argc, argv, &syntax, &own);
	struct query query;
	struct findings findings = { .query = &query };
	int result;

	own.n = read_instruction_number("N", common->arguments[0]);
	read_prepare_for(own.n);
	own.value = common->arguments[1];
	own.is_brief = !common->json;
	own.selection = common->selection;
	if (query_begin(&query, read_trace(), &own))
		return output_end(EXIT_TROUBLE);
	result = find(&findings);
	if (!result)
		print_findings(&findings, common->json);
	findings_free(&findings);
	query_end(&query);
	return output_end(result ? EXIT_TROUBLE : 0);
}
