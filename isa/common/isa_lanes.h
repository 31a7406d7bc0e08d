/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Arithmetic on all the lanes of a 64-bit word at once. A lane has 8 << @size bits. */
#ifndef TIPTOE_ISA_LANES_H
#define TIPTOE_ISA_LANES_H

#include "isa_types.h"

static inline u64 isa_lane_mask(u32 size)
{
	return ~0ULL >> (64 - (8 << size));
}

/* The lowest bit of every lane. */
static inline u64 isa_lane_ones(u32 size)
{
	static const u64 ones[] = { 0x0101010101010101ULL, 0x0001000100010001ULL,
				    0x0000000100000001ULL, 1 };

	return ones[size & 3];
}

static inline u64 isa_signs(u32 size)
{
	return isa_lane_ones(size) << ((8 << size) - 1);
}

/* A bit for each byte. The product gathers them in its top byte. */
static inline u64 isa_byte_signs(u64 word)
{
	return (word & isa_signs(0)) * 0x0002040810204081ULL >> 56;
}

static inline u64 isa_replicate(u64 value, u32 size)
{
	return (value & isa_lane_mask(size)) * isa_lane_ones(size);
}

static inline u64 isa_lane(const u64 *words, u32 index, u32 size)
{
	u32 bit = index << (3 + size);

	return words[bit / 64] >> bit % 64 & isa_lane_mask(size);
}

static inline u64 isa_select(u64 mask, u64 if_set, u64 if_clear)
{
	return if_clear ^ ((if_set ^ if_clear) & mask);
}

/* Fills each lane with its sign. */
static inline u64 isa_negative_lanes(u64 word, u32 size)
{
	u64 signs = word & isa_signs(size);

	return signs | (signs - (signs >> ((8 << size) - 1)));
}

/* The sign bits sit out, so that no carry crosses into the next lane. */
static inline u64 isa_add_lanes(u64 a, u64 b, u32 size)
{
	u64 signs = isa_signs(size);

	return ((a & ~signs) + (b & ~signs)) ^ ((a ^ b) & signs);
}

static inline u64 isa_subtract_lanes(u64 a, u64 b, u32 size)
{
	u64 signs = isa_signs(size);

	return ((a | signs) - (b & ~signs)) ^ ((a ^ ~b) & signs);
}

/* The even lanes of @word, in its low 32 bits. @size is at most 2, as in the next three. */
static inline u64 isa_pack(u64 word, u32 size)
{
	if (size == 0) {
		word &= 0x00ff00ff00ff00ffULL;
		word |= word >> 8;
	}
	if (size <= 1) {
		word &= 0x0000ffff0000ffffULL;
		word |= word >> 16;
	}
	return (u32)word;
}

/* The reverse: the odd lanes become zero. */
static inline u64 isa_unpack(u32 half, u32 size)
{
	u64 word = half;

	if (size <= 1)
		word = (word | word << 16) & 0x0000ffff0000ffffULL;
	if (size == 0)
		word = (word | word << 8) & 0x00ff00ff00ff00ffULL;
	return word;
}

/* Extends each even lane over the odd one above it. */
static inline u64 isa_extend_evens(u64 word, u32 size, bool is_signed)
{
	u64 evens = isa_replicate(isa_lane_mask(size), size + 1);
	u64 extension = is_signed ? isa_negative_lanes(word, size) << (8 << size) : 0;

	return isa_select(evens, word, extension);
}

static inline u64 isa_widen(u32 half, u32 size, bool is_signed)
{
	return isa_extend_evens(isa_unpack(half, size), size, is_signed);
}

/* The even or odd lanes of two words. */
static inline u64 isa_unzip(u64 low, u64 high, u32 size, bool odd)
{
	u32 shift = odd ? 8 << size : 0;

	if (size == 3)
		return odd ? high : low;
	return isa_pack(low >> shift, size) | isa_pack(high >> shift, size) << 32;
}

static inline u64 isa_share_bits(u64 a, u64 b, u32 size)
{
	u64 rest = ~isa_signs(size), both = a & b;

	return isa_negative_lanes(((both & rest) + rest) | both, size);
}

static inline u64 isa_equal(u64 a, u64 b, u32 size)
{
	return ~isa_share_bits(a ^ b, ~0ULL, size);
}

static inline u64 isa_higher_or_same(u64 a, u64 b, u32 size)
{
	u64 signs = isa_signs(size);

	return isa_negative_lanes(isa_select(a ^ b, a, (a | signs) - (b & ~signs)), size);
}

static inline u64 isa_higher(u64 a, u64 b, u32 size)
{
	return ~isa_higher_or_same(b, a, size);
}

static inline u64 isa_greater_or_equal(u64 a, u64 b, u32 size)
{
	return isa_higher_or_same(a ^ isa_signs(size), b ^ isa_signs(size), size);
}

static inline u64 isa_greater(u64 a, u64 b, u32 size)
{
	return ~isa_greater_or_equal(b, a, size);
}

static inline u64 isa_unsigned_max(u64 a, u64 b, u32 size)
{
	return isa_select(isa_higher_or_same(a, b, size), a, b);
}

static inline u64 isa_unsigned_min(u64 a, u64 b, u32 size)
{
	return isa_select(isa_higher_or_same(a, b, size), b, a);
}

static inline u64 isa_signed_max(u64 a, u64 b, u32 size)
{
	return isa_select(isa_greater_or_equal(a, b, size), a, b);
}

static inline u64 isa_signed_min(u64 a, u64 b, u32 size)
{
	return isa_select(isa_greater_or_equal(a, b, size), b, a);
}

static inline u64 isa_unsigned_distance(u64 a, u64 b, u32 size)
{
	return isa_unsigned_max(a, b, size) - isa_unsigned_min(a, b, size);
}

static inline u64 isa_product(u64 a, u64 b, u32 size)
{
	u64 result = 0;

	for (u32 shift = 0; shift < 64; shift += 8 << size)
		result |= ((a >> shift) * (b >> shift) & isa_lane_mask(size)) << shift;
	return result;
}

static inline u64 isa_bits_in_bytes(u64 word)
{
	word -= word >> 1 & 0x5555555555555555ULL;
	word = (word & 0x3333333333333333ULL) + (word >> 2 & 0x3333333333333333ULL);
	return (word + (word >> 4)) & 0x0f0f0f0f0f0f0f0fULL;
}

#endif
