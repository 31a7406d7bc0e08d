// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Vector instructions that only move bits: copies, immediates, permutations and lookups. */
#include "a64_vec.h"
#include "isa/common/isa_ieee.h"

static u32 copy_index(u32 code)
{
	return a64_rm(code) >> (a64_copy_size(code) + 1);
}

static inline u64 copied_lane(const struct a64_cpu *cpu, u32 code)
{
	return isa_lane(a64_vn(cpu, code), copy_index(code), a64_copy_size(code));
}

static bool dup_scalar(struct a64_cpu *cpu, u32 code)
{
	return a64_put_words(cpu, code, copied_lane(cpu, code), 0);
}

static bool dup_element(struct a64_cpu *cpu, u32 code)
{
	u64 word = isa_replicate(copied_lane(cpu, code), a64_copy_size(code));

	return a64_put_vector(cpu, code, word, word);
}

static bool dup_general(struct a64_cpu *cpu, u32 code)
{
	u64 word = isa_replicate(a64_get_x(cpu, a64_rn(code)), a64_copy_size(code));

	return a64_put_vector(cpu, code, word, word);
}

static bool umov(struct a64_cpu *cpu, u32 code)
{
	a64_set_x(cpu, a64_rt(code), copied_lane(cpu, code));
	return true;
}

static bool smov(struct a64_cpu *cpu, u32 code)
{
	u64 value = isa_sign_extend(copied_lane(cpu, code), 8 << a64_copy_size(code));

	a64_set_x(cpu, a64_rt(code), a64_is_full(code) ? value : (u32)value);
	return true;
}

static inline bool insert(struct a64_cpu *cpu, u32 code, u64 value)
{
	u32 size = a64_copy_size(code), bit = copy_index(code) << (3 + size);
	u64 words[2] = { a64_vd(cpu, code)[0], a64_vd(cpu, code)[1] };

	words[bit / 64] =
		isa_select(isa_lane_mask(size) << bit % 64, value << bit % 64, words[bit / 64]);
	return a64_put_words(cpu, code, words[0], words[1]);
}

static bool ins_general(struct a64_cpu *cpu, u32 code)
{
	return insert(cpu, code, a64_get_x(cpu, a64_rn(code)));
}

static bool ins_element(struct a64_cpu *cpu, u32 code)
{
	u32 size = a64_copy_size(code);

	return insert(cpu, code, isa_lane(a64_vn(cpu, code), a64_bits(code, 14, 11) >> size, size));
}

#define COPY(imm4) 0xafe0fc00, (0x0e000400 | (imm4) << 11)
#define FULL (A64_16B | A64_8H | A64_4S | A64_2D)

const struct a64_form a64_copy_forms[] = {
	{ COPY(0), A64_BHSD, 0, dup_element },
	{ COPY(0), A64_ANY_SHAPE & ~A64_ANY_VECTOR, 0, dup_scalar },
	{ COPY(1), A64_BHSD, 0, dup_general },
	{ COPY(3), FULL, 0, ins_general },
	{ COPY(5), A64_B | A64_H | A64_4S, 0, smov },
	{ COPY(7), A64_8B | A64_4H | A64_2S | A64_2D, 0, umov },
	{ 0xafe08400, 0x2e000400, FULL, 0, ins_element },
	{},
};

static u64 bits_to_bytes(u32 imm)
{
	u64 own_bits = isa_replicate(imm, 0) & 0x8040201008040201ULL;

	return isa_negative_lanes(own_bits + ~isa_signs(0), 0);
}

/* movi, mvni, orr, bic and fmov. */
static bool immediate(struct a64_cpu *cpu, u32 code)
{
	u32 imm = a64_bits(code, 18, 16) << 5 | a64_bits(code, 9, 5);
	u32 cmode = a64_bits(code, 15, 12);
	const u64 *d = a64_vd(cpu, code);
	bool op = a64_bit(code, 29);
	u64 word;

	if (cmode < 8)
		word = isa_replicate(imm << 8 * (cmode / 2), 2);
	else if (cmode < 12)
		word = isa_replicate(imm << 8 * (cmode / 2 & 1), 1);
	else if (cmode < 14)
		word = isa_replicate(cmode == 12 ? imm << 8 | 0xff : imm << 16 | 0xffff, 2);
	else if (cmode == 14)
		word = op ? bits_to_bytes(imm) : isa_replicate(imm, 0);
	else
		word = isa_replicate(a64_float_immediate(imm, op), 2 + op);

	if (op && cmode < 14)
		word = ~word;
	if (cmode >= 12 || cmode % 2 == 0)
		return a64_put_vector(cpu, code, word, word);
	if (op)
		return a64_put_vector(cpu, code, d[0] & word, d[1] & word);
	return a64_put_vector(cpu, code, d[0] | word, d[1] | word);
}

static inline u64 funnel(u64 low, u64 high, u32 shift)
{
	return low >> shift | high << 1 << (63 - shift);
}

static bool ext(struct a64_cpu *cpu, u32 code)
{
	const u64 *n = a64_vn(cpu, code), *m = a64_vm(cpu, code);
	u32 shift = 8 * a64_bits(code, 13, 11);
	u64 middle = funnel(n[1], m[0], shift);

	if (!a64_is_full(code))
		return a64_put_words(cpu, code, funnel(n[0], m[0], shift), 0);
	if (a64_bit(code, 14))
		return a64_put_words(cpu, code, middle, funnel(m[0], m[1], shift));
	return a64_put_words(cpu, code, funnel(n[0], n[1], shift), middle);
}

static inline u64 look_up(const struct a64_cpu *cpu, u32 code, u32 word)
{
	const u8 *file = (const u8 *)cpu->vectors->v;
	u32 start = 16 * a64_rn(code), length = 16 * (a64_bits(code, 14, 13) + 1);
	u64 indices = a64_vm(cpu, code)[word], result = 0;
	u64 missing = a64_bit(code, 12) ? a64_vd(cpu, code)[word] : 0;

	for (u32 shift = 0; shift < 64; shift += 8) {
		u8 index = indices >> shift;
		u64 byte = file[(start + index) % sizeof(cpu->vectors->v)];

		result |= (index < length ? byte : (u8)(missing >> shift)) << shift;
	}
	return result;
}

static bool tbl_tbx(struct a64_cpu *cpu, u32 code)
{
	return a64_put_vector(cpu, code, look_up(cpu, code, 0), look_up(cpu, code, 1));
}

static bool uzp(struct a64_cpu *cpu, u32 code)
{
	const u64 *n = a64_vn(cpu, code), *m = a64_vm(cpu, code);
	u32 size = a64_size(code);
	bool odd = a64_bit(code, 14);

	return a64_put_vector(cpu, code,
			      isa_unzip(n[0], a64_is_full(code) ? n[1] : m[0], size, odd),
			      isa_unzip(m[0], m[1], size, odd));
}

static inline u64 interleave(u32 a, u32 b, u32 size)
{
	return isa_unpack(a, size) | isa_unpack(b, size) << (8 << size);
}

static bool zip(struct a64_cpu *cpu, u32 code)
{
	const u64 *n = a64_vn(cpu, code), *m = a64_vm(cpu, code);
	u32 size = a64_size(code), part = a64_bit(code, 14);
	u64 a = a64_is_full(code) ? n[part] : n[0] >> 32 * part;
	u64 b = a64_is_full(code) ? m[part] : m[0] >> 32 * part;

	if (size == 3)
		return a64_put_words(cpu, code, a, b);
	return a64_put_vector(cpu, code, interleave(a, b, size),
			      interleave(a >> 32, b >> 32, size));
}

static inline u64 transpose(u64 a, u64 b, u32 size, bool odd)
{
	u64 evens = isa_replicate(isa_lane_mask(size), size + 1);
	u32 bits = 8 << size;

	return odd ? isa_select(evens, a >> bits, b) : isa_select(evens, a, b << bits);
}

static bool trn(struct a64_cpu *cpu, u32 code)
{
	const u64 *n = a64_vn(cpu, code), *m = a64_vm(cpu, code);
	u32 size = a64_size(code);
	bool odd = a64_bit(code, 14);

	if (size == 3)
		return a64_put_words(cpu, code, n[odd], m[odd]);
	return a64_put_vector(cpu, code, transpose(n[0], m[0], size, odd),
			      transpose(n[1], m[1], size, odd));
}

static inline u64 swap_neighbours(u64 word, u64 evens, u32 bits)
{
	return isa_select(evens, word >> bits, word << bits);
}

/* Reverses the lanes within each larger lane of @container. */
A64_TEMPLATE u64 reversed(u64 word, u32 size, u32 container)
{
	if (size == 0)
		word = swap_neighbours(word, 0x00ff00ff00ff00ffULL, 8);
	if (size <= 1 && container >= 2)
		word = swap_neighbours(word, 0x0000ffff0000ffffULL, 16);
	if (container == 3)
		word = swap_neighbours(word, 0x00000000ffffffffULL, 32);
	return word;
}

A64_TEMPLATE bool rev(struct a64_cpu *cpu, u32 code, u32 container)
{
	const u64 *n = a64_vn(cpu, code);

	return a64_put_vector(cpu, code, reversed(n[0], a64_size(code), container),
			      reversed(n[1], a64_size(code), container));
}

A64_VEC_HANDLER(rev16_lanes, rev, 1)
A64_VEC_HANDLER(rev32_lanes, rev, 2)
A64_VEC_HANDLER(rev64_lanes, rev, 3)

static inline u64 reversed_bits(u64 word)
{
	word = swap_neighbours(word, 0x5555555555555555ULL, 1);
	word = swap_neighbours(word, 0x3333333333333333ULL, 2);
	return swap_neighbours(word, 0x0f0f0f0f0f0f0f0fULL, 4);
}

static bool rbit(struct a64_cpu *cpu, u32 code)
{
	const u64 *n = a64_vn(cpu, code);

	return a64_put_vector(cpu, code, reversed_bits(n[0]), reversed_bits(n[1]));
}

static bool xtn(struct a64_cpu *cpu, u32 code)
{
	const u64 *n = a64_vn(cpu, code);

	return a64_put_narrow(cpu, code, isa_unzip(n[0], n[1], a64_size(code), false));
}

#define PERMUTE(opcode) 0xbf20bc00, (0x0e000800 | (opcode) << 12)

const struct a64_form a64_move_forms[] = {
	{ 0xfff8fc00, 0x2f00f400, A64_B, 0, NULL }, /* fmov to a vector of one double */
	{ 0x9ff80c00, 0x0f000400, A64_B, 0, immediate },
	{ 0xbf208400, 0x2e000000, A64_16B, 0, ext },
	{ 0xbf20c400, 0x2e000000, A64_8B, 0, ext },
	{ 0xbf208c00, 0x0e000000, A64_B, 0, tbl_tbx },
	{ PERMUTE(1), A64_BHSD, 0, uzp },
	{ PERMUTE(2), A64_BHSD, 0, trn },
	{ PERMUTE(3), A64_BHSD, 0, zip },
	{ A64_TWO_MISC(0, 0x00), A64_BHS, 0, rev64_lanes },
	{ A64_TWO_MISC(1, 0x00), A64_B | A64_H, 0, rev32_lanes },
	{ A64_TWO_MISC(0, 0x01), A64_B, 0, rev16_lanes },
	{ A64_TWO_MISC(1, 0x05), A64_H, 0, rbit },
	{ A64_TWO_MISC(0, 0x12), A64_BHS, 0, xtn },
	{},
};
