/* SPDX-License-Identifier: MIT */
/* The target's memory, rebuilt in file order from images, reads, writes and executed code. */
#ifndef TIPTOE_MEMORY_H
#define TIPTOE_MEMORY_H

#include "state/effects.h"

enum byte_state {
	BYTE_UNKNOWN, /* its value reads as 0 */
	BYTE_STALE, /* it had this value, but something unrecorded may have changed it since */
	BYTE_KNOWN,
};

struct memory;

/* When it has grown to 768 MiB it warns, and starts afresh with all bytes unknown. */
struct memory *memory_create(const struct cursor *cursor);
void memory_destroy(struct memory *memory);

/*
 * Feed it every effect from the start, of all threads: those of staleness_visit() and, if code is
 * wanted, of effects_visit_code(). Returns whether it gave any byte a value that the byte did not
 * have, or was not known to have.
 */
bool memory_apply_effect(struct memory *memory, const struct effect *effect);
/* The same, as an effect_visitor. */
void memory_take_effect(void *memory, const struct cursor_item *item, const struct effect *effect);
/* Makes every byte unknown. */
void memory_forget(struct memory *memory);

/*
 * Fills @bytes and, unless it is NULL, @states with an enum byte_state for each. Returns how many
 * bytes from the start are BYTE_KNOWN. A tag in @addr is ignored.
 */
size_t memory_read(struct memory *memory, uint64_t addr, size_t size, uint8_t *bytes,
		   uint8_t *states);

struct memory_window {
	uint64_t addr; /* a tag is ignored */
	size_t size;
	uint8_t *bytes, *states; /* @size of each, which the caller frees; see memory_read() */
	size_t counts[BYTE_KNOWN + 1]; /* of the bytes in each state; starts zeroed */
};

/*
 * Fills in the windows as they were before the instruction of @item, and leaves the trace anywhere.
 * Returns false if the trace cannot be read up to there.
 */
bool memory_at(struct cursor *cursor, const struct cursor_item *item, struct memory_window *windows,
	       size_t count);

#endif
