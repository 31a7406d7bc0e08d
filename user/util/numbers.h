/* SPDX-License-Identifier: MIT */
/* Numbers as people type them. Nothing here reports or exits. */
#ifndef TIPTOE_NUMBERS_H
#define TIPTOE_NUMBERS_H

#include <stdbool.h>
#include <stdint.h>

/* Whether all of @text is a hexadecimal number of 64 bits, with 0x or without. */
bool number_parse_hex(const char *text, uint64_t *value);

/* Likewise for a size: decimal, with k, M or G for powers of 1,024, or hexadecimal after 0x. */
bool number_parse_size(const char *text, uint64_t *value);

struct number_unit {
	const char *name; /* NULL after the last */
	uint64_t factor;
};

/* k, M and G, for powers of 1,000. */
extern const struct number_unit number_count_units[];

/* Such as 1.5k or 0x20. Letter case and surrounding spaces do not matter. */
bool number_parse_scaled(const char *text, const struct number_unit *units, long double *value);

/* Sets *@whole to what is before the point, in any case. */
bool number_is_whole(long double value, uint64_t *whole);

/* For "end" or "end-N", how far that is before the last instruction, as text. Otherwise NULL. */
const char *number_before_end(const char *text);

/* A count, or one of those two, in a trace of @count instructions. */
bool number_parse_position(const char *text, uint64_t count, uint64_t *n);

#endif
