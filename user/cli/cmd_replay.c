// SPDX-License-Identifier: MIT
#include "cli/replay_options.h"
#include "cli/verbs.h"
#include "gdb/launcher.h"
#include "print/output.h"

static const char doc[] =
	"Debug a trace in gdb, forwards and backwards.\v"
	"reverse-continue, reverse-step and their kin work, and so do when, goto, last-write, "
	"origin and taint. What follows -- goes to gdb.\n\n"
	"Exits as gdb does, or 2 if FILE cannot be read or gdb cannot be run.";

static const struct argp_option own_options[] = {
	{ "gdb", OPTION_OWN, "PROGRAM", 0,
	  "The gdb to run; the default is gdb-multiarch, or else gdb", 0 },
	REPLAY_OPTIONS,
	{},
};

static int cmd_replay(int argc, char **argv)
{
	static const struct argp argp = { .options = own_options, .parser = replay_parse_option };
	static const struct read_syntax syntax = {
		.doc = doc, .own = &argp, .usage = "FILE [-- GDB-ARG...]", .lacks_json = true
	};
	struct replay_options options = {};
	struct debuggee *debuggee;
	int count = 1, status;

	while (count < argc && strcmp(argv[count], "--") != 0)
		count++;
	debuggee = replay_open(read_syntax_parse(count, argv, &syntax, &options), &options);
	status = launcher_run(debuggee, options.own, argv + count + (count < argc));
	debuggee_close(debuggee);
	return output_end(status < 0 ? EXIT_TROUBLE : status);
}

DEFINE_VERB(replay, EXIT_TROUBLE, "debug a trace in gdb, forwards and backwards");
