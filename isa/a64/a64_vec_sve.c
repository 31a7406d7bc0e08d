// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * The SVE that memcpy and memset are made of: counts, predicates whose active lanes come first, and
 * contiguous loads and stores under those. A predicate has a bit for each byte of a vector.
 */
#include "a64_vec.h"

/* The bits that start a lane. */
static inline u64 lane_bits(u32 size)
{
	static const u64 bits[] = { ~0ULL, 0x5555555555555555ULL, 0x1111111111111111ULL,
				    0x0101010101010101ULL };

	return bits[size];
}

/* Of the 64 bits from @start, those below @end. */
static inline u64 bits_below(u32 end, u32 start)
{
	if (end <= start)
		return 0;
	return end - start >= 64 ? ~0ULL : (1ULL << (end - start)) - 1;
}

static u32 pattern_lanes(const struct a64_cpu *cpu, u32 code)
{
	u32 pattern = a64_bits(code, 9, 5), all = cpu->vl >> a64_size(code), fixed;

	switch (pattern) {
	case 0:
		return 1U << (31 - __builtin_clz(all));
	case 29:
		return all - all % 4;
	case 30:
		return all - all % 3;
	case 31:
		return all;
	default:
		fixed = pattern <= 8 ? pattern : 1U << (pattern - 5);
		return fixed <= all ? fixed : 0;
	}
}

/* cnt, and inc and dec of a general register. */
static bool count_lanes(struct a64_cpu *cpu, u32 code)
{
	u64 old = a64_bit(code, 20) ? a64_get_x(cpu, a64_rt(code)) : 0, count;

	if (!a64_need_sve(cpu))
		return false;
	count = (u64)pattern_lanes(cpu, code) * (a64_bits(code, 19, 16) + 1);
	a64_set_x(cpu, a64_rt(code), a64_bit(code, 10) ? old - count : old + count);
	return true;
}

static bool rdvl(struct a64_cpu *cpu, u32 code)
{
	if (!a64_need_sve(cpu))
		return false;
	a64_set_x(cpu, a64_rt(code), a64_signed_bits(code, 10, 5) * cpu->vl);
	return true;
}

static bool addvl_addpl(struct a64_cpu *cpu, u32 code)
{
	u32 unit = a64_bit(code, 22) ? cpu->vl / 8 : cpu->vl;

	if (!a64_need_sve(cpu))
		return false;
	a64_set_x_or_sp(cpu, a64_rt(code),
			cpu->regs.x[a64_rm(code)] + a64_signed_bits(code, 10, 5) * unit);
	return true;
}

static inline void activate_first(struct a64_cpu *cpu, u32 code, u32 lanes)
{
	u32 pd = a64_bits(code, 3, 0), size = a64_size(code);
	u64 words[A64_MAX_VL / 64];

	for (u32 at = 0; at < cpu->vl; at += 64)
		words[at / 64] = lane_bits(size) & bits_below(lanes << size, at);
	memcpy(a64_p(cpu, pd), words, cpu->vl / 8);
	a64_wrote_p(cpu, pd);
}

static bool ptrue(struct a64_cpu *cpu, u32 code)
{
	u32 lanes;

	if (!a64_need_sve(cpu))
		return false;
	lanes = pattern_lanes(cpu, code);
	activate_first(cpu, code, lanes);
	if (a64_bit(code, 16))
		cpu->nzcv = lanes ? A64_N : A64_Z | A64_C;
	return true;
}

/* whilelo and whilelt. */
static bool while_less(struct a64_cpu *cpu, u32 code)
{
	u64 mask = isa_lane_mask(2 + a64_bit(code, 12));
	u64 sign = a64_bit(code, 11) ? 0 : mask / 2 + 1;
	u64 from = (a64_get_x(cpu, a64_rn(code)) & mask) ^ sign;
	u64 to = (a64_get_x(cpu, a64_rm(code)) & mask) ^ sign;
	u64 lanes = from < to ? to - from : 0, all = cpu->vl >> a64_size(code);

	if (!a64_need_sve(cpu))
		return false;
	activate_first(cpu, code, lanes < all ? lanes : all);
	cpu->nzcv = (lanes ? A64_N : A64_Z) | (lanes < all ? A64_C : 0);
	return true;
}

static bool dup_general(struct a64_cpu *cpu, u32 code)
{
	u64 word = isa_replicate(cpu->regs.x[a64_rn(code)], a64_size(code));
	u8 *z;

	if (!a64_need_sve(cpu))
		return false;
	z = a64_z(cpu, a64_rt(code));
	for (u32 at = 0; at < cpu->vl; at += sizeof(word))
		memcpy(z + at, &word, sizeof(word));
	a64_wrote_z(cpu, a64_rt(code));
	return true;
}

/* Finds what a load or store covers. Returns false if an active lane follows an inactive one. */
static inline bool extent(struct a64_cpu *cpu, u32 code, u64 *addr, u32 *bytes)
{
	u32 size = a64_bits(code, 24, 23), end = cpu->vl;
	const u8 *predicate;

	if (!a64_need_sve(cpu) || !a64_base_is_usable(cpu, a64_rn(code)))
		return false;
	predicate = a64_p(cpu, a64_bits(code, 12, 10));
	for (u32 at = 0; at < cpu->vl; at += 64) {
		u64 lanes = lane_bits(size) & bits_below(cpu->vl, at), word;

		memcpy(&word, predicate + at / 8, sizeof(word)); /* may run into later predicates */
		if (end > at && (lanes & ~word))
			end = at + __builtin_ctzll(lanes & ~word);
		if (word & lanes & ~bits_below(end, at))
			return false;
	}
	*bytes = end;
	*addr = cpu->regs.x[a64_rn(code)] + (a64_bit(code, 15) ?
						     a64_signed_bits(code, 19, 16) * cpu->vl :
						     cpu->regs.x[a64_rm(code)] << size);
	return true;
}

static bool ld1(struct a64_cpu *cpu, u32 code)
{
	u32 bytes;
	u64 addr;

	if (!extent(cpu, code, &addr, &bytes) ||
	    (bytes && !a64_load(cpu, addr, bytes, cpu->scratch)))
		return false;
	memset(cpu->scratch + bytes, 0, cpu->vl - bytes);
	memcpy(a64_z(cpu, a64_rt(code)), cpu->scratch, cpu->vl);
	a64_wrote_z(cpu, a64_rt(code));
	return true;
}

static bool st1(struct a64_cpu *cpu, u32 code)
{
	u32 bytes;
	u64 addr;

	return extent(cpu, code, &addr, &bytes) &&
	       (!bytes || a64_store(cpu, addr, bytes, a64_z(cpu, a64_rt(code))));
}

/* Lanes that have the same size in memory as in the register. */
#define SIZES(size) ((size) << 23 | (size) << 21)
#define LOAD_IMMEDIATE(size) 0xfff0e000, (0xa400a000 | SIZES(size)), A64_ANY_SHAPE
#define LOAD_INDEXED(size) 0xffe0e000, (0xa4004000 | SIZES(size)), A64_ANY_SHAPE
#define STORE_IMMEDIATE(size) 0xfff0e000, (0xe400e000 | SIZES(size)), A64_ANY_SHAPE
#define STORE_INDEXED(size) 0xffe0e000, (0xe4004000 | SIZES(size)), A64_ANY_SHAPE

const struct a64_form a64_sve_forms[] = {
	{ 0xff30fc00, 0x0420e000, A64_ANY_SHAPE, 0, count_lanes },
	{ 0xff30f800, 0x0430e000, A64_ANY_SHAPE, 0, count_lanes },
	{ 0xfffff800, 0x04bf5000, A64_ANY_SHAPE, 0, rdvl },
	{ 0xffa0f800, 0x04205000, A64_ANY_SHAPE, 0, addvl_addpl },
	{ 0xff3efc10, 0x2518e000, A64_ANY_SHAPE, 0, ptrue },
	{ 0xff20e410, 0x25200400, A64_ANY_SHAPE, 0, while_less },
	{ 0xff3ffc00, 0x05203800, A64_ANY_SHAPE, 0, dup_general },
	{ 0xbe1fe000, 0xa41f4000, A64_ANY_SHAPE, 0, NULL }, /* xzr cannot be an index */
	{ LOAD_IMMEDIATE(0), 0, ld1 },
	{ LOAD_IMMEDIATE(1), 0, ld1 },
	{ LOAD_IMMEDIATE(2), 0, ld1 },
	{ LOAD_IMMEDIATE(3), 0, ld1 },
	{ LOAD_INDEXED(0), 0, ld1 },
	{ LOAD_INDEXED(1), 0, ld1 },
	{ LOAD_INDEXED(2), 0, ld1 },
	{ LOAD_INDEXED(3), 0, ld1 },
	{ STORE_IMMEDIATE(0), 0, st1 },
	{ STORE_IMMEDIATE(1), 0, st1 },
	{ STORE_IMMEDIATE(2), 0, st1 },
	{ STORE_IMMEDIATE(3), 0, st1 },
	{ STORE_INDEXED(0), 0, st1 },
	{ STORE_INDEXED(1), 0, st1 },
	{ STORE_INDEXED(2), 0, st1 },
	{ STORE_INDEXED(3), 0, st1 },
	{},
};
