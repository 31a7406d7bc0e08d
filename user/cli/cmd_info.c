// SPDX-License-Identifier: MIT
#include <sys/stat.h>

#include "cli/option_values.h"
#include "cli/read_options.h"
#include "cli/verbs.h"
#include "print/commands.h"

#define TOP_AS_TEXT 15
#define TOP_AS_JSON 10000
#define MAX_TOP 100000

enum {
	OPTION_STATS = 0x200,
	OPTION_TOP
};

struct info_choices {
	bool stats;
	size_t top;
};

static const char doc[] =
	"Summarise a trace: its header, totals, threads and modules, the other files of its "
	"recording, and how it ended. If FILE is a directory, list its traces.\v"
	"--from, --count, --tid and --module narrow the statistics. A loop's trips are the times "
	"that its first instruction ran.\n\n"
	"Exits 0, or 2 if FILE cannot be read to its end. A truncated trace gives a warning.";

static const struct argp_option info_options[] = {
	{ "stats", OPTION_STATS, NULL, 0, "Also count mnemonics, hot functions and loops", 0 },
	{ "top", OPTION_TOP, "N", 0, "List N of each (default 15, or 10,000 with --json)", 0 },
	{},
};

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
	struct info_choices *choices = state->input;

	if (key == OPTION_STATS)
		choices->stats = true;
	else if (key == OPTION_TOP)
		choices->top = value_count("--top", argument, 1, MAX_TOP);
	else
		return ARGP_ERR_UNKNOWN;
	return 0;
}

static int show(const struct read_options *common, const struct info_choices *choices)
{
	const struct selection *selection = &common->selection;
	struct info_options options = { .walk.selection = *selection, .json = common->json };
	struct stat file;

	if (!choices->stats && (choices->top || selection->from || selection->count != UINT64_MAX ||
				selection->tid_count || selection->module_count)) {
		report_error("--top, --from, --count, --tid and --module are about the statistics");
		return report_hint("add --stats");
	}
	if (!stat(common->path, &file) && S_ISDIR(file.st_mode)) {
		if (!choices->stats)
			return print_directory(common->path, &common->trace, common->json);
		report_error("--stats takes one trace, and %s is a directory", common->path);
		return report_hint("without --stats, this lists its traces");
	}
	if (choices->stats)
		options.top = choices->top ? choices->top :
			      common->json ? TOP_AS_JSON :
					     TOP_AS_TEXT;
	return print_info(read_trace(), &options);
}

static int cmd_info(int argc, char **argv)
{
	static const struct argp argp = { .options = info_options, .parser = parse_option };
	static const struct read_syntax syntax = { doc, SELECT_ALL, .own = &argp };
	struct info_choices choices = {};
	const struct read_options *common = read_syntax_parse(argc, argv, &syntax, &choices);

	return output_end(show(common, &choices) ? EXIT_TROUBLE : 0);
}

DEFINE_VERB(info, EXIT_TROUBLE, "summarise a trace");
