// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Integer vector arithmetic, on all the lanes of a word at once. */
#include "x64_vec.h"

static u64 saturated(u64 a, u64 b, u32 lane, bool subtracts)
{
	const u64 sum = subtracts ? isa_subtract_lanes(a, b, lane) : isa_add_lanes(a, b, lane);
	const u64 overflows = (a ^ sum) & (subtracts ? a ^ b : ~(a ^ b));

	return isa_select(isa_negative_lanes(overflows, lane),
			  isa_negative_lanes(a, lane) ^ ~isa_signs(lane), sum);
}

/* Of the even or the odd lanes, each twice as wide. */
static u64 wide_products(u64 a, u64 b, u32 lane, bool odd, bool a_is_signed, bool b_is_signed)
{
	const u32 shift = odd ? 8 << lane : 0;

	return isa_product(isa_extend_evens(a >> shift, lane, a_is_signed),
			   isa_extend_evens(b >> shift, lane, b_is_signed), lane + 1);
}

static u64 high_products(u64 a, u64 b, bool is_signed)
{
	return isa_select(isa_replicate(0xffff, 2),
			  wide_products(a, b, 1, false, is_signed, is_signed) >> 16,
			  wide_products(a, b, 1, true, is_signed, is_signed));
}

/* pmaddubsw, which saturates, and pmaddwd. */
static u64 sums_of_products(u64 a, u64 b, u32 lane)
{
	const u64 even = wide_products(a, b, lane, false, lane, true);
	const u64 odd = wide_products(a, b, lane, true, lane, true);

	return lane ? isa_add_lanes(even, odd, 2) : saturated(even, odd, 1, false);
}

static u64 sum_of_bytes(u64 word)
{
	return (isa_extend_evens(word, 0, false) + isa_extend_evens(word >> 8, 0, false)) *
		       isa_lane_ones(1) >>
	       48;
}

static u64 shifted(u64 word, u64 count, u32 lane, u32 shift)
{
	const u64 filling = shift == X64_SAR ? isa_negative_lanes(word, lane) : 0;

	if (count >= 8U << lane)
		return filling;
	if (shift == X64_SHL)
		return word << count & isa_replicate(~0ULL << count, lane);
	return isa_select(isa_replicate(isa_lane_mask(lane) >> count, lane), word >> count,
			  filling);
}

static u64 any_shift(const struct x64_op *op, const struct x64_vec *vec, u32 i)
{
	const u32 operation = vec->operation, shift = (operation - X64_V_SHIFT) % 3;
	const u64 a = vec->a[i], b = vec->b[i];

	if (operation < X64_V_SHIFT_BY_WORD)
		return shifted(b, op->immediate, vec->lane, shift);
	if (operation < X64_V_SHIFT_BY_LANE)
		return shifted(a, vec->b[0], vec->lane, shift);
	if (op->flags & X64_WIDE)
		return shifted(a, b, 3, shift);
	return isa_select(~0U, shifted(a, (u32)b, 2, shift), shifted(a, b >> 32, 2, shift));
}

static __attribute__((__noinline__)) u64 rare_word(const struct x64_op *op,
						   const struct x64_vec *vec, u32 i)
{
	const u32 operation = vec->operation, lane = vec->lane;
	const u64 a = vec->a[i], b = vec->b[i];

	switch (operation) {
	case X64_V_MAX_UNSIGNED:
		return isa_unsigned_max(a, b, lane);
	case X64_V_MIN_SIGNED:
		return isa_signed_min(a, b, lane);
	case X64_V_MAX_SIGNED:
		return isa_signed_max(a, b, lane);
	case X64_V_ADD_UNSIGNED:
		return a + isa_unsigned_min(~a, b, lane);
	case X64_V_SUB_UNSIGNED:
		return a - isa_unsigned_min(a, b, lane);
	case X64_V_ADD_SIGNED:
	case X64_V_SUB_SIGNED:
		return saturated(a, b, lane, operation == X64_V_SUB_SIGNED);
	case X64_V_AVERAGE:
		return (a | b) - ((a ^ b) >> 1 & ~isa_signs(lane));
	case X64_V_ABS:
		return isa_select(isa_negative_lanes(b, lane), isa_subtract_lanes(0, b, lane), b);
	case X64_V_MULTIPLY:
		return isa_product(a, b, lane);
	case X64_V_MULTIPLY_HIGH:
	case X64_V_MULTIPLY_HIGH_SIGNED:
		return high_products(a, b, operation == X64_V_MULTIPLY_HIGH_SIGNED);
	case X64_V_MULTIPLY_EVEN:
		return (u64)(u32)a * (u32)b;
	case X64_V_MULTIPLY_EVEN_SIGNED:
		return isa_sign_extend(a, 32) * isa_sign_extend(b, 32);
	case X64_V_MULTIPLY_ADD:
		return sums_of_products(a, b, lane);
	case X64_V_SUM_DISTANCES:
		return sum_of_bytes(isa_unsigned_distance(a, b, 0));
	default:
		return any_shift(op, vec, i);
	}
}

static void test_bits(struct x64_cpu *cpu, const struct x64_vec *vec)
{
	u64 shared = 0, rest = 0;

	for (u32 i = 0; i < vec->words; i++) {
		shared |= vec->a[i] & vec->b[i];
		rest |= ~vec->a[i] & vec->b[i];
	}
	cpu->flags = x64_flags_from(!shared * X64_ZF | !rest * X64_CF);
}

/* The choice is made once, and not for each word. */
#define FOR_EACH_WORD(expression)                       \
	for (u32 i = 0; i < vec->words; i++) {          \
		const u64 a = vec->a[i], b = vec->b[i]; \
                                                        \
		vec->result[i] = (expression);          \
	}                                               \
	break

void x64_vector_integer(struct x64_cpu *cpu, const struct x64_op *op, struct x64_vec *vec)
{
	const u32 lane = vec->lane;

	switch (vec->operation) {
	case X64_V_AND:
		FOR_EACH_WORD(a & b);
	case X64_V_ANDN:
		FOR_EACH_WORD(~a & b);
	case X64_V_OR:
		FOR_EACH_WORD(a | b);
	case X64_V_XOR:
		FOR_EACH_WORD(a ^ b);
	case X64_V_ADD:
		FOR_EACH_WORD(isa_add_lanes(a, b, lane));
	case X64_V_SUB:
		FOR_EACH_WORD(isa_subtract_lanes(a, b, lane));
	case X64_V_EQUAL:
		FOR_EACH_WORD(isa_equal(a, b, lane));
	case X64_V_GREATER:
		FOR_EACH_WORD(isa_greater(a, b, lane));
	case X64_V_MIN_UNSIGNED:
		FOR_EACH_WORD(isa_unsigned_min(a, b, lane));
	case X64_V_TEST:
		test_bits(cpu, vec);
		break;
	default:
		for (u32 i = 0; i < vec->words; i++)
			vec->result[i] = rare_word(op, vec, i);
	}
}
