/* SPDX-License-Identifier: MIT */
/*
 * Two threads, taken in step. A thread is deterministic, so a difference in data either follows
 * from an earlier one or has come in from outside. Each gets a cause, and those that follow from
 * addresses alone are let pass.
 */
#ifndef TIPTOE_DIFF_COMPARE_H
#define TIPTOE_DIFF_COMPARE_H

#include "diff/shifts.h"
#include "diff/sources.h"
#include "diff/startup.h"

/* An instruction, as the report needs it. */
struct site {
	bool exists;
	uint64_t n, pc;
	struct module *module;
	uint8_t code[QBDT_MAX_CODE], code_size;
	bool is_syscall;
	uint64_t syscall;
};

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
	struct site sites[2];
	struct value values[2];
};

struct parting {
	bool happened;
	enum cause cause;
	struct site last[2], next[2];
	unsigned int arrivals[2]; /* at @next */
};

struct findings {
	uint64_t tids[2];
	struct difference data; /* the first */
	struct parting flow;
	uint64_t compared;
	uint64_t detours; /* where addresses alone led the runs apart for a while */
	bool met_chance;
};

struct comparison {
	struct run *runs; /* two */
	const struct arch *arch;
	bool is_strict;
	struct shifts *shifts;
	struct startup startups[2];
	struct findings *findings;
	struct site last[2];
	bool met_input;
	bool last_is_chosen; /* code outside --module is followed, but not reported */
	enum cause branch_cause; /* why the last instruction may lead the runs apart */
};

/* compare.c */
void compare_threads(struct comparison *comparison);
bool steps_are_twins(const struct arch *arch, const struct step *a, const struct step *b);
void site_set(struct site *site, const struct step *step);

/* values.c: takes twin steps. The first is for what happened before them. */
void compare_late_writes(struct comparison *comparison, const struct step *const steps[2]);
void compare_values(struct comparison *comparison, const struct step *const steps[2]);

/* alone.c: takes the next step of one run, which has no twin. Its results get at least @least. */
enum cause take_alone(struct comparison *comparison, int side, enum cause least);
void note_arrival(struct run *run, const struct step *step);
void note_late_write(struct run *run, const struct late_write *write, enum cause cause);

/* rejoin.c: takes both runs to where they meet again. If it is not near, it takes no step. */
bool rejoin(struct comparison *comparison);

#endif
