/* SPDX-License-Identifier: MIT */
/* The selftest's machine code. Each routine does the same, line for line, on both architectures. */
#ifndef TIPTOE_ROUTINES_H
#define TIPTOE_ROUTINES_H

#include <stdint.h>
#include <ucontext.h>

#include "qbdt.h"

/* The instructions of routine_walk(), in the order of their addresses. */
enum walk_line {
	WALK_SET_COUNT, /* count = 2 */
	WALK_LOAD, /* value = words[0] */
	WALK_DOUBLE, /* value += value */
	WALK_STORE, /* words[count] = value */
	WALK_COUNT_DOWN, /* count -= 1 */
	WALK_LOOP, /* back to WALK_DOUBLE, unless that gave 0 */
	WALK_LOAD_BYTE, /* value = byte 1 */
	WALK_STORE_HALF, /* 2 bytes of it to words[3] */
	WALK_LOAD_VECTOR, /* words[0] and words[1] into the first vector register */
	WALK_STORE_VECTOR, /* and from there to words[4] and words[5] */
	WALK_RETURN,
};

#define WALK_WORDS 6

void routine_walk(uint64_t *words);
extern const uint32_t walk_offsets[]; /* by enum walk_line, as the assembler placed them */
extern const unsigned int walk_value_slot, walk_count_slot;

/* Makes a system call, at routine_call_site. Returns what the kernel does. */
long routine_call(long number, const uint64_t args[QBDT_SVC_ARGS]);
extern const char routine_call_site[], routine_call_done[];

/* Its first instruction is the load. */
uint64_t routine_load(const void *address);

/* Adds 1 atomically, @times times. */
void routine_count(uint64_t *counter, uint64_t times);

/* They all lie between these. */
extern const char routines_start[], routines_end[];

bool routines_has_zero_flag(const struct qbdt_state *state);
bool routines_has_step_flag(const ucontext_t *frame);

#endif
