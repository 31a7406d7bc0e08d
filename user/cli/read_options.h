/* SPDX-License-Identifier: MIT */
/* What the commands that read a trace share: the file, --json, names and the selection. */
#ifndef TIPTOE_READ_OPTIONS_H
#define TIPTOE_READ_OPTIONS_H

#include <argp.h>

#include "trace/selection.h"

#define MAX_READ_ARGUMENTS 2

enum {
	SELECT_RANGE = 1 << 0, /* --from and --count */
	SELECT_THREADS = 1 << 1,
	SELECT_MODULES = 1 << 2,
	SELECT_ALL = SELECT_RANGE | SELECT_THREADS | SELECT_MODULES,
	SELECT_TRACES = 1 << 3, /* a directory, or --children; see read_each_trace() */
};

struct read_syntax {
	const char *doc; /* the command's help */
	unsigned int selects; /* which of the selection's options it takes */
	bool lacks_json;
	const struct argp *own; /* its further options, with keys from 0x200 on; or NULL */

	/* For a command that needs arguments after the first trace. */
	unsigned int argument_count;
	bool may_lack_arguments; /* all of them */
	const char *usage; /* all of them, such as "FILE N" */
	const char *example; /* likewise, such as "trace.bin 1200" */
};

struct read_options {
	const char *path;
	const char *arguments[MAX_READ_ARGUMENTS];
	bool json, has_from, has_children, is_directory;
	struct selection selection;
	struct trace_options trace;
	char **passed_on; /* the options that set @trace, for another command; up to a NULL */
};

/*
 * Parses the command line, or exits, and gets the output ready. @own_input goes to the parser of
 * @syntax->own. The result lasts as long as the program.
 */
const struct read_options *read_syntax_parse(int argc, char **argv,
					     const struct read_syntax *syntax, void *own_input);

/* The trace that the command line names, which is opened at the first call. Otherwise it exits. */
const struct trace *read_trace(void);

/* Returns a count, or -1 after reporting trouble. */
typedef int64_t trace_reader(const struct trace *trace, const struct read_options *common,
			     void *context);

/* Takes that trace, or each of several. Returns the sum, or -1 if there was trouble with any. */
int64_t read_each_trace(trace_reader *read, void *context);
int64_t read_many(const struct read_options *common, trace_reader *read, void *context);

/* Builds that trace's index if a command that begins at instruction @n will gain by it. */
void read_prepare_for(uint64_t n);

/* A count, "end" for that trace's last instruction, or "end-N". Otherwise it exits. */
uint64_t read_instruction_number(const char *option, const char *text);

#endif
