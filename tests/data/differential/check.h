/* SPDX-License-Identifier: MIT */
/*
 * Holds the flows of an instruction to what a CPU does with it:
 *  - every cell that changed is written,
 *  - a copy equals its source, and padding is zero,
 *  - a written cell keeps its value when all that it is not said to depend on is changed,
 *  - a result that is the same whatever the registers hold depends on none of them.
 */
#ifndef CHECK_H
#define CHECK_H

#include "data/flows.h"

/* The only memory that an instruction can reach. */
#define DATA_ADDR 0x40000000UL
#define DATA_SIZE 8192
#define CELLS (CELL_MEMORY + DATA_SIZE)

/* A value for each cell, with the data's from CELL_MEMORY on. */
extern uint8_t before[CELLS], after[CELLS];
extern struct flows flows;

uint64_t noise(void);
void fill_with_noise(uint8_t *cells);

/* Moves the flows' memory to where @before has it. False if some is outside the data. */
bool rebase_flows(void);

/* Says what is wrong with @code, and returns false. The third check needs @probes. */
bool check_flows(const char *code, bool probes);

/* Likewise for the fourth. */
bool check_constant(const char *code);

/* Each architecture supplies these. */
bool is_checked(uint64_t cell);
bool run_again(uint8_t *cells, uint8_t *result);

#endif
