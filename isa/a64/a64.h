/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * What an A64 instruction does to memory. Pure C over register files: it builds in the kernel and
 * on any little-endian host, keeps no state and touches no memory of the target.
 */
#ifndef TIPTOE_A64_H
#define TIPTOE_A64_H

#include "a64_fields.h"

#define A64_MAX_VL 256
#define A64_USUAL_PAC_MASK 0x007f000000000000ULL

/* Laid out as the kernel's user_pt_regs. x[31] is sp. */
struct a64_regs {
	u64 x[32];
	u64 pc;
	u64 pstate;
};

struct a64_vectors {
	u64 v[32][2];
};

/* Packed as the kernel saves it: 32 Z registers of @vl bytes, 16 predicates and FFR of @vl / 8. */
struct a64_sve {
	u32 vl;
	u8 bytes[32 * A64_MAX_VL + 17 * A64_MAX_VL / 8] __attribute__((aligned(16)));
};

struct a64_state {
	const struct a64_regs *regs;
	const struct a64_vectors *vectors;
	const struct a64_sve *sve; /* only for A64_SVE_MEMORY */
};

enum a64_class {
	A64_MEMORY = 1 << 0, /* may access data: ask a64_accesses() */
	A64_VECTORS = 1 << 1, /* may change a vector register */
	A64_SVE_MEMORY = 1 << 2, /* a64_accesses() needs both states' @sve */
	A64_SYSCALL = 1 << 3,
	A64_LOAD_EXCLUSIVE = 1 << 4,
	A64_STORE_EXCLUSIVE = 1 << 5,
	A64_CLEAR_EXCLUSIVE = 1 << 6,
	A64_BLIND_ATOMIC = 1 << 7, /* an LSE operation or swap that discards the old value */
};

/* Returns a set of enum a64_class. Runs for every instruction. */
unsigned int a64_classify(u32 code);

/*
 * One call of a64_accesses() reports at most this many accesses and bytes of values. An access
 * without a value can have any size.
 */
#define A64_MAX_ACCESSES 128
#define A64_MAX_ACCESS_BYTES 2048

struct a64_sink {
	/*
	 * @size bytes at @addr, which still has its tag. @value is NULL if no register holds it.
	 * A read-modify-write is a read and then a write.
	 */
	void (*access)(struct a64_sink *sink, bool write, u64 addr, u32 size, const void *value);
	u32 zva_size; /* bytes that dc zva clears on this CPU */
	u64 pac_mask; /* where a data pointer has its signature; 0 means bits 54 to 48 */
	u8 scratch[A64_MAX_ACCESS_BYTES]
		__attribute__((aligned(16))); /* keeps stack frames small */
};

/**
 * a64_accesses() - report the accesses of an instruction that has just run without a fault
 *
 * Return: false if the instruction is not understood, so that it may have made others. That
 * includes a store-exclusive or compare-and-swap whose outcome went to the zero register.
 */
bool a64_accesses(u32 code, const struct a64_state *before, const struct a64_state *after,
		  struct a64_sink *sink);

/* The operands of an exclusive access or a blind atomic, which the module emulates. */
struct a64_atomic {
	u64 addr; /* with its tag */
	u32 size; /* 1, 2, 4, 8 or 16 */
	u64 value[2]; /* loaded, to be stored, or the operand; little-endian memory order */
	u64 known[2]; /* the bits of @value that a load left in a register */
	u32 status_reg; /* of a store-exclusive; 31 discards it */
};

/* For an A64_LOAD_EXCLUSIVE that has just run. */
void a64_load_exclusive(u32 code, const struct a64_regs *before, const struct a64_regs *after,
			struct a64_atomic *load);

/*
 * For an A64_STORE_EXCLUSIVE or A64_BLIND_ATOMIC that is about to run. Returns false if the
 * hardware must decide: a misaligned atomic or sp, or an unpredictable encoding.
 */
bool a64_atomic_operands(u32 code, const struct a64_regs *regs, struct a64_atomic *atomic);

/* What an A64_BLIND_ATOMIC stores over @old. */
u64 a64_atomic_result(u32 code, u64 old, u64 operand);

#endif
