/* SPDX-License-Identifier: MIT */
/* `tiptoe diff`: pairs the threads of two traces, and compares each pair. */
#ifndef TIPTOE_DIFF_H
#define TIPTOE_DIFF_H

#include "analysis/diff/compare.h"

/* Each pair takes a pass over both traces. */
#define MAX_PAIRS 8

struct diff_options {
	const struct trace *traces[2];
	struct selection selection;
	bool strict;
};

struct diff_result {
	struct cursor *cursors[2];
	struct pair_result pairs[MAX_PAIRS];
	size_t pair_count;
	size_t thread_counts[2]; /* 0 if --tid chose a pair */
};

/* Returns -1 after reporting trouble. Free @result either way. */
int diff_traces(const struct diff_options *options, struct diff_result *result);
void diff_free(struct diff_result *result);

bool diff_is_same(const struct diff_result *result);

#endif
