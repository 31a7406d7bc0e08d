/* SPDX-License-Identifier: MIT */
/*
 * The .meta's "write" line. Followed code can make one for every few hundred instructions, and it
 * holds only digits, so it is written without jansson, which would take longer than the following.
 */
#ifndef TIPTOE_WRITE_LINE_H
#define TIPTOE_WRITE_LINE_H

#include <stdint.h>
#include <stdio.h>

#include "uapi.h"

/* @by may be NULL. Errors are left in the stream's error flag. */
void write_line(FILE *meta, uint64_t n, uint32_t tid, const uint64_t *by,
		const struct tiptoe_memory *memory);

#endif
