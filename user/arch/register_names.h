/* SPDX-License-Identifier: MIT */
/* The names of registers, and their locations. */
#ifndef TIPTOE_REGISTER_NAMES_H
#define TIPTOE_REGISTER_NAMES_H

#include "arch/arch.h"

#define MAX_REGISTER_NAME 16
#define MAX_VECTOR_BYTES 256

/* In the order of the bits of nzcv. On x86, V is OF and N is SF. */
enum flag {
	FLAG_V,
	FLAG_C,
	FLAG_Z,
	FLAG_N,
	FLAG_PARITY,
	FLAG_HALF_CARRY,
	FLAG_DIRECTION,
	FLAG_COUNT
};

/* A taint location, loc for short, is a byte of a register or of memory, a flag, or a bit of a predicate. */
enum taint_location {
	TAINT_FLAGS = QBDT_MAX_SLOTS * 8,
	TAINT_BRANCH = TAINT_FLAGS + 8, /* the choice of the next instruction */
	TAINT_KERNEL, /* what a system call is given */
	TAINT_STACK, /* how far the stack pointer moves */
	TAINT_THREAD_POINTER = TAINT_FLAGS + 16,
	TAINT_RESULT = TAINT_FLAGS + 24, /* for a decoder's own use; no flow is left with it */
	TAINT_ZERO = 512, /* reads as zeros and keeps nothing, up to TAINT_VECTORS */
	TAINT_VECTORS = 1024,
	TAINT_PREDICATES = TAINT_VECTORS + QBDT_VECTORS * MAX_VECTOR_BYTES,
	TAINT_MEMORY = 1 << 14,
};

static inline uint64_t reg_loc(unsigned int slot)
{
	return slot * UINT64_C(8);
}

struct named_register {
	char name[MAX_REGISTER_NAME];
	uint64_t loc, size;
};

/* Takes any of a register's usual names, such as w0, lr, q3, al or nzcv, in either case. */
bool register_called(const struct arch *arch, const char *name, struct named_register *reg);

/* Whether it is a whole general register. */
bool register_is_address(const struct arch *arch, const struct named_register *reg);

/* The whole register that holds @loc. Returns false if there is none. */
bool register_holding(const struct arch *arch, uint64_t loc, struct named_register *reg);

#endif
