/* SPDX-License-Identifier: MIT */
/* What an instruction takes in: registers, and what only the system could know. */
#ifndef TIPTOE_DIFF_SOURCES_H
#define TIPTOE_DIFF_SOURCES_H

#include "diff/step.h"

struct sources {
	struct registers values;
	struct registers addresses; /* they only say where a value is */
	bool is_from_cpu; /* a counter, a random number or a system register */
	bool are_unrecorded; /* it also uses what a trace does not hold, such as a predicate */
	bool are_unknown; /* it is not understood, or did what it should not */
};

void registers_add_flags(const struct arch *arch, struct registers *registers);

/* Adds to @sources. Which count can depend on the values, so twins may have different ones. */
void sources_add(struct sources *sources, const struct arch *arch, const struct step *step);

/* Why a system call's result, and what it wrote, would differ between two runs. */
enum cause syscall_cause(const struct replay *trace, const struct qbdt_svc *svc);

/* Finds the random bytes and the arguments that the kernel puts on a new process's stack. */
struct startup {
	uint64_t sp; /* at the first instruction */
	uint64_t strings; /* where the arguments and the environment begin, or 0 */
	uint64_t random_at; /* where the pointer to the random bytes is */
	bool has_found_random;
	const json_t *command, *other_command; /* NULL unless they are known to be the arguments */
};

void startup_init(struct startup *startup, const struct run *run, const struct step *first,
		  const struct replay *other);

/* Gives them their causes in @run, as soon as @step reads a pointer to them. */
void startup_watch(struct startup *startup, struct run *run, const struct step *step);

/* Whether @addr may be among the arguments, the environment or the auxiliary vector. */
bool startup_holds(const struct startup *startup, uint64_t addr);

#endif
