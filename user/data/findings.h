/* SPDX-License-Identifier: MIT */
/* The ends of a value's trail: what it came from, or what it reached. */
#ifndef TIPTOE_FINDINGS_H
#define TIPTOE_FINDINGS_H

#include "common/map.h"
#include "data/inquiry.h"

/* In the order in which they are listed, other things being equal. */
enum finding_kind {
	FROM_SYSCALL,
	FROM_MAPPING,
	FROM_IMAGE,
	FROM_START,
	FROM_UNMODELLED,
	FROM_UNRECORDED,
	FROM_SIGNAL,
	FROM_CPU,
	FROM_ALLOCATOR,
	FROM_CONSTANT,
	FROM_PADDING,
	TO_SYSCALL,
	TO_UNRECORDED,
	TO_STACK,
	TO_BRANCH,
	TO_END,
};

struct finding {
	enum finding_kind kind;
	struct run run; /* its size is 0 if it has no one place */
	struct file_position source; /* its detail may be that of any flow */
	bool is_zeros; /* for FROM_START: those that exec puts after a file's contents */
	uint64_t n, pc; /* @n may be NO_INSTRUCTION */
	uint64_t times; /* that this instruction did so, @n being the first */
	uint64_t last_n; /* that counted towards @times */
	uint64_t group; /* the same for those of a kind that can be summed up together */
	uint64_t others; /* that it sums up besides itself */
	json_t *json; /* about the instruction */
};

/* Starts zeroed, but for the first member. */
struct findings {
	struct inquiry *inquiry;
	struct finding *list;
	size_t count, capacity;
	uint64_t unlisted;
	bool has_sums;
	struct map by_pc; /* for the findings that repeat, one more than their index */
};

/* @finding has its members up to @pc. */
void findings_add(struct findings *findings, const struct finding *finding);

/* Passes on all that is still marked, a register at a time. */
void findings_visit_marks(struct findings *findings, run_visitor *visit, void *context);

/* After the last addition: keeps those that are to be listed, in that order. */
void findings_choose(struct findings *findings);

/* Prints the whole answer; the inquiry's steps must be in order. Returns -1 after an error. */
int findings_print(struct findings *findings, const char *title);
void findings_free(struct findings *findings);

#endif
