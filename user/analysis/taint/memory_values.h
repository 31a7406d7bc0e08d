/* SPDX-License-Identifier: MIT */
/*
 * The last value of each byte of memory, and whether it can have changed unrecorded since. What was
 * not used lately waits in a temporary file. Addresses are without tags.
 */
#ifndef TIPTOE_MEMORY_VALUES_H
#define TIPTOE_MEMORY_VALUES_H

#include "util/radix.h"

/* The masks have a bit for each byte. */
struct value_block {
	uint64_t known;
	uint64_t fresh; /* nothing unrecorded can have written it since its last access */
	uint64_t touched; /* since the trace began */
	uint64_t raced, raced_n; /* met in a race, and the latest instruction that did so */
	uint64_t pointers[RADIX_PAGE_BYTES / 8]; /* for pointers.c; a write clears them */
	uint8_t bytes[RADIX_PAGE_BYTES];
};

struct memory_values;

struct memory_values *values_create(void);
void values_destroy(struct memory_values *values);

/* For a reader that leaves parts of the trace out: what happened there. */
struct values_source {
	/* A bit for each byte from @addr on that was written since that stretch, or if @is_new, ever. */
	const uint64_t *(*find_writes)(void *context, uint64_t addr, uint32_t stretch, bool is_new);
	bool (*was_touched)(void *context, uint64_t addr, uint64_t size);
	void *context;
};

/* After such a part, a stretch with a new number begins. */
void values_skip(struct memory_values *values, struct values_source source, uint32_t stretch);

/* Whether the trace has written any of these bytes of @block, which holds @addr. */
bool values_were_written(struct memory_values *values, const struct value_block *block,
			 uint64_t addr, uint64_t mask);

/* The temporary file has failed, and that has been reported. */
bool values_have_failed(const struct memory_values *values);

/* The block that holds @addr. It lasts until the next call; only the first may be changed. */
struct value_block *values_block(struct memory_values *values, uint64_t addr);
const struct value_block *values_peek(struct memory_values *values, uint64_t addr);

/* A NULL @value is unknown. */
void values_write(struct memory_values *values, uint64_t addr, uint64_t size, const uint8_t *value);
void values_make_stale(struct memory_values *values, uint64_t addr, uint64_t size);

/* As mremap does. */
void values_move(struct memory_values *values, uint64_t to, uint64_t from, uint64_t size);

/* Any byte may have changed; with @spares_read_only, any that the target may write. */
void values_gap(struct memory_values *values, bool spares_read_only);

/* For pages of a file. They count as read-only only if they are fresh now. */
void values_protect(struct memory_values *values, uint64_t addr, uint64_t size, bool is_read_only);

/* Returns false unless all the bytes have been seen. They may be stale. */
bool values_get(struct memory_values *values, uint64_t addr, uint64_t size, void *value);
bool values_are_fresh(struct memory_values *values, uint64_t addr, uint64_t size);

/* Whether the trace has touched memory near @addr. */
bool values_are_near(struct memory_values *values, uint64_t addr);

#endif
