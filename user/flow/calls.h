/* SPDX-License-Identifier: MIT */
#ifndef TIPTOE_CALLS_H
#define TIPTOE_CALLS_H

#include "flow/walk.h"

struct calls_options {
	struct walk walk;
	bool json;
	uint64_t depth; /* how many levels to list */
	unsigned int args; /* how many to show as text */
};

/* Prints the call tree. Returns -1 after reporting trouble. */
int calls_show(const char *path, struct calls_options *options);

#endif
