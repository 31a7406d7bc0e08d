/* SPDX-License-Identifier: MIT */
/* Standard output of the commands that read: lines in columns and colours, or JSON. */
#ifndef TIPTOE_OUTPUT_H
#define TIPTOE_OUTPUT_H

#include "util/json.h"
#include "util/report.h"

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

/*
 * Colours show only on a terminal, and not with NO_COLOR. From here on, a message follows the output
 * before it when both go to one file.
 */
void output_begin(void);

/* Sends output and messages to @stream, without colours; NULL ends that. */
void output_divert(FILE *to);

/* For the viewer, a byte of this plus a colour comes before each piece of text. */
#define OUTPUT_MARK 0x10

/* As output_divert(), with such marks. */
void output_divert_marked(FILE *to);

/* So if it is diverted like that, and in a job of the viewer. Lines are then kept short. */
bool output_is_marked(void);

/* From now on each line says that it is from that file, whose name is printable; NULL ends that. */
void output_set_file(const char *name);

/* Returns @status, or reports why the output is incomplete and returns EXIT_TROUBLE. */
int output_end(int status);

/* Whether writing has failed, if only because nobody reads the pipe any more. */
bool output_failed(void);

/* These add to the current line. Text from a trace must have been made printable. */
void print(enum colour colour, const char *format, ...) PRINTF_LIKE(2);

/* Moves to @column, or by @gap if the line is too long for that. Leaves no trailing spaces. */
void print_tab(size_t column, size_t gap);
void print_newline(void);
/* As print(), and then ends the line. */
#define print_line(...) (print(__VA_ARGS__), print_newline())

/* Prints @object as one line, and drops the reference. */
void print_json(json_t *object);

/* An empty line, @heading, and a line for each element of the array @rows; or nothing at all. */
void print_rows(const json_t *rows, const char *heading, void (*print_row)(const json_t *));

#endif
