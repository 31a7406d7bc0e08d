/* SPDX-License-Identifier: MIT */
/* The locations that are being followed, and how a step moves them on. */
#ifndef TIPTOE_TAINT_SET_H
#define TIPTOE_TAINT_SET_H

#include "analysis/taint/labels.h"
#include "analysis/taint/steps.h"
#include "util/radix.h"

/* Taint locations here are absolute; see absolute_loc(). */
struct taint_run {
	uint64_t loc, size, label;
};

struct taint_runs {
	struct taint_run *list;
	size_t count, capacity;
};

/* Starts with taint_set_init(). */
struct taint_set {
	uint64_t count; /* of locations */
	struct labels labels;
	bool is_blurred; /* for want of memory, neighbouring locations have shared their labels */
	bool is_full; /* for want of memory, locations have been lost */

	/* Of the last step: the tainted locations that it used, and those that it tainted in turn. */
	struct taint_runs used, made;

	/* The rest is taint_set.c's. */
	struct radix pages;
	size_t label_bytes;
};

void taint_set_init(struct taint_set *tainted);
void taint_set_free(struct taint_set *tainted);

void taint_set_add(struct taint_set *tainted, const struct taint_run *run);
void taint_set_remove(struct taint_set *tainted, uint64_t loc, uint64_t size);

typedef void run_visitor(void *context, const struct taint_run *run);

/* Visits the tainted locations among these, in order. */
void taint_set_visit(struct taint_set *tainted, uint64_t loc, uint64_t size, run_visitor *visit,
		     void *context);

/* Adds @next to @run if it goes on from there, but no longer says which location has which byte. */
bool taint_set_join(struct taint_set *tainted, struct taint_run *run, const struct taint_run *next);

typedef void flow_visitor(void *context, const struct flow *flow, const struct taint_run *run);

enum taint_direction {
	TAINT_FORWARDS,
	TAINT_BACKWARDS,
};

/*
 * Returns whether the step had to do with a tainted location. Forwards, @found gets the tainted
 * locations whose value may have gone elsewhere unseen; backwards, those that a source wrote.
 */
bool taint_set_step(struct taint_set *tainted, const struct taint_step *step,
		    enum taint_direction direction, flow_visitor *found, void *context);

#endif
