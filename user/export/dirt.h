/* SPDX-License-Identifier: MIT */
/* A few ranges that together cover all the addresses given, and as little else as is cheap. */
#ifndef TIPTOE_DIRT_H
#define TIPTOE_DIRT_H

#include "read/ranges.h"

#define DIRT_RANGES 8

/* Starts zeroed. The ranges are sorted and apart. */
struct dirt {
	struct range list[DIRT_RANGES + 1];
	size_t count;
};

void dirt_add(struct dirt *dirt, uint64_t start, uint64_t end);

#endif
