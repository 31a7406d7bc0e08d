/* SPDX-License-Identifier: MIT */
/* A process's mappings at one moment, as /proc/PID/maps has them. */
#ifndef TIPTOE_MEMORY_LAYOUT_H
#define TIPTOE_MEMORY_LAYOUT_H

#include "trace/meta.h"
#include "util/map.h"
#include "util/ranges.h"

/* Starts zeroed. */
struct memory_layout {
	struct ranges ranges; /* to what lies behind them; neighbours that are alike are joined */
	struct map backings;
};

/* Returns whether that changed anything. */
bool memory_layout_set(struct memory_layout *layout, const struct meta_mapping *mapping);

/* Number @index of ranges.count, by address. Its text lasts until @layout is set. */
struct meta_mapping memory_layout_get(const struct memory_layout *layout, size_t index);

/* The one that holds @addr, or else the hole from there on. */
struct meta_mapping memory_layout_at(const struct memory_layout *layout, uint64_t addr);

/* Leaves it empty. */
void memory_layout_free(struct memory_layout *layout);

#endif
