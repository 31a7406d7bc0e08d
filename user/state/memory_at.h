/* SPDX-License-Identifier: MIT */
/* Memory before one instruction, from all that the trace shows on both sides of it. */
#ifndef TIPTOE_MEMORY_AT_H
#define TIPTOE_MEMORY_AT_H

#include "state/memory.h"

struct memory_window {
	uint64_t addr;
	size_t size;
	uint8_t *bytes, *states; /* @size of each, which the caller frees; see memory_read() */
};

/*
 * Fills in the windows as they were before the instruction of @item, and leaves the trace anywhere.
 * Returns false if the trace cannot be read up to there.
 */
bool memory_at(struct cursor *cursor, const struct cursor_item *item, struct memory_window *windows,
	       size_t count);

#endif
