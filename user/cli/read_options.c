// SPDX-License-Identifier: MIT
#include "cli/read_options.h"

#include <stdlib.h>

#include "cli/verbs.h"
#include "read/output.h"

enum {
	OPTION_JSON = 0x100
};

struct parsing {
	struct read_options options;
	bool has_child;
	void *child_input;
};

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
	struct parsing *parsing = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		if (parsing->has_child)
			state->child_inputs[0] = parsing->child_input;
		return 0;
	case OPTION_JSON:
		parsing->options.json = true;
		return 0;
	case ARGP_KEY_ARG:
		if (parsing->options.path) {
			report_error("one trace at a time: '%s' is a second", argument);
			report_hint("put a name that has spaces in quotes");
			return EINVAL;
		}
		parsing->options.path = argument;
		return 0;
	case ARGP_KEY_NO_ARGS:
		report_error("no trace is named");
		report_hint("for example: %s trace.bin", state->name);
		return EINVAL;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

struct read_options read_options_parse(int argc, char **argv, const char *doc,
				       const struct argp *own, void *own_input)
{
	static const struct argp_option options[] = {
		{ "json", OPTION_JSON, NULL, 0, "Print JSON, one object a line", 0 },
		{},
	};
	const struct argp_child children[] = { { .argp = own }, {} };
	const struct argp argp = { .options = options,
				   .parser = parse_option,
				   .args_doc = "FILE",
				   .doc = doc,
				   .children = children };
	struct parsing parsing = { .has_child = own, .child_input = own_input };

	if (argp_parse(&argp, argc, argv, 0, NULL, &parsing))
		exit(EXIT_TROUBLE);
	output_begin();
	return parsing.options;
}
