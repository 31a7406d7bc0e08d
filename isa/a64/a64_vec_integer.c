// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Integer vector arithmetic. An operation works on all the lanes of a word at once, and a template
 * says which words it is given. Saturating instructions are left to the hardware.
 */
#include "a64_vec.h"

typedef u64 (*operation)(u64 a, u64 b, u32 size);

static inline u64 second(u64 a, u64 b, u32 size)
{
	(void)a, (void)size;
	return b;
}

static inline u64 signed_distance(u64 a, u64 b, u32 size)
{
	return isa_unsigned_distance(a ^ isa_signs(size), b ^ isa_signs(size), size);
}

/* Defines a handler whose result in each word is an expression of the same words of d, n and m. */
#define BITWISE(name, expression)                          \
	static inline u64 name##_word(u64 d, u64 n, u64 m) \
	{                                                  \
		(void)d, (void)m;                          \
		return expression;                         \
	}                                                  \
	A64_VEC_HANDLER(name, bitwise, name##_word)

A64_TEMPLATE bool bitwise(struct a64_cpu *cpu, u32 code, u64 (*op)(u64 d, u64 n, u64 m))
{
	const u64 *d = a64_vd(cpu, code), *n = a64_vn(cpu, code), *m = a64_vm(cpu, code);

	return a64_put_vector(cpu, code, op(d[0], n[0], m[0]), op(d[1], n[1], m[1]));
}

BITWISE(vector_and, (n & m))
BITWISE(vector_bic, (n & ~m))
BITWISE(vector_orr, (n | m))
BITWISE(vector_orn, (n | ~m))
BITWISE(vector_eor, (n ^ m))
BITWISE(vector_not, ~n)
BITWISE(bsl, isa_select(d, n, m))
BITWISE(bit, isa_select(m, n, d))
BITWISE(bif, isa_select(m, d, n))
BITWISE(cnt, isa_bits_in_bytes(n))

A64_TEMPLATE bool apply(struct a64_cpu *cpu, u32 code, operation op, const u64 *a, const u64 *b)
{
	u32 size = a64_size(code);

	return a64_put_vector(cpu, code, op(a[0], b[0], size), op(a[1], b[1], size));
}

A64_TEMPLATE bool same(struct a64_cpu *cpu, u32 code, operation op)
{
	return apply(cpu, code, op, a64_vn(cpu, code), a64_vm(cpu, code));
}

A64_VEC_HANDLER(add, same, isa_add_lanes)
A64_VEC_HANDLER(sub, same, isa_subtract_lanes)
A64_VEC_HANDLER(cmtst, same, isa_share_bits)
A64_VEC_HANDLER(cmeq, same, isa_equal)
A64_VEC_HANDLER(cmhs, same, isa_higher_or_same)
A64_VEC_HANDLER(cmhi, same, isa_higher)
A64_VEC_HANDLER(cmge, same, isa_greater_or_equal)
A64_VEC_HANDLER(cmgt, same, isa_greater)
A64_VEC_HANDLER(vector_umax, same, isa_unsigned_max)
A64_VEC_HANDLER(vector_umin, same, isa_unsigned_min)
A64_VEC_HANDLER(smax, same, isa_signed_max)
A64_VEC_HANDLER(smin, same, isa_signed_min)
A64_VEC_HANDLER(uabd, same, isa_unsigned_distance)
A64_VEC_HANDLER(sabd, same, signed_distance)

static const u64 zeros[2];

A64_TEMPLATE bool zero_second(struct a64_cpu *cpu, u32 code, operation op)
{
	return apply(cpu, code, op, a64_vn(cpu, code), zeros);
}

A64_TEMPLATE bool zero_first(struct a64_cpu *cpu, u32 code, operation op)
{
	return apply(cpu, code, op, zeros, a64_vn(cpu, code));
}

A64_VEC_HANDLER(cmeq_zero, zero_second, isa_equal)
A64_VEC_HANDLER(cmge_zero, zero_second, isa_greater_or_equal)
A64_VEC_HANDLER(cmgt_zero, zero_second, isa_greater)
A64_VEC_HANDLER(cmle_zero, zero_first, isa_greater_or_equal)
A64_VEC_HANDLER(cmlt_zero, zero_first, isa_greater)
A64_VEC_HANDLER(vector_abs, zero_second, signed_distance)
A64_VEC_HANDLER(neg, zero_first, isa_subtract_lanes)

static inline bool is_by_element(u32 code)
{
	return a64_bit(code, 24);
}

static inline u64 factor(const struct a64_cpu *cpu, u32 code, u32 word)
{
	return is_by_element(code) ? a64_element(cpu, code, a64_size(code)) :
				     a64_vm(cpu, code)[word];
}

/* @merge takes the old value of Vd and the result, here and below. */
A64_TEMPLATE bool multiply(struct a64_cpu *cpu, u32 code, operation merge)
{
	const u64 *n = a64_vn(cpu, code);
	const u64 products[2] = { isa_product(n[0], factor(cpu, code, 0), a64_size(code)),
				  isa_product(n[1], factor(cpu, code, 1), a64_size(code)) };

	return apply(cpu, code, merge, a64_vd(cpu, code), products);
}

A64_VEC_HANDLER(mul, multiply, second)
A64_VEC_HANDLER(mla, multiply, isa_add_lanes)
A64_VEC_HANDLER(mls, multiply, isa_subtract_lanes)

A64_TEMPLATE u64 pairs(u64 low, u64 high, u32 size, operation op)
{
	u32 bits = 8 << size;

	if (size == 3)
		return op(low, high, size);
	return isa_unzip(op(low, low >> bits, size), op(high, high >> bits, size), size, false);
}

A64_TEMPLATE bool pairwise(struct a64_cpu *cpu, u32 code, operation op)
{
	const u64 *n = a64_vn(cpu, code), *m = a64_vm(cpu, code);
	u32 size = a64_size(code);
	u64 low;

	if (!a64_is_full(code))
		return a64_put_words(cpu, code, pairs(n[0], m[0], size, op), 0);
	low = pairs(n[0], n[1], size, op);
	/* String functions name one register twice. */
	return a64_put_words(cpu, code, low, n == m ? low : pairs(m[0], m[1], size, op));
}

A64_VEC_HANDLER(addp, pairwise, isa_add_lanes)
A64_VEC_HANDLER(umaxp, pairwise, isa_unsigned_max)
A64_VEC_HANDLER(uminp, pairwise, isa_unsigned_min)
A64_VEC_HANDLER(smaxp, pairwise, isa_signed_max)
A64_VEC_HANDLER(sminp, pairwise, isa_signed_min)

A64_TEMPLATE bool reduce(struct a64_cpu *cpu, u32 code, operation op, const u64 *words, u32 size)
{
	u64 word = a64_bit(code, 30) ? op(words[0], words[1], size) : words[0];

	for (u32 shift = 32; shift >= 8U << size; shift /= 2)
		word = op(word, word >> shift, size);
	return a64_put_words(cpu, code, word & isa_lane_mask(size), 0);
}

A64_TEMPLATE bool across(struct a64_cpu *cpu, u32 code, operation op)
{
	return reduce(cpu, code, op, a64_vn(cpu, code), a64_size(code));
}

A64_VEC_HANDLER(addv, across, isa_add_lanes)
A64_VEC_HANDLER(umaxv, across, isa_unsigned_max)
A64_VEC_HANDLER(uminv, across, isa_unsigned_min)
A64_VEC_HANDLER(smaxv, across, isa_signed_max)
A64_VEC_HANDLER(sminv, across, isa_signed_min)

static inline bool is_signed(u32 code)
{
	return !a64_bit(code, 29);
}

static u64 long_pair_sums(u64 word, u32 code)
{
	u32 size = a64_size(code);

	return isa_add_lanes(isa_extend_evens(word, size, is_signed(code)),
			     isa_extend_evens(word >> (8 << size), size, is_signed(code)),
			     size + 1);
}

static bool addlv(struct a64_cpu *cpu, u32 code)
{
	const u64 *n = a64_vn(cpu, code);
	const u64 sums[2] = { long_pair_sums(n[0], code), long_pair_sums(n[1], code) };

	return reduce(cpu, code, isa_add_lanes, sums, a64_size(code) + 1);
}

A64_TEMPLATE bool long_pairwise(struct a64_cpu *cpu, u32 code, operation merge)
{
	const u64 *d = a64_vd(cpu, code), *n = a64_vn(cpu, code);
	u32 wide = a64_size(code) + 1;

	return a64_put_vector(cpu, code, merge(d[0], long_pair_sums(n[0], code), wide),
			      merge(d[1], long_pair_sums(n[1], code), wide));
}

A64_VEC_HANDLER(addlp, long_pairwise, second)
A64_VEC_HANDLER(adalp, long_pairwise, isa_add_lanes)

static inline u64 widened(u32 half, u32 code)
{
	return isa_widen(half, a64_size(code), is_signed(code));
}

A64_TEMPLATE bool lengthen(struct a64_cpu *cpu, u32 code, operation op, operation merge)
{
	u32 wide = a64_size(code) + 1, part = a64_is_full(code);
	u64 n = a64_vn(cpu, code)[part], m = factor(cpu, code, part);
	u64 low = op(widened(n, code), widened(m, code), wide);
	u64 high = op(widened(n >> 32, code), widened(m >> 32, code), wide);
	const u64 *d = a64_vd(cpu, code);

	return a64_put_words(cpu, code, merge(d[0], low, wide), merge(d[1], high, wide));
}

A64_VEC_HANDLER(addl, lengthen, isa_add_lanes, second)
A64_VEC_HANDLER(subl, lengthen, isa_subtract_lanes, second)
A64_VEC_HANDLER(abdl, lengthen, signed_distance, second)
A64_VEC_HANDLER(abal, lengthen, signed_distance, isa_add_lanes)
A64_VEC_HANDLER(mull, lengthen, isa_product, second)
A64_VEC_HANDLER(mlal, lengthen, isa_product, isa_add_lanes)
A64_VEC_HANDLER(mlsl, lengthen, isa_product, isa_subtract_lanes)

A64_TEMPLATE bool wide_and_narrow(struct a64_cpu *cpu, u32 code, operation op)
{
	u64 m = a64_vm(cpu, code)[a64_is_full(code)];
	const u64 *n = a64_vn(cpu, code);
	u32 wide = a64_size(code) + 1;

	return a64_put_words(cpu, code, op(n[0], widened(m, code), wide),
			     op(n[1], widened(m >> 32, code), wide));
}

A64_VEC_HANDLER(addw, wide_and_narrow, isa_add_lanes)
A64_VEC_HANDLER(subw, wide_and_narrow, isa_subtract_lanes)

A64_TEMPLATE bool high_narrow(struct a64_cpu *cpu, u32 code, operation op)
{
	const u64 *n = a64_vn(cpu, code), *m = a64_vm(cpu, code);
	u32 size = a64_size(code);

	return a64_put_narrow(
		cpu, code,
		isa_unzip(op(n[0], m[0], size + 1), op(n[1], m[1], size + 1), size, true));
}

A64_VEC_HANDLER(addhn, high_narrow, isa_add_lanes)
A64_VEC_HANDLER(subhn, high_narrow, isa_subtract_lanes)

/* Each lane's count is its low byte in @counts, and shifts right if it is negative. */
static u64 shifted(u64 word, u64 counts, u32 size, bool arithmetic)
{
	u64 result = 0, mask = isa_lane_mask(size);

	for (u32 at = 0; at < 64; at += 8 << size) {
		u64 lane = arithmetic ? isa_sign_extend(word >> at, 8 << size) : word >> at & mask;
		u64 fill = arithmetic && (s64)lane < 0 ? ~0ULL : 0;
		u32 left = counts >> at & 0xff, right = 256 - left;

		if (left < 128)
			lane = left < 64 ? lane << left : 0;
		else
			lane = right < 64 ? ((lane ^ fill) >> right) ^ fill : fill;
		result |= (lane & mask) << at;
	}
	return result;
}

static inline u64 signed_shift(u64 a, u64 b, u32 size)
{
	return shifted(a, b, size, true);
}

static inline u64 unsigned_shift(u64 a, u64 b, u32 size)
{
	return shifted(a, b, size, false);
}

A64_VEC_HANDLER(sshl, same, signed_shift)
A64_VEC_HANDLER(ushl, same, unsigned_shift)

/* These handlers read the sign from U themselves. */
#define EITHER_SIGN(row) EITHER_SIGN_OF(row)
#define EITHER_SIGN_OF(mask, pattern) ((mask) & ~(1U << 29)), (pattern)
#define THREE_DIFFERENT(opcode) 0xaf20fc00, (0x0e200000 | (opcode) << 12)
#define REDUCIBLE (A64_B | A64_H | A64_4S)

const struct a64_form a64_integer_forms[] = {
	/* The size is part of these opcodes. */
	{ A64_THREE_SAME(0, 0x03), A64_B, 0, vector_and },
	{ A64_THREE_SAME(0, 0x03), A64_H, 0, vector_bic },
	{ A64_THREE_SAME(0, 0x03), A64_S, 0, vector_orr },
	{ A64_THREE_SAME(0, 0x03), A64_D, 0, vector_orn },
	{ A64_THREE_SAME(1, 0x03), A64_B, 0, vector_eor },
	{ A64_THREE_SAME(1, 0x03), A64_H, 0, bsl },
	{ A64_THREE_SAME(1, 0x03), A64_S, 0, bit },
	{ A64_THREE_SAME(1, 0x03), A64_D, 0, bif },

	{ A64_THREE_SAME(0, 0x06), A64_BHSD_OR_SCALAR, 0, cmgt },
	{ A64_THREE_SAME(1, 0x06), A64_BHSD_OR_SCALAR, 0, cmhi },
	{ A64_THREE_SAME(0, 0x07), A64_BHSD_OR_SCALAR, 0, cmge },
	{ A64_THREE_SAME(1, 0x07), A64_BHSD_OR_SCALAR, 0, cmhs },
	{ A64_THREE_SAME(0, 0x08), A64_BHSD_OR_SCALAR, 0, sshl },
	{ A64_THREE_SAME(1, 0x08), A64_BHSD_OR_SCALAR, 0, ushl },
	{ A64_THREE_SAME(0, 0x0c), A64_BHS, 0, smax },
	{ A64_THREE_SAME(1, 0x0c), A64_BHS, 0, vector_umax },
	{ A64_THREE_SAME(0, 0x0d), A64_BHS, 0, smin },
	{ A64_THREE_SAME(1, 0x0d), A64_BHS, 0, vector_umin },
	{ A64_THREE_SAME(0, 0x0e), A64_BHS, 0, sabd },
	{ A64_THREE_SAME(1, 0x0e), A64_BHS, 0, uabd },
	{ A64_THREE_SAME(0, 0x10), A64_BHSD_OR_SCALAR, 0, add },
	{ A64_THREE_SAME(1, 0x10), A64_BHSD_OR_SCALAR, 0, sub },
	{ A64_THREE_SAME(0, 0x11), A64_BHSD_OR_SCALAR, 0, cmtst },
	{ A64_THREE_SAME(1, 0x11), A64_BHSD_OR_SCALAR, 0, cmeq },
	{ A64_THREE_SAME(0, 0x12), A64_BHS, 0, mla },
	{ A64_THREE_SAME(1, 0x12), A64_BHS, 0, mls },
	{ A64_THREE_SAME(0, 0x13), A64_BHS, 0, mul },
	{ A64_THREE_SAME(0, 0x14), A64_BHS, 0, smaxp },
	{ A64_THREE_SAME(1, 0x14), A64_BHS, 0, umaxp },
	{ A64_THREE_SAME(0, 0x15), A64_BHS, 0, sminp },
	{ A64_THREE_SAME(1, 0x15), A64_BHS, 0, uminp },
	{ A64_THREE_SAME(0, 0x17), A64_BHSD, 0, addp },

	{ EITHER_SIGN(A64_TWO_MISC(0, 0x02)), A64_BHS, 0, addlp },
	{ A64_TWO_MISC(0, 0x05), A64_B, 0, cnt },
	{ A64_TWO_MISC(1, 0x05), A64_B, 0, vector_not },
	{ EITHER_SIGN(A64_TWO_MISC(0, 0x06)), A64_BHS, 0, adalp },
	{ A64_TWO_MISC(0, 0x08), A64_BHSD_OR_SCALAR, 0, cmgt_zero },
	{ A64_TWO_MISC(1, 0x08), A64_BHSD_OR_SCALAR, 0, cmge_zero },
	{ A64_TWO_MISC(0, 0x09), A64_BHSD_OR_SCALAR, 0, cmeq_zero },
	{ A64_TWO_MISC(1, 0x09), A64_BHSD_OR_SCALAR, 0, cmle_zero },
	{ A64_TWO_MISC(0, 0x0a), A64_BHSD_OR_SCALAR, 0, cmlt_zero },
	{ A64_TWO_MISC(0, 0x0b), A64_BHSD_OR_SCALAR, 0, vector_abs },
	{ A64_TWO_MISC(1, 0x0b), A64_BHSD_OR_SCALAR, 0, neg },

	{ EITHER_SIGN(A64_ACROSS(0, 0x03)), REDUCIBLE, 0, addlv },
	{ A64_ACROSS(0, 0x0a), REDUCIBLE, 0, smaxv },
	{ A64_ACROSS(1, 0x0a), REDUCIBLE, 0, umaxv },
	{ A64_ACROSS(0, 0x1a), REDUCIBLE, 0, sminv },
	{ A64_ACROSS(1, 0x1a), REDUCIBLE, 0, uminv },
	{ A64_ACROSS(0, 0x1b), REDUCIBLE | A64_SCALAR_D, 0, addv }, /* the scalar is addp */

	{ EITHER_SIGN(THREE_DIFFERENT(0x0)), A64_BHS, 0, addl },
	{ EITHER_SIGN(THREE_DIFFERENT(0x1)), A64_BHS, 0, addw },
	{ EITHER_SIGN(THREE_DIFFERENT(0x2)), A64_BHS, 0, subl },
	{ EITHER_SIGN(THREE_DIFFERENT(0x3)), A64_BHS, 0, subw },
	{ THREE_DIFFERENT(0x4), A64_BHS, 0, addhn },
	{ EITHER_SIGN(THREE_DIFFERENT(0x5)), A64_BHS, 0, abal },
	{ THREE_DIFFERENT(0x6), A64_BHS, 0, subhn },
	{ EITHER_SIGN(THREE_DIFFERENT(0x7)), A64_BHS, 0, abdl },
	{ EITHER_SIGN(THREE_DIFFERENT(0x8)), A64_BHS, 0, mlal },
	{ EITHER_SIGN(THREE_DIFFERENT(0xa)), A64_BHS, 0, mlsl },
	{ EITHER_SIGN(THREE_DIFFERENT(0xc)), A64_BHS, 0, mull },

	{ A64_BY_ELEMENT(1, 0x0), A64_H | A64_S, 0, mla },
	{ A64_BY_ELEMENT(1, 0x4), A64_H | A64_S, 0, mls },
	{ A64_BY_ELEMENT(0, 0x8), A64_H | A64_S, 0, mul },
	{ EITHER_SIGN(A64_BY_ELEMENT(0, 0x2)), A64_H | A64_S, 0, mlal },
	{ EITHER_SIGN(A64_BY_ELEMENT(0, 0x6)), A64_H | A64_S, 0, mlsl },
	{ EITHER_SIGN(A64_BY_ELEMENT(0, 0xa)), A64_H | A64_S, 0, mull },
	{},
};
