/* SPDX-License-Identifier: MIT */
/* What an instruction takes in: registers, and what only the system could know. */
#ifndef TIPTOE_SOURCES_H
#define TIPTOE_SOURCES_H

#include "analysis/diff/diff_step.h"

struct sources {
	struct registers values;
	struct registers addresses; /* they only say where a value is */
	bool is_from_cpu; /* a counter, a random number or a system register */
	bool are_unrecorded; /* it also uses what a trace does not hold, such as a predicate */
	bool are_unknown; /* it is not understood, or did what it should not */
};

void sources_add_flags(const struct arch *arch, struct registers *registers);

/* Adds to @sources. Which count can depend on the values, so matching steps may have different ones. */
void sources_add(struct sources *sources, const struct arch *arch, const struct diff_step *step);

/* Why a system call's result, and what it wrote, would differ between two runs. */
enum cause sources_of_syscall(const struct cursor *cursor, const struct qbdt_svc *svc);

#endif
