/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * IEEE 754 arithmetic in integers, for the cases that every CPU treats alike when FPCR is 0: zeros
 * and normal numbers, in and out. Anything else sets @refused, and the result means nothing.
 */
#ifndef TIPTOE_A64_VEC_IEEE_H
#define TIPTOE_A64_VEC_IEEE_H

#include "a64_run.h"

/* Numbers are passed as their bits. A single has nothing above bit 31. */
struct a64_fpu {
	bool is_double;
	bool inexact;
	bool refused;
};

/* In the order of the instructions' own fields. */
enum a64_rounding {
	A64_TIES_TO_EVEN,
	A64_UPWARD,
	A64_DOWNWARD,
	A64_TOWARD_ZERO,
	A64_TIES_AWAY,
};

struct a64_fixed {
	bool is_signed;
	bool is_64_bit;
	u8 fraction_bits;
};

u64 a64_float_add(struct a64_fpu *fpu, u64 a, u64 b);
u64 a64_float_multiply(struct a64_fpu *fpu, u64 a, u64 b);
u64 a64_float_multiply_add(struct a64_fpu *fpu, u64 a, u64 b, u64 addend);
u64 a64_float_divide(struct a64_fpu *fpu, u64 a, u64 b);
u64 a64_float_square_root(struct a64_fpu *fpu, u64 a);
u64 a64_float_round(struct a64_fpu *fpu, u64 a, enum a64_rounding rounding);
/* Converts to the other precision, and changes @fpu to it. */
u64 a64_float_convert(struct a64_fpu *fpu, u64 a);
u64 a64_float_from_fixed(struct a64_fpu *fpu, u64 value, struct a64_fixed type);
u64 a64_float_to_fixed(struct a64_fpu *fpu, u64 a, struct a64_fixed type,
		       enum a64_rounding rounding);

static inline u64 a64_float_sign(const struct a64_fpu *fpu)
{
	return 1ULL << (fpu->is_double ? 63 : 31);
}

/* An integer that sorts as the number does. Only NaNs are refused. */
static inline s64 a64_float_rank(struct a64_fpu *fpu, u64 a)
{
	s64 magnitude = (s64)(a & ~a64_float_sign(fpu));

	fpu->refused |= magnitude > (fpu->is_double ? 0x7ff0000000000000LL : 0x7f800000LL);
	return a & a64_float_sign(fpu) ? -magnitude : magnitude;
}

/* Expands the eight bits that fmov has room for. */
static inline u64 a64_float_immediate(u32 imm, bool is_double)
{
	u64 sign = imm >> 7, rest = imm & 0x3f;

	if (is_double)
		return sign << 63 | ((imm & 0x40 ? 0x3fc0 : 0x4000) | rest) << 48;
	return sign << 31 | ((imm & 0x40 ? 0x7c0 : 0x800) | rest) << 19;
}

#endif
