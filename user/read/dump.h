/* SPDX-License-Identifier: MIT */
#ifndef TIPTOE_DUMP_H
#define TIPTOE_DUMP_H

#include "read/selection.h"

struct dump_options {
	struct selection selection;
	bool json;
	bool state; /* all registers before each instruction */
};

/* Lists the trace at @path. Returns -1 after reporting trouble. */
int dump_show(const char *path, const struct dump_options *options);

#endif
