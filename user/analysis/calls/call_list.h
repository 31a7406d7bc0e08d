/* SPDX-License-Identifier: MIT */
/* The call tree, as a row for each call in the order in which they began. */
#ifndef TIPTOE_CALL_LIST_H
#define TIPTOE_CALL_LIST_H

#include "analysis/calls/walk.h"

struct call_list_options {
	struct walk walk;
	uint64_t depth; /* how many levels to list */
};

struct call_list_row {
	struct frame frame; /* as it was entered */
	struct call_outcome {
		uint64_t row;
		uint64_t instructions, own_instructions, end_n, result;
		uint8_t end; /* enum frame_end */
		bool has_result, is_untraced;
	} outcome;
	uint32_t level;
	bool has_ended;
	const struct library_call *function; /* if it is a known one */
	struct meta_strings *strings; /* or NULL */
};

/* Returns false to stop. */
typedef bool call_row_visitor(void *context, const struct call_list_row *row);

/* Returns -1 after reporting trouble. */
int call_list_visit(const struct trace *trace, struct call_list_options *options,
		    call_row_visitor *visit, void *context);

#endif
