// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Vector shifts by an immediate. Those that saturate are left to the hardware. */
#include "a64_vec.h"

/* From 0 to one less than the lane's bits. */
static inline u32 left_count(u32 code)
{
	return a64_bits(code, 22, 16) - (8 << a64_shift_size(code));
}

/* From 1 to the lane's bits. */
static inline u32 right_count(u32 code)
{
	return (16 << a64_shift_size(code)) - a64_bits(code, 22, 16);
}

/* @fill has the bits that come in. */
static inline u64 shift_left(u64 word, u32 count, u32 size, u64 fill)
{
	return isa_select(isa_replicate(~0ULL << count, size), word << count, fill);
}

static inline u64 shift_right(u64 word, u32 count, u32 size, u64 fill)
{
	u64 kept = isa_replicate(isa_lane_mask(size) >> 1 >> (count - 1), size);

	return isa_select(kept, word >> 1 >> (count - 1), fill);
}

static inline u64 rounded(u64 result, u64 word, u32 count, u32 size)
{
	return isa_add_lanes(result, word >> (count - 1) & isa_lane_ones(size), size);
}

/* The next three give one word of the result, from the same words of Vd and Vn. */
static inline u64 left(u64 d, u64 n, u32 code)
{
	bool inserts = a64_bit(code, 29);

	return shift_left(n, left_count(code), a64_shift_size(code), inserts ? d : 0);
}

static inline u64 logical_right(u64 d, u64 n, u32 code)
{
	bool inserts = a64_bit(code, 14);

	return shift_right(n, right_count(code), a64_shift_size(code), inserts ? d : 0);
}

static inline u64 any_right(u64 d, u64 n, u32 code)
{
	u32 size = a64_shift_size(code), count = right_count(code);
	u64 result =
		shift_right(n, count, size, a64_bit(code, 29) ? 0 : isa_negative_lanes(n, size));

	if (a64_bit(code, 13))
		result = rounded(result, n, count, size);
	return a64_bit(code, 12) ? isa_add_lanes(d, result, size) : result;
}

A64_TEMPLATE bool each_word(struct a64_cpu *cpu, u32 code, u64 (*op)(u64 d, u64 n, u32 code))
{
	const u64 *d = a64_vd(cpu, code), *n = a64_vn(cpu, code);

	return a64_put_vector(cpu, code, op(d[0], n[0], code), op(d[1], n[1], code));
}

A64_VEC_HANDLER(shl_sli, each_word, left)
A64_VEC_HANDLER(ushr_sri, each_word, logical_right)
A64_VEC_HANDLER(shr_sra, each_word, any_right)

/* What a lane takes from its neighbour lands in the half that is dropped. */
A64_TEMPLATE bool narrow(struct a64_cpu *cpu, u32 code, bool rounds)
{
	u32 size = a64_shift_size(code), count = right_count(code);
	const u64 *n = a64_vn(cpu, code);
	u64 low = n[0] >> count, high = n[1] >> count;

	if (rounds) {
		low = rounded(low, n[0], count, size + 1);
		high = rounded(high, n[1], count, size + 1);
	}
	return a64_put_narrow(cpu, code, isa_unzip(low, high, size, false));
}

A64_VEC_HANDLER(shrn, narrow, false)
A64_VEC_HANDLER(rshrn, narrow, true)

static inline u64 long_left(u32 half, u32 code)
{
	u32 size = a64_shift_size(code);

	return shift_left(isa_widen(half, size, !a64_bit(code, 29)), left_count(code), size + 1, 0);
}

static bool shll(struct a64_cpu *cpu, u32 code)
{
	u64 n = a64_vn(cpu, code)[a64_is_full(code)];

	return a64_put_words(cpu, code, long_left(n, code), long_left(n >> 32, code));
}

#define SHIFT(u, opcode) 0xaf80fc00, (0x0f000400 | (u) << 29 | (opcode) << 11)

const struct a64_form a64_shift_forms[] = {
	{ SHIFT(1, 0x00), A64_BHSD_OR_SCALAR, 0, ushr_sri },
	{ SHIFT(1, 0x08), A64_BHSD_OR_SCALAR, 0, ushr_sri },
	{ 0x8f80cc00, 0x0f000400, A64_BHSD_OR_SCALAR, 0, shr_sra },
	{ SHIFT(0, 0x0a), A64_BHSD_OR_SCALAR, 0, shl_sli },
	{ SHIFT(1, 0x0a), A64_BHSD_OR_SCALAR, 0, shl_sli },
	{ SHIFT(0, 0x10), A64_BHS, 0, shrn },
	{ SHIFT(0, 0x11), A64_BHS, 0, rshrn },
	{ SHIFT(0, 0x14), A64_BHS, 0, shll },
	{ SHIFT(1, 0x14), A64_BHS, 0, shll },
	{},
};
