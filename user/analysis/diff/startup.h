/* SPDX-License-Identifier: MIT */
/* Finds the random bytes and the arguments that the kernel puts on a new process's stack. */
#ifndef TIPTOE_STARTUP_H
#define TIPTOE_STARTUP_H

#include "analysis/diff/diff_step.h"

struct startup {
	uint64_t sp; /* at the first instruction */
	uint64_t strings; /* where the arguments and the environment begin, or 0 */
	uint64_t random_at; /* where the pointer to the random bytes is */
	bool has_found_random;
	const json_t *command, *other_command; /* NULL unless they are known to be the arguments */
};

void startup_init(struct startup *startup, const struct diff_run *run,
		  const struct diff_step *first, const struct cursor *other);

/* Gives them their causes in @run, as soon as @step reads a pointer to them. */
void startup_watch(struct startup *startup, struct diff_run *run, const struct diff_step *step);

/* Whether @addr may be among the arguments, the environment or the auxiliary vector. */
bool startup_holds(const struct startup *startup, uint64_t addr);

#endif
