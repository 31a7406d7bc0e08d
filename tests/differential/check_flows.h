/* SPDX-License-Identifier: MIT */
/*
 * Checks the flows of an instruction against what a CPU does with it:
 *  - every location that changed is written,
 *  - a copy equals its source, and padding is zero,
 *  - a written location keeps its value when all that it is not said to depend on is changed,
 *  - a result that is the same whatever the registers hold depends on none of them.
 */
#ifndef CHECK_H
#define CHECK_H

#include "analysis/semantics/flows.h"
#include "tests/include/random.h"

/* The only memory that an instruction can reach. */
#define DATA_ADDR 0x40000000UL
#define DATA_SIZE 8192
#define LOCS (TAINT_MEMORY + DATA_SIZE)

/* A value for each location, with the data's from TAINT_MEMORY on. */
extern uint8_t before[LOCS], after[LOCS];
extern struct flows flows;

/* Moves the flows' memory to where @before has it. False if some is outside the data. */
bool rebase_flows(void);

/* Says what is wrong with @code, and returns false. The third check needs @probes. */
bool check_flows(const char *code, bool probes);

/* Likewise for the fourth. */
bool check_constant(const char *code);

/* Each architecture supplies these. */
bool is_checked(uint64_t loc);
bool run_again(uint8_t *locs, uint8_t *result);

#endif
