/* SPDX-License-Identifier: MIT */
/* A question that is being answered: the value, its marks, and how steps are shown. */
#ifndef TIPTOE_INQUIRY_H
#define TIPTOE_INQUIRY_H

#include "data/marks.h"
#include "data/question.h"
#include "data/show.h"

#define MAX_SHOWN_VALUE 64

struct inquiry {
	const struct question *question;
	struct steps *steps;
	struct listing listing;
	struct marks marks;

	uint64_t cell, size; /* of the value */
	uint64_t part_size; /* bytes of it for each bit of a label */
	uint64_t thread;
	bool has_passed; /* instruction n */
	bool is_marked;
	bool is_overwritten; /* by instruction n */
	bool has_contents;
	uint8_t contents[MAX_SHOWN_VALUE];

	uint64_t step_count, listed_count;
	uint64_t unmodelled, first_unmodelled;
	uint64_t gaps;
	const struct replay_thread *listed_thread;
};

/* Returns -1 after reporting why not. Otherwise inquiry_end() must follow. */
int inquiry_begin(struct inquiry *inquiry, const struct question *question);
void inquiry_end(struct inquiry *inquiry);

/* Feed it each step. Returns true, having marked the value, at the first that comes after it. */
bool inquiry_reaches(struct inquiry *inquiry, const struct step *step,
		     const struct replay_item *item);

/* For a trace that has ended first. Returns -1 after reporting that it lacks the instruction. */
int inquiry_reaches_end(struct inquiry *inquiry);

/* Moves to instruction @n, and returns its item. NULL if it cannot be read. */
const struct replay_item *inquiry_revisit(struct inquiry *inquiry, uint64_t n);

/* Counts a step on the way that may have moved data unseen. */
void inquiry_count(struct inquiry *inquiry, const struct step *step);

/* {"reg", "tid", "byte", "size"} or {"addr", "size"}, added to @object. */
void inquiry_put_cells(const struct inquiry *inquiry, json_t *object, uint64_t cell, uint64_t size);

/* An array of such objects. */
json_t *inquiry_runs_json(const struct inquiry *inquiry, const struct runs *runs);

void inquiry_print_value(const struct inquiry *inquiry);

/* @from and @to, which this takes over, are NULL unless the output is JSON. */
void inquiry_print_step(struct inquiry *inquiry, const struct replay_item *item, json_t *from,
			json_t *to);

/* The totals, and what may make the answer incomplete. Returns -1 after an error. */
int inquiry_print_summary(const struct inquiry *inquiry, uint64_t unlisted_findings);

#endif
