// SPDX-License-Identifier: MIT
#include "cli/replay_options.h"

#include <inttypes.h>
#include <stdlib.h>

#include "print/progress.h"
#include "util/exit_status.h"

error_t replay_parse_option(int key, char *argument, struct argp_state *state)
{
	struct replay_options *options = state->input;

	if (key == OPTION_START)
		options->from = argument;
	else if (key == OPTION_STALE)
		options->shows_stale = true;
	else if (key == OPTION_OWN)
		options->own = argument;
	else
		return ARGP_ERR_UNKNOWN;
	return 0;
}

struct debuggee *replay_open(const struct read_options *common,
			     const struct replay_options *options)
{
	const uint64_t n = options->from ? read_instruction_number("--from", options->from) : 0;
	struct debuggee *debuggee = debuggee_open(read_trace(), &common->trace);

	if (!debuggee)
		exit(EXIT_TROUBLE);
	if (n >= debuggee->timeline->count) {
		report_error("there is no instruction %" PRIu64 ": %s has %" PRIu64, n,
			     common->path, debuggee->timeline->count);
		report_hint("they are numbered from 0");
		exit(EXIT_TROUBLE);
	}
	debuggee->place = debuggee_place_at(debuggee, n);
	debuggee->shows_stale = options->shows_stale;
	module_files_warn(&debuggee->files);
	progress_clear();
	return debuggee;
}
