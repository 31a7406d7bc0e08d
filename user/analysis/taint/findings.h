/* SPDX-License-Identifier: MIT */
/* The ends of a value's trail: what it came from, or what it reached. */
#ifndef TIPTOE_FINDINGS_H
#define TIPTOE_FINDINGS_H

#include "analysis/taint/query.h"
#include "util/map.h"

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
	struct taint_run run; /* its size is 0 if it has no one location */
	struct file_position source; /* its detail may be that of any flow */
	const struct exec_part *part; /* for FROM_START; or NULL */
	bool is_zeros; /* for FROM_START: those that exec puts after a file's contents */
	uint64_t n, pc; /* @n may be NO_INSTRUCTION */
	uint64_t times; /* that this instruction did so, @n being the first */
	uint64_t last_n; /* that counted towards @times */
	uint64_t group; /* the same for those of a kind that can be summed up together */
	uint64_t others; /* that it sums up besides itself */
};

/* Starts zeroed, but for the first member. */
struct findings {
	struct query *query;
	struct finding *list;
	size_t count, capacity;
	uint64_t unlisted;
	bool has_sums;
	struct map by_pc; /* for the findings that repeat, one more than their index */
};

/* @finding has its members up to @pc. */
void findings_add(struct findings *findings, const struct finding *finding);

/* Passes on all that is still tainted, a register at a time. */
void findings_visit_tainted(struct findings *findings, run_visitor *visit, void *context);

/*
 * After the last addition: keeps those that are to be listed, in that order. Returns -1 after
 * reporting that there is no answer.
 */
int findings_choose(struct findings *findings);

/* Each fills @findings for its query, which has begun. It returns as findings_choose() does. */
int findings_of_origin(struct findings *findings);
int findings_of_taint(struct findings *findings);

void findings_free(struct findings *findings);

#endif
