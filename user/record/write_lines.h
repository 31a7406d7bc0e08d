/* SPDX-License-Identifier: MIT */
/*
 * The .meta's "write" lines. Adjacent pieces are joined, and long ones are packed in a "data" line.
 * Followed code can make one for every few hundred instructions, and it holds only digits, so it is
 * written without jansson, which would take longer than the following.
 */
#ifndef TIPTOE_WRITE_LINES_H
#define TIPTOE_WRITE_LINES_H

#include <stdint.h>
#include <stdio.h>

#include "record/chunks.h"

#define NO_INSTRUCTION UINT64_MAX

struct write_keys {
	uint64_t n, tid;
	uint64_t by, since; /* or NO_INSTRUCTION */
};

/* Starts zeroed, but for @level. Errors are left in the stream's error flag. */
struct write_lines {
	int level;
	struct write_keys keys;
	uint64_t addr;
	struct bytes pending;
};

void write_lines_add(struct write_lines *lines, FILE *meta, const struct write_keys *keys,
		     const struct tiptoe_memory *memory);
/* Call it before any other line is written. */
void write_lines_flush(struct write_lines *lines, FILE *meta);

#endif
