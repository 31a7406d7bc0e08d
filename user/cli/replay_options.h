/* SPDX-License-Identifier: MIT */
/* What gdbserver and replay share: the trace, where it starts, and what they show of it. */
#ifndef TIPTOE_REPLAY_OPTIONS_H
#define TIPTOE_REPLAY_OPTIONS_H

#include "cli/read_options.h"
#include "gdb/debuggee.h"

#define REPLAY_OPTIONS                                                                   \
	{ "from", OPTION_START, "N", 0, "Start at instruction N, which may be end", 0 }, \
	{                                                                                \
		"stale", OPTION_STALE, NULL, 0,                                          \
			"Show memory as last seen, though it may have changed", 0        \
	}

enum {
	OPTION_START = 0x200,
	OPTION_STALE,
	OPTION_OWN, /* the command's one further option, which takes a value */
};

struct replay_options {
	const char *from, *own;
	bool shows_stale;
};

error_t replay_parse_option(int key, char *argument, struct argp_state *state);

/* Otherwise it exits. */
struct debuggee *replay_open(const struct read_options *common,
			     const struct replay_options *options);

#endif
