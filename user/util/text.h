/* SPDX-License-Identifier: MIT */
/* Text: made safe from a target's bytes, for a terminal and for JSON; and read from a person's. */
#ifndef TIPTOE_TEXT_H
#define TIPTOE_TEXT_H

#include <stdbool.h>
#include <stdio.h>
#include <sys/types.h>

/*
 * Keeps printable UTF-8 and writes every other byte as \xNN. Applying it twice changes nothing,
 * so it also suits text from a file that claims to be escaped already. The caller frees the result.
 */
char *text_printable(const char *bytes, size_t size);

/* As text_printable(), but a backslash becomes \x5c, so that the bytes can be recovered. */
char *text_escape(const char *bytes, size_t size);

/* What text_escape() has given, in quotes and with C's short forms. The caller frees it. */
char *text_quote(const char *escaped, bool is_truncated);

/* Undoes text_escape() in place, and returns @text. @size may be NULL. */
char *text_unescape(char *text, size_t *size);
size_t text_unescaped_size(const char *text);

/* Whether @name is among the space-separated @names. */
bool text_is_one_of(const char *name, const char *names);

/* The two hexadecimal digits that @text begins with, or -1. */
int text_hex_byte(const char *text);

/*
 * As getline(), but it returns 0 at the end, and fails with EFBIG where a line is longer than
 * @limit bytes.
 */
ssize_t text_read_line(FILE *stream, char **text, size_t *capacity, size_t limit);

/* Cuts the spaces off the end of @text, and returns where it begins after any. */
char *text_trim(char *text);

#endif
