/* SPDX-License-Identifier: MIT */
/* Where written memory began to run. Code that a file had is layer 0, and each layer writes the next. */
#ifndef TIPTOE_LAYERS_H
#define TIPTOE_LAYERS_H

#include "trace/cursor.h"

struct unpacked_entry {
	uint64_t n, tid, pc;
	uint64_t from_pc; /* the instruction before it, or 0 */
	const struct module *module, *from_module;
	unsigned int layer;
	bool is_process_start; /* it was jumped to with the stack as exec leaves it */
};

/* A word through which unpacked code has reached a library. */
struct unpacked_import {
	uint64_t slot;
	uint64_t stub, stub_size; /* 0 if it was called directly */
	uint64_t target;
	const struct module *module;
	char *name; /* or NULL */
};

struct unpacking {
	struct unpacked_entry
		*entries; /* in order, but the likeliest original entry point is last */
	size_t count, capacity;
	struct map imports; /* by slot */
};

/* Returns -1 after reporting trouble. unpacking_free() must follow either way. */
int unpacking_find(struct unpacking *unpacking, const struct trace *trace);
void unpacking_free(struct unpacking *unpacking);

#endif
