/* SPDX-License-Identifier: MIT */
/* Lines that a person or a program wrote, and their pieces. None of these reports or exits. */
#ifndef TIPTOE_NUMBERS_H
#define TIPTOE_NUMBERS_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/types.h>

/*
 * As getline(), but it returns 0 at the end, and fails with EFBIG where a line is longer than
 * @limit bytes.
 */
ssize_t read_limited_line(FILE *stream, char **text, size_t *capacity, size_t limit);

/* Cuts the spaces off the end of @text, and returns where it begins after any. */
char *trim(char *text);

/* Whether all of @text is a hexadecimal number of 64 bits, with 0x or without. */
bool parse_hex(const char *text, uint64_t *value);

/* Likewise for a size: decimal, with k, M or G for powers of 1,024, or hexadecimal after 0x. */
bool parse_size(const char *text, uint64_t *value);

#endif
