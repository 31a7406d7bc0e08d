/* SPDX-License-Identifier: MIT */
/* `tiptoe diff`: pairs the threads of two traces, compares each pair, and tells what it found. */
#ifndef TIPTOE_DIFF_H
#define TIPTOE_DIFF_H

#include "diff/compare.h"

/* Each pair takes a pass over both traces. */
#define MAX_PAIRS 8

struct diff_options {
	const char *paths[2];
	struct selection selection;
	bool json, strict;
};

struct diff_result {
	struct replay *traces[2];
	struct findings pairs[MAX_PAIRS];
	size_t pair_count;
	size_t thread_counts[2]; /* 0 if --tid chose a pair */
};

/* Returns 0 if the runs agree, 1 if they differ, or -1 after reporting trouble. */
int diff_traces(const struct diff_options *options);

bool diff_is_same(const struct diff_result *result);
void diff_print(const struct diff_result *result, bool json);

#endif
