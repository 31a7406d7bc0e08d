/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The steps of AES (FIPS 197), SHA-2 (FIPS 180), GHASH and CRC-32 that both architectures have. */
#ifndef TIPTOE_ISA_CRYPTO_H
#define TIPTOE_ISA_CRYPTO_H

#include "isa_lanes.h"

/* SubBytes and ShiftRows, or their inverses. */
void isa_aes_substitute(u64 state[2], bool inverts);
/* @state is a to h. Each 32-bit lane of @schedule has its round's constant added. */
void isa_sha256_rounds(u32 state[8], const u64 *schedule, u32 count);
void isa_carryless_multiply(u64 product[2], u64 a, u64 b);
u32 isa_crc32(u32 crc, u64 data, u32 bits, bool is_castagnoli);

/* Multiplies each byte by x in AES's field. */
static inline u64 isa_aes_double(u64 bytes)
{
	return (bytes & ~isa_signs(0)) << 1 ^ (bytes >> 7 & isa_lane_ones(0)) * 0x1b;
}

/* Rotates both 32-bit lanes right. */
static inline u64 isa_rotate_pair(u64 word, u32 count)
{
	return isa_select(isa_replicate(~0U >> count, 2), word >> count, word << (32 - count));
}

static inline u64 isa_aes_mix(u64 columns)
{
	u64 next = isa_rotate_pair(columns, 8), both = columns ^ next;

	return isa_aes_double(both) ^ next ^ isa_rotate_pair(both, 16);
}

/* The inverse polynomial is the forward one times 4x^2 + 5. */
static inline u64 isa_aes_unmix(u64 columns)
{
	return isa_aes_mix(columns ^
			   isa_aes_double(isa_aes_double(columns ^ isa_rotate_pair(columns, 16))));
}

static inline u32 isa_rotate32(u32 value, u32 right)
{
	return value >> right | value << (-right & 31);
}

static inline u64 isa_join(u32 low, u32 high)
{
	return low | (u64)high << 32;
}

/* The second and third of four 32-bit lanes. */
static inline u64 isa_middle(u64 low, u64 high)
{
	return low >> 32 | high << 32;
}

static inline u64 isa_majority(u64 x, u64 y, u64 z)
{
	return isa_select(x ^ y, z, y);
}

/* Adds the schedule's function of each lane of @pair to that of @sums. */
static inline u64 isa_add_sigma256(u64 sums, u64 pair, u32 first, u32 second, u32 shift)
{
	u64 shifted = pair >> shift & isa_replicate(~0U >> shift, 2);

	return isa_add_lanes(
		sums, isa_rotate_pair(pair, first) ^ isa_rotate_pair(pair, second) ^ shifted, 2);
}

#endif
