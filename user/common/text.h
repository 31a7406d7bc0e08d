/* SPDX-License-Identifier: MIT */
/* Turns bytes from a target into text that is safe in a terminal and valid in JSON. */
#ifndef TIPTOE_TEXT_H
#define TIPTOE_TEXT_H

#include <stddef.h>

/*
 * Keeps printable UTF-8 and writes every other byte as \xNN. Applying it twice changes nothing,
 * so it also suits text from a file that claims to be escaped already. The caller frees the result.
 */
char *text_printable(const char *bytes, size_t size);

/* As text_printable(), but a backslash becomes \x5c, so that the bytes can be recovered. */
char *text_escape(const char *bytes, size_t size);

/* Undoes text_escape() in place, and returns @text. */
char *text_unescape(char *text);

#endif
