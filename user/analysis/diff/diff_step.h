/* SPDX-License-Identifier: MIT */
/* One thread of a trace as a row of steps, in which one can look ahead. */
#ifndef TIPTOE_DIFF_STEP_H
#define TIPTOE_DIFF_STEP_H

#include "analysis/diff/causes.h"
#include "trace/selection.h"

#define MAX_AHEAD 32768

/* What the kernel or unrecorded code wrote, beyond what an instruction holds. */
struct late_write {
	uint64_t addr, size;
	uint8_t *value; /* NULL if unknown */
	bool is_volatile;
};

/* An instruction, and what happened to its thread since the one before. */
struct diff_step {
	uint64_t n;
	struct qbdt_inst inst;
	const struct qbdt_state *before;
	const struct module *module;
	unsigned int discont;
	bool is_chosen;
	struct registers replaced; /* by an anchor */
	struct late_write *writes;
	size_t write_count;
};

struct diff_run {
	struct cursor *cursor;
	struct selection selection;
	uint64_t tid;
	bool has_tid; /* if not, the first thread to run becomes it */
	struct causes causes;

	/* The rest is diff_step.c's. */
	struct diff_step live; /* it points into the cursor */
	size_t write_capacity, late_bytes;
	struct queued_step **kept; /* a ring of MAX_AHEAD, which come before @live */
	size_t first, count;
	bool has_live, has_ended;
};

/* The trace must be at its start. Returns -1 after reporting a bad selection. */
int diff_run_begin(struct diff_run *run, struct cursor *cursor, const struct selection *selection);
void diff_run_free(struct diff_run *run);

/*
 * The step that is @ahead of the next, or NULL past the end. Ask for them in order, up to
 * MAX_AHEAD. The pointer lasts until the next call for this run.
 */
const struct diff_step *diff_run_peek(struct diff_run *run, size_t ahead);
void diff_run_advance(struct diff_run *run);

#endif
