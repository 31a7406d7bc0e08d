/* SPDX-License-Identifier: MIT */
/* Pieces of a line that a person typed or a disassembler wrote. None of these reports or exits. */
#ifndef TIPTOE_NUMBERS_H
#define TIPTOE_NUMBERS_H

#include <stdbool.h>
#include <stdint.h>

/* Cuts the spaces off the end of @text, and returns where it begins after any. */
char *trim(char *text);

/* Whether all of @text is a hexadecimal number of 64 bits, with 0x or without. */
bool parse_hex(const char *text, uint64_t *value);

/* Likewise for a size: decimal, with k, M or G for powers of 1,024, or hexadecimal after 0x. */
bool parse_size(const char *text, uint64_t *value);

#endif
