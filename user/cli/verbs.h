/* SPDX-License-Identifier: MIT */
/* The commands. Each takes its own name in argv[0] and returns the exit status. */
#ifndef TIPTOE_VERBS_H
#define TIPTOE_VERBS_H

/* Exit statuses of the commands that read traces. */
#define EXIT_NO 1
#define EXIT_TROUBLE 2

/* Exit statuses of the commands that run a program, beside the program's own. */
#define EXIT_GUEST_KERNEL 123
#define EXIT_TIMED_OUT 124
#define EXIT_OUR_FAILURE 125
#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127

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
