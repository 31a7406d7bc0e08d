/* SPDX-License-Identifier: MIT */
/* Numbers as people type them. Neither function reports or exits. */
#ifndef TIPTOE_NUMBERS_H
#define TIPTOE_NUMBERS_H

#include <stdbool.h>
#include <stdint.h>

/* Whether all of @text is a hexadecimal number of 64 bits, with 0x or without. */
bool number_parse_hex(const char *text, uint64_t *value);

/* Likewise for a size: decimal, with k, M or G for powers of 1,024, or hexadecimal after 0x. */
bool number_parse_size(const char *text, uint64_t *value);

#endif
