/* SPDX-License-Identifier: MIT */
/*
 * A stage for children that run in their parent's memory, as after vfork(): it tells the parent's
 * trace where they wrote.
 */
#ifndef TIPTOE_BORROWED_H
#define TIPTOE_BORROWED_H

#include "record/source.h"

struct borrowed {
	struct chunk_sink next;
	void *parents; /* a tree of those that have yet to be told */
};

/* Puts itself between @source and the sink that it had. */
void borrowed_init(struct borrowed *borrowed, struct source *source);
void borrowed_destroy(struct borrowed *borrowed);

#endif
