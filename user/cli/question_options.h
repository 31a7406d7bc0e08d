/* SPDX-License-Identifier: MIT */
/* The command line of origin and taint. */
#ifndef TIPTOE_QUESTION_OPTIONS_H
#define TIPTOE_QUESTION_OPTIONS_H

#include "data/question.h"

/* For the end of their help. */
#define QUESTION_DOC                                                                              \
	"The value is what REG or the memory at LOC holds before instruction N. /BYTES gives "    \
	"its size, which is otherwise the register's, or a pointer's. --tid, --module, --from "   \
	"and --count choose the steps to list; the value is followed through the others too.\n\n" \
	"Exits 0, or 2 on trouble."

/* Parses the command line, and returns the exit status of @answer. */
int question_ask(int argc, char **argv, const char *doc,
		 int (*answer)(const struct question *question));

#endif
