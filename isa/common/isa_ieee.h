/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * IEEE 754 arithmetic in integers, for the cases that every CPU treats alike in its default mode: zeros
 * and normal numbers, in and out. Anything else sets @refused, and the result means nothing.
 */
#ifndef TIPTOE_ISA_IEEE_H
#define TIPTOE_ISA_IEEE_H

#include "isa_types.h"

/* Numbers are passed as their bits. A single has nothing above bit 31. */
struct isa_fpu {
	bool is_double;
	bool inexact;
	bool refused;
};

/* In the order of A64's fields. */
enum isa_rounding {
	ISA_TIES_TO_EVEN,
	ISA_UPWARD,
	ISA_DOWNWARD,
	ISA_TOWARD_ZERO,
	ISA_TIES_AWAY,
};

struct isa_fixed {
	bool is_signed;
	bool is_64_bit;
	u8 fraction_bits;
};

u64 isa_float_add(struct isa_fpu *fpu, u64 a, u64 b);
u64 isa_float_multiply(struct isa_fpu *fpu, u64 a, u64 b);
u64 isa_float_multiply_add(struct isa_fpu *fpu, u64 a, u64 b, u64 addend);
u64 isa_float_divide(struct isa_fpu *fpu, u64 a, u64 b);
u64 isa_float_square_root(struct isa_fpu *fpu, u64 a);
u64 isa_float_round(struct isa_fpu *fpu, u64 a, enum isa_rounding rounding);
/* Converts to the other precision, and changes @fpu to it. */
u64 isa_float_convert(struct isa_fpu *fpu, u64 a);
u64 isa_float_from_fixed(struct isa_fpu *fpu, u64 value, struct isa_fixed type);
u64 isa_float_to_fixed(struct isa_fpu *fpu, u64 a, struct isa_fixed type,
		       enum isa_rounding rounding);

static inline u64 isa_float_sign(const struct isa_fpu *fpu)
{
	return 1ULL << (fpu->is_double ? 63 : 31);
}

/* An integer that sorts as the number does. Only NaNs are refused. */
static inline s64 isa_float_rank(struct isa_fpu *fpu, u64 a)
{
	s64 magnitude = (s64)(a & ~isa_float_sign(fpu));

	fpu->refused |= magnitude > (fpu->is_double ? 0x7ff0000000000000LL : 0x7f800000LL);
	return a & isa_float_sign(fpu) ? -magnitude : magnitude;
}

#endif
