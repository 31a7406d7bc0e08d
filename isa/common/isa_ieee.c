// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Each operation finds at least two bits more than the format keeps, ORs whatever it had to drop
 * into the lowest, and rounds once.
 */
#include "isa_ieee.h"

#define TOP_BIT (1ULL << 63)
/* Below that of any number or product, so that a zero is always the smaller term of a sum. */
#define ZERO_EXPONENT (-8192)

typedef unsigned __int128 wide;

/* significand * 2^exponent. As unpacked, the significand is 0 or has TOP_BIT. */
struct number {
	u64 significand;
	int exponent;
	bool negative;
};

static inline int fraction_bits(const struct isa_fpu *fpu)
{
	return fpu->is_double ? 52 : 23;
}

static inline int bias(const struct isa_fpu *fpu)
{
	return fpu->is_double ? 1023 : 127;
}

static inline u64 refuse(struct isa_fpu *fpu)
{
	fpu->refused = true;
	return 0;
}

static inline struct number unpack(struct isa_fpu *fpu, u64 bits)
{
	u64 magnitude = bits & ~isa_float_sign(fpu);
	int biased = (int)(magnitude >> fraction_bits(fpu));
	struct number number = { 0, ZERO_EXPONENT, bits != magnitude };

	if (magnitude) {
		fpu->refused |= biased == 0 || biased > 2 * bias(fpu);
		number.significand = TOP_BIT | magnitude << (63 - fraction_bits(fpu));
		number.exponent = biased - bias(fpu) - 63;
	}
	return number;
}

static inline u64 pack(struct isa_fpu *fpu, bool negative, u64 significand, int exponent)
{
	u64 sign = negative ? isa_float_sign(fpu) : 0, kept, dropped, magnitude;
	int fraction = fraction_bits(fpu), spare, biased;

	if (!significand)
		return sign;
	spare = __builtin_clzll(significand);
	biased = exponent - spare + 63 + bias(fpu);
	if (biased < 1 || biased > 2 * bias(fpu))
		return refuse(fpu);
	kept = significand << spare >> (63 - fraction);
	dropped = significand << spare << (fraction + 1);
	/* The leading bit adds 1 to the exponent, and so does a carry out of the rounding. */
	magnitude = ((u64)(biased - 1) << fraction) + kept + ((dropped | (kept & 1)) > TOP_BIT);
	fpu->inexact |= dropped != 0;
	fpu->refused |= (int)(magnitude >> fraction) > 2 * bias(fpu);
	return sign | magnitude;
}

static inline u64 pack_wide(struct isa_fpu *fpu, bool negative, wide significand, int exponent)
{
	u64 high = significand >> 64;
	int excess = high ? 64 - __builtin_clzll(high) : 0;
	u64 kept = significand >> excess;

	return pack(fpu, negative, kept | ((wide)kept << excess != significand), exponent + excess);
}

u64 isa_float_add(struct isa_fpu *fpu, u64 a, u64 b)
{
	bool a_is_larger = (a & ~isa_float_sign(fpu)) >= (b & ~isa_float_sign(fpu));
	struct number large = unpack(fpu, a_is_larger ? a : b);
	struct number small = unpack(fpu, a_is_larger ? b : a);
	/* The 1 leaves room for a carry. */
	int distance = large.exponent - small.exponent + 1;
	u64 term = distance < 64 ? small.significand >> distance : 0, sum = large.significand >> 1;

	term |= (distance < 64 ? term << distance : 0) != small.significand;
	sum += large.negative == small.negative ? term : -term;
	return pack(fpu, large.negative && (sum || small.negative), sum, large.exponent + 1);
}

u64 isa_float_multiply(struct isa_fpu *fpu, u64 a, u64 b)
{
	struct number x = unpack(fpu, a), y = unpack(fpu, b);
	wide product = (wide)x.significand * y.significand;

	return pack(fpu, x.negative != y.negative, (u64)(product >> 64) | ((u64)product != 0),
		    x.exponent + y.exponent + 64);
}

static inline wide align(wide value, int distance)
{
	if (distance >= 128)
		return value != 0;
	return value >> distance | (value >> distance << distance != value);
}

u64 isa_float_multiply_add(struct isa_fpu *fpu, u64 a, u64 b, u64 addend)
{
	struct number x = unpack(fpu, a), y = unpack(fpu, b), z = unpack(fpu, addend);
	int product_exponent = x.exponent + y.exponent, term_exponent = z.exponent - 64;
	int exponent = (product_exponent > term_exponent ? product_exponent : term_exponent) + 1;
	wide product = align((wide)x.significand * y.significand, exponent - product_exponent);
	wide term = align((wide)z.significand << 64, exponent - term_exponent);
	bool negative = x.negative != y.negative;

	if (negative == z.negative)
		return pack_wide(fpu, negative, product + term, exponent);
	if (product > term)
		return pack_wide(fpu, negative, product - term, exponent);
	return pack_wide(fpu, z.negative && term != product, term - product, exponent);
}

/* Long division. A significand leaves 11 bits of a word free, and those make one digit. */
u64 isa_float_divide(struct isa_fpu *fpu, u64 a, u64 b)
{
	const int digit = 11, digits = 5;
	struct number x = unpack(fpu, a), y = unpack(fpu, b);
	u64 remainder = x.significand >> digit, divisor = y.significand >> digit, quotient = 0;

	if (!divisor)
		return refuse(fpu);
	for (int i = 0; i < digits; i++) {
		remainder <<= digit;
		quotient = (quotient << digit) + remainder / divisor;
		remainder %= divisor;
	}
	return pack(fpu, x.negative != y.negative, quotient << 1 | (remainder != 0),
		    x.exponent - y.exponent - digit * digits - 1);
}

/* Each step takes two bits of the radicand and gives one of the root. */
u64 isa_float_square_root(struct isa_fpu *fpu, u64 a)
{
	struct number x = unpack(fpu, a);
	int odd = x.exponent & 1, steps = fraction_bits(fpu) + 2;
	u64 radicand = x.significand >> odd, root = 0, remainder = 0;

	if (x.negative && radicand)
		return refuse(fpu);
	for (int i = 0; i < steps; i++) {
		u64 trial = root << 2 | 1, fits;

		remainder = remainder << 2 | radicand >> 62;
		radicand <<= 2;
		fits = remainder >= trial;
		remainder -= trial & -fits;
		root = root << 1 | fits;
	}
	return pack(fpu, x.negative, root << 1 | (remainder != 0),
		    (x.exponent + odd) / 2 + 31 - steps);
}

/* The magnitude of @x as an integer. Its exponent is at most 0. */
static inline u64 whole_part(struct isa_fpu *fpu, struct number x, enum isa_rounding rounding)
{
	wide fixed = align((wide)x.significand << 64, -x.exponent);
	u64 whole = fixed >> 64, fraction = fixed;

	fpu->inexact |= fraction != 0;
	if (rounding == ISA_TIES_TO_EVEN)
		return whole + ((fraction | (whole & 1)) > TOP_BIT);
	if (rounding == ISA_TIES_AWAY)
		return whole + (fraction >= TOP_BIT);
	return whole + (fraction && rounding == (x.negative ? ISA_DOWNWARD : ISA_UPWARD));
}

u64 isa_float_round(struct isa_fpu *fpu, u64 a, enum isa_rounding rounding)
{
	struct number x = unpack(fpu, a);

	return x.exponent >= 0 ? a : pack(fpu, x.negative, whole_part(fpu, x, rounding), 0);
}

u64 isa_float_convert(struct isa_fpu *fpu, u64 a)
{
	struct number x = unpack(fpu, a);

	fpu->is_double = !fpu->is_double;
	return pack(fpu, x.negative, x.significand, x.exponent);
}

u64 isa_float_from_fixed(struct isa_fpu *fpu, u64 value, struct isa_fixed type)
{
	bool negative;

	if (!type.is_64_bit)
		value = type.is_signed ? isa_sign_extend(value, 32) : (u32)value;
	negative = type.is_signed && value >= TOP_BIT;
	return pack(fpu, negative, negative ? -value : value, -type.fraction_bits);
}

u64 isa_float_to_fixed(struct isa_fpu *fpu, u64 a, struct isa_fixed type,
		       enum isa_rounding rounding)
{
	u64 mask = type.is_64_bit ? ~0ULL : ~0U, limit, magnitude;
	struct number x = unpack(fpu, a);

	x.exponent += type.fraction_bits;
	if (x.exponent > 0)
		return refuse(fpu);
	magnitude = whole_part(fpu, x, rounding);
	if (type.is_signed)
		limit = mask / 2 + x.negative;
	else
		limit = x.negative ? 0 : mask;
	if (magnitude > limit)
		return refuse(fpu);
	return (x.negative ? -magnitude : magnitude) & mask;
}
