/* SPDX-License-Identifier: MIT */
/* `tiptoe strings`: each text once, by its first appearance. */
#ifndef TIPTOE_STRING_LIST_H
#define TIPTOE_STRING_LIST_H

#include "analysis/calls/walk.h"

#define USUAL_MIN_STRING 6

/* Who read or wrote it. */
struct string_site {
	uint64_t tid, pc; /* @pc is 0 for a snapshot */
	struct optional syscall; /* if the kernel did */
	const struct module *module;
	struct {
		uint64_t pc, call_pc;
		const struct module *module, *call_module;
		const struct symbol *stub;
	} frame;
	bool is_chosen;
};

struct string_row {
	uint64_t n, addr, size, times;
	const struct string_site *site;
	bool is_wide, is_written;
	bool is_made; /* by the program: no instruction had read that text from anywhere before */
	char text[]; /* UTF-8, not escaped */
};

struct string_options {
	struct walk walk;
	unsigned int min;
	bool only_made, lists_all;
};

/* Returns false to stop. */
typedef bool string_visitor(void *context, const struct string_row *row);

/* Returns -1 after reporting trouble. */
int string_list_visit(const struct trace *trace, struct string_options *options,
		      string_visitor *visit, void *context);

#endif
