/* SPDX-License-Identifier: MIT */
/* What every command that reads a trace takes: the file, and --json. */
#ifndef TIPTOE_READ_OPTIONS_H
#define TIPTOE_READ_OPTIONS_H

#include <argp.h>
#include <stdbool.h>

struct read_options {
	const char *path;
	bool json;
};

/*
 * Parses the command line, or exits, and gets the output ready. @doc is the command's help.
 * @own, which may be NULL, has its further options, and is given @own_input.
 */
struct read_options read_options_parse(int argc, char **argv, const char *doc,
				       const struct argp *own, void *own_input);

#endif
