/* SPDX-License-Identifier: MIT */
#ifndef TIPTOE_DUMP_H
#define TIPTOE_DUMP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct dump_options {
	uint64_t from, count; /* instructions, or system calls in a file without any */
	uint64_t *tids; /* none means all */
	size_t tid_count;
	const char **modules; /* likewise */
	size_t module_count;
	bool json;
	bool state; /* all registers before each instruction */
};

/* Lists the trace at @path. Returns -1 after reporting trouble. */
int dump_show(const char *path, const struct dump_options *options);

#endif
