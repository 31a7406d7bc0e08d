/* SPDX-License-Identifier: MIT */
/* A question that is being answered: the value, its marks, and how steps are shown. */
#ifndef TIPTOE_INQUIRY_H
#define TIPTOE_INQUIRY_H

#include "data/marks.h"
#include "data/question.h"
#include "data/show.h"

#define MAX_SHOWN_VALUE 64

struct kept_step {
	uint64_t n, thread;
	bool is_syscall;
	char *cells; /* for JSON: "from" and "to", as text, which is far smaller */
};

struct inquiry {
	const struct question *question;
	struct steps *steps;
	struct listing listing;
	struct marks marks;

	uint64_t cell, size; /* of the value */
	uint64_t thread, since; /* of instruction n */
	bool is_overwritten; /* by it */
	uint8_t contents[MAX_SHOWN_VALUE];
	uint64_t seen,
		read; /* masks of @contents: last seen before that instruction, or read by it */

	struct kept_step *kept; /* to be listed */
	size_t kept_count, kept_capacity;
	uint64_t step_count, listed_count;
	uint64_t unmodelled, first_unmodelled;
	uint64_t gaps;
};

/* Returns -1 after reporting why not. Otherwise inquiry_end() must follow. */
int inquiry_begin(struct inquiry *inquiry, const struct question *question);
void inquiry_end(struct inquiry *inquiry);

/*
 * Takes the steps before the value; without @visit, more quickly. Returns -1 after reporting that
 * the trace lacks the instruction, or if @visit has returned false.
 */
int inquiry_reach(struct inquiry *inquiry, step_visitor *visit, void *context);

/* Feed it the steps after that, at least that of the first item. */
void inquiry_pass(struct inquiry *inquiry, const struct step *step);

/* Reads on for as long as that can change what the memory in question held, or to the end. */
void inquiry_look_ahead(struct inquiry *inquiry, bool to_end);

/* After that: whether @contents is the whole value. */
bool inquiry_has_contents(const struct inquiry *inquiry);

/* Those bytes of the value, as a run. */
struct run inquiry_run(const struct inquiry *inquiry, uint64_t offset, uint64_t size);

void inquiry_follow_pointers(struct inquiry *inquiry, enum sp_inputs sp_inputs);

/* Moves to instruction @n, and returns its item. NULL if it cannot be read. */
const struct replay_item *inquiry_revisit(struct inquiry *inquiry, uint64_t n);

/* Counts a step on the way that may have moved data unseen. */
void inquiry_count(struct inquiry *inquiry, const struct step *step);

/* {"reg", "tid", "byte", "size"} or {"addr", "size"}, added to @object. */
void inquiry_put_cells(const struct inquiry *inquiry, json_t *object, uint64_t cell, uint64_t size);

void inquiry_print_value(const struct inquiry *inquiry);

/* Counts a chosen instruction that has handled the value, and keeps it if it is to be listed. */
void inquiry_keep_step(struct inquiry *inquiry, const struct step *step, const struct runs *from,
		       const struct runs *to);

/* @item is @step's. */
void inquiry_print_step(struct inquiry *inquiry, const struct replay_item *item,
			const struct kept_step *step);

/* The most lines that the next prints. */
unsigned int inquiry_summary_lines(const struct inquiry *inquiry);

/* The totals, and what may make the answer incomplete. */
void inquiry_print_summary(const struct inquiry *inquiry, uint64_t unlisted_findings);

#endif
