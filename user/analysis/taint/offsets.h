/* SPDX-License-Identifier: MIT */
/*
 * A tree of pointers, each of which is its parent plus something. Taint locations keep what that was, so
 * that a later difference can come from it. Only the recent part of the tree is kept.
 */
#ifndef TIPTOE_OFFSETS_H
#define TIPTOE_OFFSETS_H

#include "analysis/semantics/flows.h"

/* Those locations are above memory. */
#define TAINT_OFFSETS (UINT64_C(1) << 57)

#define MAX_OFFSET_LOCS 128

struct offsets;

struct offsets *offsets_create(void); /* for free() */

/* A pointer that has nothing to do with any other. Ids are not 0, and are below 2^56. */
uint64_t offsets_new_root(struct offsets *offsets);

/* A pointer that is @parent plus the inputs of the @count flows at @addends. Adds to @flows. */
uint64_t offsets_new_child(struct offsets *offsets, uint64_t parent, const struct flow *addends,
			   size_t count, struct flows *flows);

uint64_t offsets_root(const struct offsets *offsets, uint64_t id);

/* Lists the words of locations that @a - @b comes from. Returns how many, or -1 if they are not kin. */
int offsets_between(const struct offsets *offsets, uint64_t a, uint64_t b,
		    uint64_t locs[MAX_OFFSET_LOCS]);

#endif
