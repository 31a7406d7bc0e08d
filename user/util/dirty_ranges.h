/* SPDX-License-Identifier: MIT */
/* A few ranges that together cover all the addresses given, and as little else as is cheap. */
#ifndef TIPTOE_DIRTY_RANGES_H
#define TIPTOE_DIRTY_RANGES_H

#include "util/ranges.h"

#define DIRTY_RANGES_MAX 8

/* Starts zeroed. The ranges are sorted and apart. */
struct dirty_ranges {
	struct range list[DIRTY_RANGES_MAX + 1];
	size_t count;
};

void dirty_ranges_add(struct dirty_ranges *dirty_ranges, uint64_t start, uint64_t end);

#endif
