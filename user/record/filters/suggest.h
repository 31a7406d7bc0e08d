/* SPDX-License-Identifier: MIT */
/* "Did you mean": the few names that are nearest to one that was not found. */
#ifndef TIPTOE_SUGGEST_H
#define TIPTOE_SUGGEST_H

#include "symbols/image.h"

#define MAX_SUGGESTIONS 5

/* Starts zeroed, but for @wanted. Names must outlive it. */
struct suggestions {
	const char *wanted;
	struct suggestion {
		const char *name;
		size_t distance;
	} best[MAX_SUGGESTIONS + 1];
	size_t count;
};

void suggest_name(struct suggestions *suggestions, const char *name);
void suggest_symbols(struct suggestions *suggestions, const struct image *image);

/* Gives them as a hint. Returns false if there are none. */
bool suggestions_report(const struct suggestions *suggestions);

#endif
