// SPDX-License-Identifier: MIT
#include <argp.h>
#include <stdio.h>
#include <strings.h>

#include "cli/option_values.h"
#include "cli/verbs.h"
#include "selftest/fixtures.h"
#include "selftest/selftest.h"
#include "util/report.h"

#define DEFAULT_TIMEOUT_MS 60000

enum key {
	KEY_ENGINE = 0x100,
	KEY_TIMEOUT,
	KEY_KNOWN_PROGRAM,
};

static const struct argp_option known_options[] = {
	{ "engine", KEY_ENGINE, "NAME", 0, "Test only step, fast or syscalls (BPF); may repeat",
	  0 },
	{ "timeout", KEY_TIMEOUT, "TIME", 0,
	  "Give up on a recording that takes this long (default: 1m)", 0 },
	{ FIXTURE_OPTION, KEY_KNOWN_PROGRAM, "NAME", OPTION_HIDDEN, NULL, 0 },
	{},
};

struct arguments {
	struct selftest_options options;
	const char *fixture_program;
};

static unsigned int parse_engine(struct argp_state *state, const char *name)
{
	for (int engine = 0; engine < SELFTEST_ENGINES; engine++)
		if (!strcasecmp(name, selftest_engine_names[engine]))
			return 1U << engine;
	argp_error(state, "--engine takes step, fast or syscalls, not '%s'", name);
	return 0;
}

static error_t parse_option(int key, char *value, struct argp_state *state)
{
	struct arguments *arguments = state->input;

	switch (key) {
	case KEY_ENGINE:
		arguments->options.engines |= parse_engine(state, value);
		return 0;
	case KEY_TIMEOUT:
		arguments->options.timeout_ms = value_time_ms("--timeout", value);
		return 0;
	case KEY_KNOWN_PROGRAM:
		arguments->fixture_program = value;
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static int cmd_selftest(int argc, char **argv)
{
	static const struct argp argp = {
		.options = known_options,
		.parser = parse_option,
		.doc = "Records known programs on each engine of this machine, checks their traces and the kernel's log, and prints KTAP. It needs root."
		       "\vExits 0 if all is well and 1 if not. 'tiptoe vm --kernel BUILD_DIR -- tiptoe selftest' tests another kernel.",
	};
	struct arguments arguments = { .options.timeout_ms = DEFAULT_TIMEOUT_MS };
	bool passed;

	argp_parse(&argp, argc, argv, 0, NULL, &arguments);
	if (arguments.fixture_program)
		return fixture_program(arguments.fixture_program);
	passed = selftest_run(&arguments.options);
	if (fflush(stdout) || ferror(stdout))
		passed = !report_error("cannot write the results");
	return passed ? 0 : EXIT_NO;
}

DEFINE_VERB(selftest, EXIT_NO, "check that recording works on this kernel");
