/* SPDX-License-Identifier: MIT */
/* The commands. Each takes its own name in argv[0] and returns the exit status. */
#ifndef TIPTOE_VERBS_H
#define TIPTOE_VERBS_H

#include "util/exit_status.h"

struct verb {
	const char *name;
	int (*run)(int argc, char **argv);
	int trouble_status;
	const char *summary;
};

/* Makes cmd_@word() a command. The linker gathers them, so there is no list to keep. */
#define DEFINE_VERB(word, trouble_status, summary)                                             \
	static const struct verb verb_##word = { #word, cmd_##word, trouble_status, summary }; \
	static const struct verb *listed_##word __attribute__((used, section("verbs"))) =      \
		&verb_##word

#endif
