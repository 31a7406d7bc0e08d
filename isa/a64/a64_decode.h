/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Shared by the parts of the decoder. */
#ifndef TIPTOE_A64_DECODE_H
#define TIPTOE_A64_DECODE_H

#include "a64.h"

/* An instruction that has run. */
struct a64_step {
	u32 code;
	const struct a64_state *before;
	const struct a64_state *after;
	struct a64_sink *sink;
};

/* Memory holds the first lane of each register in turn, then the second of each, and so on. */
struct a64_layout {
	u32 registers;
	u32 lane_size;
	u32 start; /* the bytes of each register that are transferred */
	u32 end;
};

/* For an Advanced SIMD structure load or store. Returns false if it is unallocated. */
bool a64_structure_layout(u32 code, struct a64_layout *layout);

/* Each reports the accesses of one group of encodings, and returns as a64_accesses() does. */
bool a64_literal(const struct a64_step *step);
bool a64_register(const struct a64_step *step);
bool a64_authenticated(const struct a64_step *step);
bool a64_pair(const struct a64_step *step);
bool a64_ordered(const struct a64_step *step);
bool a64_rcpc(const struct a64_step *step);
bool a64_exclusive(const struct a64_step *step);
bool a64_compare_and_swap(const struct a64_step *step);
bool a64_read_modify_write(const struct a64_step *step);
bool a64_read_modify_write_pair(const struct a64_step *step);
bool a64_structures(const struct a64_step *step);
bool a64_sve_memory(const struct a64_step *step);
bool a64_copy_or_set(const struct a64_step *step);

static inline u64 a64_x(const struct a64_regs *regs, u32 reg)
{
	return reg == A64_ZR ? 0 : regs->x[reg];
}

static inline u64 a64_base(const struct a64_step *step)
{
	return step->before->regs->x[a64_rn(step->code)];
}

/* The state whose registers hold what was transferred. */
static inline const struct a64_state *a64_holder(const struct a64_step *step, bool write)
{
	return write ? step->before : step->after;
}

static inline void a64_report(const struct a64_step *step, bool write, u64 addr, u32 size,
			      const void *value)
{
	step->sink->access(step->sink, write, addr, size, value);
}

static inline void a64_report_fill(const struct a64_step *step, u64 addr, u32 size, u8 byte)
{
	bool fits = size <= A64_MAX_ACCESS_BYTES;

	a64_report(step, true, addr, size, fits ? memset(step->sink->scratch, byte, size) : NULL);
}

static inline bool a64_is_copy_or_set(u32 code)
{
	return a64_matches(code, 0xfb200c00, 0x19000400);
}

/* ldxr, ldxp, ldtxr and their stores. */
static inline bool a64_is_exclusive(u32 code)
{
	return a64_matches(code, 0x3fa00000, 0x08000000) ||
	       a64_matches(code, 0xbfa00000, 0x88200000) ||
	       a64_matches(code, 0xbfa00000, 0x89000000);
}

static inline bool a64_is_prefetch(u32 code)
{
	return a64_matches(code, 0xffc00000, 0xf9800000) || /* prfm, immediate */
	       a64_matches(code, 0xffe04c00, 0xf8a04800) || /* prfm, register; rprfm */
	       a64_matches(code, 0xffe00c00, 0xf8800000); /* prfum */
}

/* ld<op> and swp. */
static inline bool a64_is_read_modify_write(u32 code)
{
	return a64_matches(code, 0x3f200c00, 0x38200000) && a64_bits(code, 15, 12) <= 8;
}

#endif
