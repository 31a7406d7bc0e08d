/* SPDX-License-Identifier: MIT */
/*
 * The text in the target's memory. A string is given out when it is about to be lost, so that one
 * which is built byte by byte comes once, and whole.
 */
#ifndef TIPTOE_TEXT_MEMORY_H
#define TIPTOE_TEXT_MEMORY_H

#include "state/effects.h"

#define MIN_STRING 4 /* characters */

/* An access's instruction, above STAMP_BITS of the caller's own, of which the highest says "written". */
#define STAMP_BITS 24
#define STAMP_IS_WRITE (UINT64_C(1) << (STAMP_BITS - 1))

struct found_text {
	uint64_t addr, size;
	const char *text; /* UTF-8 */
	size_t length;
	bool is_wide;
	uint64_t
		stamp; /* of the last write that changed a byte, or else the last read that showed one */
};

struct text_hooks {
	uint64_t (*stamp)(void *context); /* for the effect at hand */
	bool (*is_pointer)(void *context, uint64_t word);
	void (*found)(void *context, const struct found_text *text);
	void *context;
};

struct text_memory *text_memory_create(unsigned int min_characters, struct text_hooks hooks);
void text_memory_take(struct text_memory *memory, const struct effect *effect);

/* Gives out what is left, and frees it. Returns -1 if its temporary file has failed. */
int text_memory_finish(struct text_memory *memory);

#endif
