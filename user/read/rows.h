/* SPDX-License-Identifier: MIT */
#ifndef TIPTOE_ROWS_H
#define TIPTOE_ROWS_H

#include <jansson.h>

/* An empty line, @heading, and a line for each element of the array @rows; or nothing at all. */
void print_rows(const json_t *rows, const char *heading, void (*print_row)(const json_t *));

#endif
