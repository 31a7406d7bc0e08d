/* SPDX-License-Identifier: MIT */
/* The processor that ran a trace, where that decides what an instruction's bytes mean. */
#ifndef TIPTOE_CPU_H
#define TIPTOE_CPU_H

#include <jansson.h>

#include "arch/arch.h"

/* Takes the value of --cpu, for every trace that is opened later. Reports a bad one. */
int cpu_choose(const char *words);

/* @arch as the processor in a .meta's `cpu` object runs it. @cpu may be NULL. */
const struct arch *cpu_dialect(const struct arch *arch, const json_t *cpu);

#endif
