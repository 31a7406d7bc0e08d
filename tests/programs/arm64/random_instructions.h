/* SPDX-License-Identifier: MIT */
/*
 * The file that random_instructions writes and random_instructions_run maps at FILE_AT: a header,
 * some states of all the registers, and the cases. Each case is one instruction and a state.
 */
#ifndef RANDOM_INSTRUCTIONS_H
#define RANDOM_INSTRUCTIONS_H

#include <stdint.h>

/* The runner's ways out of a case, which are within a branch's reach of every case. */
#define EXITS_AT 0x800000
#define EXIT_FELL_THROUGH EXITS_AT
#define EXIT_BRANCHED (EXITS_AT + 4)
#define FILE_AT 0x1000000
#define MAX_CASES 2000000

/* After the arena come a read-only page and a hole. No random index reaches anything else. */
#define ARENA_AT 0x200000000000
#define ARENA_SIZE 0x30000
#define PAGE 0x10000

#define STATES 512
#define MAX_VL 64

enum extent {
	GENERAL,
	WITH_VECTORS,
	WITH_SVE,
};

struct state {
	uint64_t x[32];
	uint64_t nzcv;
	uint64_t fpsr;
	uint64_t v[32][2];
	uint64_t sve[(16 * MAX_VL / 8 + 32 * MAX_VL) / 8]; /* the predicates first */
};

struct test_case {
	uint32_t load_x30;
	uint32_t code;
	uint32_t fall_through;
	uint32_t landing_pad;
	uint32_t branch;
	uint16_t state;
	uint8_t extent;
	uint8_t fpcr; /* its bits 25 to 22 */
	uint64_t x30;
	/* In place of the state's. */
	uint64_t rn;
	uint64_t rm;
};

struct case_file {
	uint64_t count;
	uint64_t vl;
	uint64_t arena[ARENA_SIZE / 8];
	struct state states[STATES];
	struct test_case cases[];
};

#endif
