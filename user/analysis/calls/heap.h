/* SPDX-License-Identifier: MIT */
/* The heap block at an address, from the calls of an allocator that is known by its names. */
#ifndef TIPTOE_HEAP_H
#define TIPTOE_HEAP_H

#include "analysis/calls/walk.h"

#define MAX_FREES 4

struct heap_call {
	uint64_t n,
		tid; /* of its first instruction, or of what follows it if it was not recorded */
	uint64_t call_n;
	const char *function; /* NULL if there was no such call */
};

struct heap_block {
	uint64_t addr, size;
	struct heap_call allocation;
	struct heap_call
		frees[MAX_FREES]; /* more than one is a bug, and so is any before the moment */
	size_t free_count;
};

struct heap_history {
	struct heap_block
		block; /* the last that held the address, of those from before the moment */
	struct heap_block earlier; /* the one before that */
	struct heap_block below; /* if none holds it now: one that ends just before it */
	bool has_allocator;
};

/* For @addr before instruction @n. Returns -1 after reporting trouble. */
int heap_find(const struct trace *trace, uint64_t n, uint64_t addr, struct heap_history *history);

#endif
