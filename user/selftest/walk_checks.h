/* SPDX-License-Identifier: MIT */
/* What routine_walk() does at each step. A check says in a KTAP note where a trace differs. */
#ifndef TIPTOE_WALK_CHECKS_H
#define TIPTOE_WALK_CHECKS_H

#include "selftest/parsed_trace.h"
#include "selftest/routines.h"

#define WALK_STEPS 15

enum walk_aspect {
	WALK_PCS = 0, /* always checked */
	WALK_REGISTERS = 1 << 0,
	WALK_MEMORY = 1 << 1,
	WALK_ALL = WALK_REGISTERS | WALK_MEMORY,
};

/* The index of the first instruction that begins a walk, or else the count of them all. */
size_t walk_find(const struct parsed_trace *parsed);

/* The instructions from index @at must be a walk over @words, from its step @first on. */
bool walk_matches(const struct parsed_trace *parsed, size_t at, size_t first, const uint64_t *words,
		  enum walk_aspect aspects);

/* The first step that runs @line. */
size_t walk_step_of(enum walk_line line);

#endif
