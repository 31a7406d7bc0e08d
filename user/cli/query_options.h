/* SPDX-License-Identifier: MIT */
/* The command line of origin and taint. */
#ifndef TIPTOE_QUERY_OPTIONS_H
#define TIPTOE_QUERY_OPTIONS_H

#include "analysis/taint/findings.h"

/* For the end of their help. */
#define QUERY_DOC                                                                                 \
	"The value is what REG or the memory at LOC holds before instruction N, which may be "    \
	"end. x3:4 is a register's first 4 bytes, and x3/16 is the memory that it points to. "    \
	"Without /BYTES, memory has a symbol's size or a pointer's. --tid, --module, --from "     \
	"and --count choose the steps to list; the value is followed through the others too.\n\n" \
	"Exits 0, or 2 on trouble."

/* Parses the command line, prints what @find finds, and returns the exit status. */
int query_command(int argc, char **argv, const char *doc, enum taint_direction direction);

#endif
