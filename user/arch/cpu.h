/* SPDX-License-Identifier: MIT */
/* The processor that runs a trace, where that decides what an instruction's bytes mean. */
#ifndef TIPTOE_CPU_H
#define TIPTOE_CPU_H

#include "arch/arch.h"
#include "util/json.h"

/* What the user has said of it. Starts zeroed. */
struct cpu_choice {
	unsigned int mask, quirks;
};

/* This machine's, as the `cpu` object of a .meta. */
json_t *cpu_describe_native(void);

/* Takes in the value of --cpu. Reports a bad one. */
int cpu_choose(struct cpu_choice *choice, const char *words);

/* @arch as that processor runs it. @cpu may be NULL. */
const struct arch *cpu_dialect(const struct arch *arch, const json_t *cpu,
			       const struct cpu_choice *choice);

#endif
