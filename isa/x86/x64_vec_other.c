// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The instructions for ciphers and hashes, and SSE4.2's searches of text. */
#include "isa/common/isa_crypto.h"
#include "x64_core.h"
#include "x64_vec.h"

#define TEXT_BYTES 16

/* A search's immediate. */
#define FIND_FORMAT 3 /* 0 for unsigned bytes */
#define FIND_NEGATES 0x10
#define FIND_WITHIN_TEXT 0x20
#define FIND_LAST 0x40

enum aggregation {
	EQUAL_ANY,
	RANGES,
	EQUAL_EACH,
	EQUAL_ORDERED,
};

static void aes_round(struct x64_vec *vec)
{
	isa_aes_substitute(vec->a, vec->operation >= X64_AES_DECRYPT);
	for (u32 i = 0; i < 2; i++)
		vec->result[i] =
			vec->b[i] ^ (vec->operation == X64_AES_ENCRYPT ? isa_aes_mix(vec->a[i]) :
				     vec->operation == X64_AES_DECRYPT ? isa_aes_unmix(vec->a[i]) :
									 vec->a[i]);
}

static void sha256_rounds(struct x64_vec *vec, const u64 *schedule)
{
	const u64 *abef = vec->b, *cdgh = vec->a;
	u32 state[8] = { abef[1] >> 32, abef[1], cdgh[1] >> 32, cdgh[1],
			 abef[0] >> 32, abef[0], cdgh[0] >> 32, cdgh[0] };

	isa_sha256_rounds(state, schedule, 2);
	vec->result[0] = isa_join(state[5], state[4]);
	vec->result[1] = isa_join(state[1], state[0]);
}

static u32 byte_signs(u64 low, u64 high)
{
	return isa_byte_signs(low) | isa_byte_signs(high) << 8;
}

static u32 bytes_equal_to(const u64 *text, u64 byte)
{
	const u64 all = isa_replicate(byte, 0);

	return byte_signs(isa_equal(text[0], all, 0), isa_equal(text[1], all, 0));
}

static u32 bytes_between(const u64 *text, u64 lowest, u64 highest)
{
	u64 within[2];

	for (u32 i = 0; i < 2; i++)
		within[i] = isa_higher_or_same(text[i], isa_replicate(lowest, 0), 0) &
			    isa_higher_or_same(isa_replicate(highest, 0), text[i], 0);
	return byte_signs(within[0], within[1]);
}

static u32 length_of(const struct x64_cpu *cpu, const struct x64_op *op, const u64 *text, u32 reg)
{
	const u64 given = x64_signed(cpu->regs[reg], 32);
	const u64 length = given >> 63 ? -given : given;

	if ((op->detail & X64_OPERATION_MASK) == X64_FIND_TO_NUL)
		return __builtin_ctz(bytes_equal_to(text, 0) | 1 << TEXT_BYTES);
	return length < TEXT_BYTES ? length : TEXT_BYTES;
}

static u32 matches_of(const struct x64_vec *vec, u32 aggregation, u32 length, u32 valid)
{
	const u32 own = (1U << length) - 1;
	u32 found = aggregation == EQUAL_ORDERED ? 0xffff : 0;

	if (aggregation == EQUAL_EACH)
		return (byte_signs(isa_equal(vec->a[0], vec->b[0], 0),
				   isa_equal(vec->a[1], vec->b[1], 0)) &
			own & valid) |
		       (0xffff & ~(own | valid));
	for (u32 i = 0; i < length; i++) {
		const u64 byte = isa_lane(vec->a, i, 0);

		if (aggregation == EQUAL_ANY)
			found |= bytes_equal_to(vec->b, byte) & valid;
		else if (aggregation == EQUAL_ORDERED)
			found &= ((bytes_equal_to(vec->b, byte) & valid) | 0xffff0000) >> i;
		else if (i % 2)
			found |= bytes_between(vec->b, isa_lane(vec->a, i - 1, 0), byte) & valid;
	}
	return found;
}

static bool find(struct x64_cpu *cpu, const struct x64_op *op, const struct x64_vec *vec)
{
	const u32 mode = op->immediate, aggregation = mode >> 2 & 3;
	const u32 length = length_of(cpu, op, vec->a, X64_AX);
	const u32 valid = (1U << length_of(cpu, op, vec->b, X64_DX)) - 1;
	u32 found = matches_of(vec, aggregation, length, valid), index = TEXT_BYTES;

	/* Only a range depends on the sign. */
	if (mode & (aggregation == RANGES ? FIND_FORMAT : 1) || op->flags & X64_WIDE)
		return false;
	if (mode & FIND_NEGATES)
		found ^= mode & FIND_WITHIN_TEXT ? valid : 0xffff;
	if (found)
		index = mode & FIND_LAST ? 31 - __builtin_clz(found) : __builtin_ctz(found);
	x64_set(cpu, X64_CX, 4, index);
	cpu->flags = x64_flags_from(!!found * X64_CF | (valid != 0xffff) * X64_ZF |
				    (length < TEXT_BYTES) * X64_SF | (found & 1) * X64_OF);
	return true;
}

bool x64_vector_other(struct x64_cpu *cpu, const struct x64_op *op, struct x64_vec *vec)
{
	const u64 *a = vec->a, *b = vec->b;
	u64 *result = vec->result;

	switch (vec->operation) {
	case X64_AES_ENCRYPT ... X64_AES_DECRYPT_LAST:
		aes_round(vec);
		return true;
	case X64_CARRYLESS:
		isa_carryless_multiply(result, a[op->immediate & 1], b[op->immediate >> 4 & 1]);
		return true;
	case X64_SHA256_ROUNDS:
		sha256_rounds(vec, cpu->xmm[0]);
		return true;
	case X64_SHA256_FIRST:
		result[0] = isa_add_sigma256(a[0], isa_middle(a[0], a[1]), 7, 18, 3);
		result[1] = isa_add_sigma256(a[1], isa_middle(a[1], b[0]), 7, 18, 3);
		return true;
	case X64_SHA256_SECOND:
		result[0] = isa_add_sigma256(a[0], b[1], 17, 19, 10);
		result[1] = isa_add_sigma256(a[1], result[0], 17, 19, 10);
		return true;
	default:
		return find(cpu, op, vec);
	}
}
