/* SPDX-License-Identifier: MIT */
/* A source for `taint` that is named: a system call, a file, a descriptor, an argument or a variable. */
#ifndef TIPTOE_NAMED_SOURCE_H
#define TIPTOE_NAMED_SOURCE_H

#include "analysis/taint/steps.h"

struct named_source {
	enum {
		SOURCE_NONE,
		SOURCE_SYSCALL, /* all of that name, or the one at that instruction */
		SOURCE_FILE,
		SOURCE_FD,
		SOURCE_ARG,
		SOURCE_ENV,
	} kind;
	const char *text; /* as it was typed */
	struct optional number; /* if that is one */
};

struct query_options;

/* Sets the instruction in @options, and for the last two kinds the memory. Returns -1 after a report. */
int named_source_find(const struct trace *trace, struct query_options *options);

/* For the step of a system call that @steps has just taken. */
bool named_source_has(const struct named_source *source, struct steps *steps,
		      const struct taint_step *step);

static inline bool named_source_is_calls(const struct named_source *source)
{
	return source->kind && source->kind <= SOURCE_FD;
}

#endif
