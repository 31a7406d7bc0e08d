/* SPDX-License-Identifier: MIT */
/* The cells that are being followed, and how a step moves them on. */
#ifndef TIPTOE_MARKS_H
#define TIPTOE_MARKS_H

#include "data/labels.h"
#include "data/steps.h"
#include "read/radix.h"

/* Cells here are absolute; see absolute_cell(). */
struct run {
	uint64_t cell, size, label;
};

struct runs {
	struct run *list;
	size_t count, capacity;
};

/* Starts with marks_init(). */
struct marks {
	uint64_t count; /* of cells */
	struct labels labels;
	bool is_blurred; /* for want of memory, neighbouring cells have shared their labels */
	bool is_full; /* for want of memory, cells have been lost */

	/* Of the last step: the marked cells that it used, and those that it marked in turn. */
	struct runs used, made;

	/* The rest is marks.c's. */
	struct radix pages;
	size_t label_bytes;
};

void marks_init(struct marks *marks);
void marks_free(struct marks *marks);

void marks_add(struct marks *marks, const struct run *run);
void marks_remove(struct marks *marks, uint64_t cell, uint64_t size);

typedef void run_visitor(void *context, const struct run *run);

/* Visits the marked cells among these, in order. */
void marks_visit(struct marks *marks, uint64_t cell, uint64_t size, run_visitor *visit,
		 void *context);

/* Adds @next to @run if it goes on from there, but no longer says which cell has which byte. */
bool marks_join(struct marks *marks, struct run *run, const struct run *next);

typedef void flow_visitor(void *context, const struct flow *flow, const struct run *run);

/*
 * Each returns whether the step had to do with a marked cell. Forwards, @found gets the marked
 * cells whose value may have gone elsewhere unseen; backwards, those that a source wrote.
 */
bool marks_step_forwards(struct marks *marks, const struct step *step, flow_visitor *found,
			 void *context);
bool marks_step_backwards(struct marks *marks, const struct step *step, flow_visitor *found,
			  void *context);

#endif
