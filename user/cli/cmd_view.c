// SPDX-License-Identifier: MIT
#include <unistd.h>

#include "cli/read_options.h"
#include "cli/verbs.h"
#include "view/viewer.h"

#define OPTION_AMONG 0x200

static const char doc[] =
	"Explore a trace in the terminal, in both directions.\v"
	"It begins at N, which may also be a LOC. ? lists the keys, and q quits. Bookmarks, comments "
	"and names are kept in FILE.notes.\n\n"
	"Exits 0, or 2 if FILE cannot be read or there is no terminal.";

static const struct argp_option view_options[] = {
	{ "among", OPTION_AMONG, "PATH", OPTION_HIDDEN, "The recording that FILE is a part of", 0 },
	{},
};

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
	if (key != OPTION_AMONG)
		return ARGP_ERR_UNKNOWN;
	((struct viewer *)state->input)->family = argument;
	return 0;
}

/* Other commands get it among their options. */
static const char *as_operand(const char *path)
{
	return *path == '-' ? xasprintf("./%s", path) : path;
}

static int cmd_view(int argc, char **argv)
{
	static const struct argp argp = { .options = view_options, .parser = parse_option };
	static const struct read_syntax syntax = { .doc = doc,
						   .lacks_json = true,
						   .own = &argp,
						   .argument_count = 1,
						   .may_lack_arguments = true,
						   .usage = "FILE|DIR [N]" };
	static struct viewer viewer;
	const struct read_options *common = read_syntax_parse(argc, argv, &syntax, &viewer);

	viewer.path = as_operand(common->path);
	viewer.family = viewer.family ?: viewer.path;
	viewer.passed_on = common->passed_on;
	/* The thread that indexes may still be at work. */
	_exit(viewer_run(&viewer, &common->trace, common->arguments[0]) ? EXIT_TROUBLE : 0);
}

DEFINE_VERB(view, EXIT_TROUBLE, "explore a trace in the terminal");
