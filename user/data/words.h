/* SPDX-License-Identifier: MIT */
/* Lists of names, and bytes written as text. */
#ifndef TIPTOE_WORDS_H
#define TIPTOE_WORDS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Whether @name is among the space-separated @names. */
bool is_one_of(const char *name, const char *names);

/* The two hexadecimal digits that @text begins with, or -1. */
int hex_byte(const char *text);

/* Undoes text_escape(). The caller frees the result, which has a NUL after its @size bytes. */
uint8_t *unescape(const char *text, size_t *size);
size_t unescaped_size(const char *text);

#endif
