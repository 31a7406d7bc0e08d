/* SPDX-License-Identifier: MIT */
/* Random A64 instructions, and the values at which their arithmetic goes wrong. */
#ifndef TESTS_RANDOM_A64_H
#define TESTS_RANDOM_A64_H

#include <err.h>

#include "isa/a64/a64_fields.h"
#include "random.h"

#define PICK(...) \
	((const int[]){ __VA_ARGS__ }[below(sizeof((const int[]){ __VA_ARGS__ }) / sizeof(int))])

/* In how many of 16 draws a register's field is 31, 0, or the same as another. */
enum sharing {
	BY_CHANCE = 0,
	SOMETIMES = 3,
	MOSTLY = 12,
};

static inline u32 draw_code(u32 mask, u32 pattern, enum sharing sharing)
{
	const u32 shared = below(32);
	u32 code = random64();

	for (u32 i = 0; i < 4; i++) {
		const u32 at = 5 * i + (i == 3);

		/* The third field is more often a part of the opcode. */
		if (below(i == 2 ? 48 : 16) < sharing)
			code = (code & ~(31U << at)) |
			       (u32)PICK(31, 31, 0, shared, shared, shared, shared, shared) << at;
	}
	return (code & ~mask) | pattern;
}

/* @text has bit 31 first. A dot is random, and spaces are ignored. */
static inline void parse_pattern(const char *text, u32 *mask, u32 *pattern)
{
	u32 bits = *mask = *pattern = 0;

	for (const char *c = text; *c; c++) {
		if (*c == ' ')
			continue;
		*mask = *mask << 1 | (*c != '.');
		*pattern = *pattern << 1 | (*c == '1');
		bits++;
	}
	if (bits != 32)
		errx(2, "the pattern \"%s\" has %u bits", text, bits);
}

/* Writing a V register clears the rest of its Z register. QEMU 10.0 forgets that in these. */
static inline bool is_shll_or_lane_load(u32 code)
{
	return a64_matches(code, 0xbf3ffc00, 0x2e213800) ||
	       (a64_matches(code, 0xbf400000, 0x0d400000) && a64_bits(code, 15, 14) != 3);
}

static inline u64 low_bits(u64 value, u32 bits)
{
	return value & ~0ULL >> (64 - bits);
}

/* Few set bits, or few clear ones, make exact results, ties and long carries. */
static inline u64 draw_bits(u32 bits)
{
	u64 value = random64();

	switch (below(8)) {
	case 0:
		return 0;
	case 1:
		return low_bits((1ULL << below(bits)) + below(3) - 1, bits);
	case 2:
		return low_bits((1ULL << below(bits)) + (below(2) ? 1 : -1) * (1ULL << below(bits)),
				bits);
	case 3:
		return low_bits(value << below(bits), bits);
	case 4:
		return low_bits(below(2 * bits + 5) - bits - 2, bits);
	case 5:
		return low_bits((1ULL << (bits - 1)) * below(2) + below(3) - 1, bits);
	default:
		return low_bits(value, bits);
	}
}

static inline u64 draw_float(u32 bits)
{
	int fraction = bits == 64 ? 52 : 23, bias = bits == 64 ? 1023 : 127, exponent;
	u64 sign = below(2) << (bits - 1);

	switch (below(16)) {
	case 0:
		return sign;
	case 1:
		exponent = PICK(0, 1, 2, 2 * bias - 1, 2 * bias, 2 * bias + 1);
		break;
	case 2:
		exponent = (int)below(2 * bias + 2);
		break;
	case 3:
		exponent = bias +
			   PICK(-bias / 2 - 1, -bias / 2, bias / 2, bias / 2 + 1, -127, -126, 127);
		break;
	case 4:
	case 5:
		exponent = bias + PICK(fraction, -fraction, 31, 63) + PICK(-2, -1, 0, 1);
		break;
	case 6:
	case 7:
	case 8:
		exponent = bias - 70 + (int)below(140);
		break;
	default:
		exponent = bias - 2 + (int)below(6);
	}
	return sign | (u64)exponent << fraction | draw_bits(fraction);
}

#endif
