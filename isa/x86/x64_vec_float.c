// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Floating point, in the default mode. Infinities, NaNs and denormals go to the hardware. */
#include "isa/common/isa_ieee.h"
#include "x64_vec.h"

#define MXCSR_INEXACT 0x20
#define MXCSR_MODE 0x7f80 /* the rounding and the masks */
#define MXCSR_DEFAULT 0x1f80
#define ROUND_AS_MXCSR 4
#define ROUND_QUIETLY 8

/* Negative, zero or positive. Comparing a denormal raises a flag of its own. */
static int compare(struct isa_fpu *fpu, u64 a, u64 b)
{
	const u64 smallest = 1ULL << (fpu->is_double ? 52 : 23), rest = isa_float_sign(fpu) - 1;
	const s64 first = isa_float_rank(fpu, a), second = isa_float_rank(fpu, b);

	fpu->refused |= (a & rest) - 1 < smallest - 1 || (b & rest) - 1 < smallest - 1;
	return (first > second) - (first < second);
}

/* No operand is a NaN, so only the predicate's low four bits matter. */
static bool satisfies(int order, u32 predicate)
{
	const bool holds[] = { order == 0, order < 0, order <= 0, false };

	return holds[predicate & 3] != (predicate >> 2 & 1);
}

static u64 round_to_integer(struct isa_fpu *fpu, u64 value, u32 mode)
{
	static const u8 roundings[] = { ISA_TIES_TO_EVEN, ISA_DOWNWARD, ISA_UPWARD,
					ISA_TOWARD_ZERO };

	value = isa_float_round(fpu, value, roundings[mode & ROUND_AS_MXCSR ? 0 : mode & 3]);
	fpu->inexact &= !(mode & ROUND_QUIETLY);
	return value;
}

static u64 fuse(struct isa_fpu *fpu, u32 variant, u64 first, u64 second, u64 third)
{
	const u64 sign = isa_float_sign(fpu), order = variant / 4;

	return isa_float_multiply_add(fpu, (order == 2 ? second : first) ^ (variant & 2 ? sign : 0),
				      order == 1 ? second : third,
				      (order == 0 ? second :
				       order == 1 ? third :
						    first) ^
					      (variant & 1 ? sign : 0));
}

static u64 compute(struct isa_fpu *fpu, const struct x64_op *op, u32 operation, u64 a, u64 b)
{
	switch (operation) {
	case X64_F_ADD:
		return isa_float_add(fpu, a, b);
	case X64_F_SUB:
		return isa_float_add(fpu, a, b ^ isa_float_sign(fpu));
	case X64_F_MULTIPLY:
		return isa_float_multiply(fpu, a, b);
	case X64_F_DIVIDE:
		return isa_float_divide(fpu, a, b);
	case X64_F_MIN:
		return compare(fpu, a, b) < 0 ? a : b;
	case X64_F_MAX:
		return compare(fpu, a, b) > 0 ? a : b;
	case X64_F_ROOT:
		return isa_float_square_root(fpu, b);
	case X64_F_ROUND:
		return round_to_integer(fpu, b, op->immediate);
	case X64_F_MASK_IF:
		fpu->refused |= op->immediate >= (op->flags & X64_VEX ? 32 : 8);
		return -(u64)satisfies(compare(fpu, a, b), op->immediate);
	default:
		return isa_float_convert(fpu, b);
	}
}

/* The rest of the result is that of @rest. */
static void put_scalar(struct x64_vec *vec, const struct isa_fpu *fpu, const u64 *rest, u64 value)
{
	vec->result[0] = isa_select(fpu->is_double ? ~0ULL : ~0U, value, rest[0]);
	vec->result[1] = rest[1];
}

bool x64_vector_float(struct x64_cpu *cpu, const struct x64_op *op, struct x64_vec *vec)
{
	const u32 operation = vec->operation;
	const u32 lane = operation >= X64_F_FUSED ? (u32)__builtin_ctz(op->size) : vec->lane;
	const struct isa_fixed integer = { true, op->flags & X64_WIDE, 0 };
	const u64 a = isa_lane(vec->a, 0, lane), b = isa_lane(vec->b, 0, lane);
	const u64 *old = cpu->xmm[op->result % X64_VECTORS];
	struct isa_fpu fpu = { .is_double = lane == 3 };
	int order = 0;

	if (operation == X64_F_COMPARE)
		order = compare(&fpu, a, b);
	else if (operation == X64_F_FROM_INTEGER)
		put_scalar(vec, &fpu, vec->a, isa_float_from_fixed(&fpu, vec->b[0], integer));
	else if (operation == X64_F_TO_INTEGER || operation == X64_F_TRUNCATE)
		vec->result[0] = isa_float_to_fixed(&fpu, b, integer,
						    operation == X64_F_TRUNCATE ? ISA_TOWARD_ZERO :
										  ISA_TIES_TO_EVEN);
	else if (operation >= X64_F_FUSED)
		put_scalar(vec, &fpu, old,
			   fuse(&fpu, operation - X64_F_FUSED, isa_lane(old, 0, lane), a, b));
	else if (op->size < 16)
		put_scalar(vec, &fpu, vec->a, compute(&fpu, op, operation, a, b));
	else
		for (u32 i = 0; i < (u32)op->size >> lane; i++)
			x64_put_lane(vec->result, i, lane,
				     compute(&fpu, op, operation, isa_lane(vec->a, i, lane),
					     isa_lane(vec->b, i, lane)));
	if (fpu.refused || (cpu->mxcsr & MXCSR_MODE) != MXCSR_DEFAULT)
		return false;
	cpu->mxcsr |= fpu.inexact * MXCSR_INEXACT;
	if (operation == X64_F_COMPARE)
		cpu->flags = x64_flags_from(!order * X64_ZF | (order < 0) * X64_CF);
	return true;
}
