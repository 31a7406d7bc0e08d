/* SPDX-License-Identifier: MIT */
/* Standard output of the commands that read: lines in columns and colours, or JSON. */
#ifndef TIPTOE_READ_OUTPUT_H
#define TIPTOE_READ_OUTPUT_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include "common/report.h"

enum colour {
	PLAIN,
	DIM,
	BOLD,
	RED,
	GREEN,
	YELLOW,
	BLUE,
	MAGENTA,
	CYAN
};

/* Colours show only on a terminal, and not with NO_COLOR. */
void output_begin(void);

/* Call it before a message, which then follows the output when both go to one place. */
void output_flush(void);

/* Returns @status, or reports why the output is incomplete and returns EXIT_TROUBLE. */
int output_end(int status);

/* Whether writing has failed, if only because nobody reads the pipe any more. */
bool output_failed(void);

/* These add to the current line. Text from a trace must have been made printable. */
void print(enum colour colour, const char *format, ...) PRINTF_LIKE(2);

/* Moves to @column, or by @gap if the line is too long for that. Leaves no trailing spaces. */
void print_tab(size_t column, size_t gap);
void print_newline(void);

/* Prints @object as one line, and drops the reference. */
void print_json(json_t *object);

/* Sets a key, and takes over the reference to @value. */
void json_put(json_t *object, const char *key, json_t *value);

json_t *json_count(uint64_t count);
json_t *json_hex(uint64_t value); /* "0x1f" */
json_t *json_wide_hex(uint64_t high, uint64_t low);
json_t *json_hex_bytes(const void *bytes, size_t size); /* null for NULL */
json_t *json_from_bytes(const void *bytes, size_t size); /* as escaped text */

#endif
