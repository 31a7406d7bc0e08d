/* SPDX-License-Identifier: MIT */
/* The cells that are being followed, and how a step moves them on. */
#ifndef TIPTOE_MARKS_H
#define TIPTOE_MARKS_H

#include "data/steps.h"
#include "read/radix.h"

/*
 * A label ties a cell to parts of the value in question: to part N by copies alone if bit N is
 * set, and through a computation if bit LABEL_PARTS + N is. A cell without one is not followed.
 */
#define LABEL_PARTS 32

static inline uint32_t label_parts(uint64_t label)
{
	return label | label >> LABEL_PARTS;
}

static inline bool label_is_copy(uint64_t label)
{
	return !(label >> LABEL_PARTS);
}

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
	bool follows_addresses;
	bool is_blurred; /* for want of memory, neighbouring cells have shared their labels */
	bool is_full; /* for want of memory, cells have been lost */

	/* Of the last step: the marked cells that it used, and those that it marked in turn. */
	struct runs used, made;

	/* The rest is marks.c's. */
	struct radix pages;
	size_t label_bytes;
};

void marks_init(struct marks *marks, bool follows_addresses);
void marks_free(struct marks *marks);

void marks_add(struct marks *marks, const struct run *run);
void marks_remove(struct marks *marks, uint64_t cell, uint64_t size);

typedef void run_visitor(void *context, const struct run *run);

/* Visits the marked cells among these, in order. */
void marks_visit(struct marks *marks, uint64_t cell, uint64_t size, run_visitor *visit,
		 void *context);

/* Each returns whether the step had to do with a marked cell. */
bool marks_step_forwards(struct marks *marks, const struct step *step);

/* @found gets the marked cells that a source among the flows wrote. */
bool marks_step_backwards(struct marks *marks, const struct step *step,
			  void (*found)(void *context, const struct flow *source,
					const struct run *run),
			  void *context);

#endif
