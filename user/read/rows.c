// SPDX-License-Identifier: MIT
#include "read/rows.h"

#include "read/output.h"

void print_rows(const json_t *rows, const char *heading, void (*print_row)(const json_t *))
{
	const json_t *row;
	size_t i;

	json_array_foreach(rows, i, row) {
		if (!i) {
			print_newline();
			print(BOLD, "%s", heading);
			print_newline();
		}
		print_row(row);
		print_newline();
	}
}
