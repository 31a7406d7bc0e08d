/* SPDX-License-Identifier: MIT */
/* Writes the lines of a .meta file (docs/meta.md). Errors are left in the stream's error flag. */
#ifndef TIPTOE_LINES_H
#define TIPTOE_LINES_H

#include <jansson.h>
#include <stdint.h>
#include <stdio.h>

/* New values, for json_pack()'s "o". */
json_t *line_number(uint64_t number);
json_t *line_hex(uint64_t value);
json_t *line_bytes(const void *bytes, size_t size);
json_t *line_text(const char *bytes, size_t size);
json_t *line_string(const char *string);

/* The bytes of a `data` line: zstd, in base64. */
#define LINE_MAX_PACKED ((size_t)1 << 20)
char *line_pack(const void *bytes, size_t size, int level);
/* NULL unless @text holds just @size bytes. The caller frees what these two return. */
void *line_unpack(const char *text, size_t size);

/* Writes @line, and drops the reference to it. */
void line_write(FILE *meta, json_t *line);

#endif
