/* SPDX-License-Identifier: MIT */
/*
 * Two threads, taken in step. A thread is deterministic, so a difference in data either follows
 * from an earlier one or has come in from outside. Each gets a cause, and those that follow from
 * addresses alone are let pass.
 */
#ifndef TIPTOE_COMPARE_H
#define TIPTOE_COMPARE_H

#include "analysis/diff/slides.h"
#include "analysis/diff/sources.h"
#include "analysis/diff/startup.h"

enum difference_kind {
	DIFFERENCE_NONE,
	DIFFERENCE_READ,
	DIFFERENCE_WRITE,
	DIFFERENCE_REGISTER,
	DIFFERENCE_VECTOR,
	DIFFERENCE_FLAGS,
};

struct value {
	uint64_t addr;
	size_t size;
	uint8_t bytes[QBDT_ENTRY_BYTES];
};

struct difference {
	enum difference_kind kind;
	enum cause cause;
	unsigned int number; /* of the register or vector */
	struct cursor_inst insts[2];
	struct value values[2];
};

struct divergence {
	bool happened;
	enum cause cause;
	struct cursor_inst last[2], next[2];
	unsigned int disconts[2]; /* at @next */
};

struct pair_result {
	uint64_t tids[2];
	struct difference data; /* the first */
	struct divergence flow;
	uint64_t compared;
	uint64_t detours; /* where addresses alone led the runs apart for a while */
	bool met_chance;
};

struct comparison {
	struct diff_run *runs; /* two */
	const struct arch *arch;
	bool is_strict;
	struct slides *slides;
	struct startup startups[2];
	struct pair_result *findings;
	struct cursor_inst last[2];
	bool met_input;
	bool last_is_chosen; /* code outside --module is followed, but not reported */
	enum cause branch_cause; /* why the last instruction may lead the runs apart */
};

/* compare.c */
void compare_threads(struct comparison *comparison);
bool compare_steps_match(const struct comparison *comparison, const struct diff_step *a,
			 const struct diff_step *b);
/* Takes the next step of one run, which has no counterpart. Its results get at least @least. */
enum cause compare_take_alone(struct comparison *comparison, int side, enum cause least);

/* compare_values.c: takes matching steps. The first is for what happened before them. */
void compare_late_writes(struct comparison *comparison, const struct diff_step *const steps[2]);
void compare_values(struct comparison *comparison, const struct diff_step *const steps[2]);
/* For one that has no counterpart. */
void compare_note_late_write(struct diff_run *run, const struct late_write *write);

/* rejoin.c: takes both runs to where they meet again. If it is not near, it takes no step. */
bool compare_rejoin(struct comparison *comparison);

#endif
