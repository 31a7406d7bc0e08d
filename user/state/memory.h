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

/* What was not used lately waits in a temporary file. */
struct memory *memory_create(const struct cursor *cursor);
void memory_destroy(struct memory *memory);

/* That file has failed, which has been reported. */
bool memory_has_failed(const struct memory *memory);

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

#endif
