/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Shifts and rotations, for their handler and their quick form. */
#ifndef TIPTOE_X64_SHIFT_H
#define TIPTOE_X64_SHIFT_H

#include "x64_core.h"

/*
 * @value is zero-extended, and @count is from 1 to the operand's bits. Each sets CF and OF.
 */
ISA_INLINE u64 x64_shifted(struct x64_flags *flags, u64 value, u32 count, u32 spare, u32 shift,
			   bool by_first_step)
{
	const u64 extended = shift == X64_SAR ? x64_signed(value, spare) : value;
	u64 last, step, result;

	if (shift == X64_SHL) {
		last = value << (count - 1);
		step = (by_first_step ? value : last) << spare;
		*flags = x64_flags_of(last << 1, spare, last << spare >> 63,
				      (step ^ step << 1) >> 63);
		return last << 1;
	}
	last = shift == X64_SAR ? (u64)((s64)extended >> (count - 1)) : value >> (count - 1);
	result = shift == X64_SAR ? (u64)((s64)last >> 1) : last >> 1;
	step = by_first_step ? value : last;
	*flags = x64_flags_of(result, spare, last & 1, shift == X64_SHR ? step << spare >> 63 : 0);
	return result;
}

/* @count is less than the operand's bits. The other four flags stay. */
ISA_INLINE u64 x64_rotated(struct x64_flags *flags, u64 value, u32 count, u32 spare, bool is_right,
			   u32 rule)
{
	const u32 left = is_right ? 64 - spare - count : count;
	const u64 result = value << left | value >> (64 - spare - left);
	const u64 top = result << spare, carry = is_right ? top >> 63 : result & 1;
	/* What is at the top after one step, and before the last. */
	const u64 first = is_right ? value << 63 : value << spare << 1;
	const u64 last = is_right ? top << 1 : result << 63;
	const u64 before = rule & (X64_BY_FIRST_STEP | X64_BY_ALL_STEPS) ? value << spare : last;
	const u64 after = rule & X64_BY_FIRST_STEP ? first : top;

	flags->carries = (flags->carries & ~(X64_CARRY | X64_CARRY_BELOW)) | carry << 63 |
			 (carry ^ (before ^ after) >> 63) << 62;
	return result;
}

static inline enum x64_class x64_shift_class(const struct x64_op *op)
{
	if (op->detail >= X64_ROL)
		return op->reg == X64_CX ? X64_OF_ROTATION_BY_CL : X64_OF_ROTATION;
	return op->detail == X64_SHL ? X64_OF_SHIFT_LEFT : X64_OF_SHIFT_RIGHT;
}

ISA_INLINE u32 x64_count_mask(u32 size)
{
	return size == 8 ? 63 : 31;
}

#endif
