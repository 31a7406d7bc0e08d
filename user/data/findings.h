/* SPDX-License-Identifier: MIT */
/* The ends of a value's trail: what it came from, or what it reached. */
#ifndef TIPTOE_FINDINGS_H
#define TIPTOE_FINDINGS_H

#include "common/map.h"
#include "data/inquiry.h"

#define NO_INSTRUCTION UINT64_MAX

/* In the order in which they are listed. */
enum finding_kind {
	FROM_SYSCALL,
	FROM_MAPPING,
	FROM_START,
	FROM_UNMODELLED,
	FROM_UNRECORDED,
	FROM_SIGNAL,
	FROM_CPU,
	FROM_CONSTANT,
	FROM_PADDING,
	TO_SYSCALL,
	TO_BRANCH,
	TO_END,
};

struct finding {
	enum finding_kind kind;
	struct run run;
	uint64_t first_label, last_label; /* of the run's ends; @run.label is that of them all */
	uint64_t last_n; /* that counted towards @times */
	struct file_position source;
	uint64_t n;
	uint64_t times; /* that this instruction did so, @n being the first */
	json_t *json; /* begun by findings_describe() */
};

/* Starts zeroed, but for the first member. */
struct findings {
	bool has_wide_parts; /* of more than a byte */
	struct finding *list;
	size_t count, capacity;
	uint64_t unlisted;
	struct map by_pc; /* for the findings that repeat, one more than their index */
	size_t described;
};

/* @step is NULL for FROM_START and TO_END. */
void findings_add(struct findings *findings, enum finding_kind kind, const struct step *step,
		  const struct run *run, struct file_position source);

/* Adds all that is still marked. */
void findings_add_marks(struct findings *findings, struct inquiry *inquiry, enum finding_kind kind);

/* After the last addition: keeps the first of each kind, and puts them in the order of their @n. */
void findings_choose(struct findings *findings, uint64_t limit);

/* The next instruction that findings_describe() needs, or NO_INSTRUCTION. */
uint64_t findings_wanted(const struct findings *findings);
void findings_describe(struct findings *findings, const struct inquiry *inquiry,
		       const struct qbdt_record *record);

/* By kind, by instruction and by part of the value. findings_print() does it. */
void findings_sort_for_reading(struct findings *findings);

void findings_print(struct findings *findings, const struct inquiry *inquiry, const char *title);
void findings_free(struct findings *findings);

#endif
