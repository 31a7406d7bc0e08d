// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The helpers for AES (FIPS 197), SHA-1 and SHA-2 (FIPS 180), SHA-3 (FIPS 202) and GHASH. */
#include "a64_vec.h"
#include "isa/common/isa_crypto.h"

A64_TEMPLATE bool aes_round(struct a64_cpu *cpu, u32 code, bool inverts)
{
	const u64 *d = a64_vd(cpu, code), *n = a64_vn(cpu, code);
	u64 state[2] = { d[0] ^ n[0], d[1] ^ n[1] };

	isa_aes_substitute(state, inverts);
	return a64_put_words(cpu, code, state[0], state[1]);
}

A64_VEC_HANDLER(aese, aes_round, false)
A64_VEC_HANDLER(aesd, aes_round, true)

A64_TEMPLATE bool aes_columns(struct a64_cpu *cpu, u32 code, u64 (*op)(u64 columns))
{
	const u64 *n = a64_vn(cpu, code);

	return a64_put_words(cpu, code, op(n[0]), op(n[1]));
}

A64_VEC_HANDLER(aesmc, aes_columns, isa_aes_mix)
A64_VEC_HANDLER(aesimc, aes_columns, isa_aes_unmix)

static inline u64 rotate64(u64 value, u32 right)
{
	return value >> right | value << (-right & 63);
}

static inline u64 parity(u64 x, u64 y, u64 z)
{
	return x ^ y ^ z;
}

A64_TEMPLATE bool sha1_rounds(struct a64_cpu *cpu, u32 code, u64 (*f)(u64 x, u64 y, u64 z))
{
	const u64 *state = a64_vd(cpu, code), *schedule = a64_vm(cpu, code);
	u32 a = state[0], b = state[0] >> 32, c = state[1], d = state[1] >> 32;
	u32 e = a64_vn(cpu, code)[0];

	for (u32 i = 0; i < 4; i++) {
		u32 next = isa_rotate32(a, 27) + f(b, c, d) + e + isa_lane(schedule, i, 2);

		e = d;
		d = c;
		c = isa_rotate32(b, 2);
		b = a;
		a = next;
	}
	return a64_put_words(cpu, code, isa_join(a, b), isa_join(c, d));
}

A64_VEC_HANDLER(sha1c, sha1_rounds, isa_select)
A64_VEC_HANDLER(sha1p, sha1_rounds, parity)
A64_VEC_HANDLER(sha1m, sha1_rounds, isa_majority)

static bool sha1h(struct a64_cpu *cpu, u32 code)
{
	return a64_put_words(cpu, code, isa_rotate32(a64_vn(cpu, code)[0], 2), 0);
}

static bool sha1su0(struct a64_cpu *cpu, u32 code)
{
	const u64 *d = a64_vd(cpu, code), *n = a64_vn(cpu, code), *m = a64_vm(cpu, code);

	return a64_put_words(cpu, code, d[0] ^ d[1] ^ m[0], d[1] ^ n[0] ^ m[1]);
}

static bool sha1su1(struct a64_cpu *cpu, u32 code)
{
	const u64 *d = a64_vd(cpu, code), *n = a64_vn(cpu, code);
	u64 low = isa_rotate_pair(d[0] ^ isa_middle(n[0], n[1]), 31);

	return a64_put_words(cpu, code, low, isa_rotate_pair(d[1] ^ isa_middle(n[1], low), 31));
}

/* sha256h keeps the first half of the state and sha256h2 the second. */
A64_TEMPLATE bool sha256_rounds(struct a64_cpu *cpu, u32 code, bool second)
{
	const u64 *x = second ? a64_vn(cpu, code) : a64_vd(cpu, code);
	const u64 *y = second ? a64_vd(cpu, code) : a64_vn(cpu, code);
	u32 state[8] = { x[0], x[0] >> 32, x[1], x[1] >> 32, y[0], y[0] >> 32, y[1], y[1] >> 32 };
	const u32 *half = state + (second ? 4 : 0);

	isa_sha256_rounds(state, a64_vm(cpu, code), 4);
	return a64_put_words(cpu, code, isa_join(half[0], half[1]), isa_join(half[2], half[3]));
}

A64_VEC_HANDLER(sha256h, sha256_rounds, false)
A64_VEC_HANDLER(sha256h2, sha256_rounds, true)

static bool sha256su0(struct a64_cpu *cpu, u32 code)
{
	const u64 *d = a64_vd(cpu, code), *n = a64_vn(cpu, code);

	return a64_put_words(cpu, code, isa_add_sigma256(d[0], isa_middle(d[0], d[1]), 7, 18, 3),
			     isa_add_sigma256(d[1], isa_middle(d[1], n[0]), 7, 18, 3));
}

static bool sha256su1(struct a64_cpu *cpu, u32 code)
{
	const u64 *d = a64_vd(cpu, code), *n = a64_vn(cpu, code), *m = a64_vm(cpu, code);
	u64 low =
		isa_add_sigma256(isa_add_lanes(d[0], isa_middle(n[0], n[1]), 2), m[1], 17, 19, 10);
	u64 high =
		isa_add_sigma256(isa_add_lanes(d[1], isa_middle(n[1], m[0]), 2), low, 17, 19, 10);

	return a64_put_words(cpu, code, low, high);
}

static inline u64 sha512_t1(u64 e, u64 f, u64 g)
{
	return (rotate64(e, 14) ^ rotate64(e, 18) ^ rotate64(e, 41)) + isa_select(e, f, g);
}

static inline u64 sha512_t2(u64 a, u64 b, u64 c)
{
	return (rotate64(a, 28) ^ rotate64(a, 34) ^ rotate64(a, 39)) + isa_majority(a, b, c);
}

static bool sha512h(struct a64_cpu *cpu, u32 code)
{
	const u64 *d = a64_vd(cpu, code), *n = a64_vn(cpu, code), *m = a64_vm(cpu, code);
	u64 high = d[1] + sha512_t1(m[1], n[0], n[1]);

	return a64_put_words(cpu, code, d[0] + sha512_t1(high + m[0], m[1], n[0]), high);
}

static bool sha512h2(struct a64_cpu *cpu, u32 code)
{
	const u64 *d = a64_vd(cpu, code), *n = a64_vn(cpu, code), *m = a64_vm(cpu, code);
	u64 high = d[1] + sha512_t2(m[0], m[1], n[0]);

	return a64_put_words(cpu, code, d[0] + sha512_t2(high, m[0], m[1]), high);
}

static inline u64 sigma512(u64 word, u32 first, u32 second, u32 shift)
{
	return rotate64(word, first) ^ rotate64(word, second) ^ word >> shift;
}

static bool sha512su0(struct a64_cpu *cpu, u32 code)
{
	const u64 *d = a64_vd(cpu, code), *n = a64_vn(cpu, code);

	return a64_put_words(cpu, code, d[0] + sigma512(d[1], 1, 8, 7),
			     d[1] + sigma512(n[0], 1, 8, 7));
}

static bool sha512su1(struct a64_cpu *cpu, u32 code)
{
	const u64 *d = a64_vd(cpu, code), *n = a64_vn(cpu, code), *m = a64_vm(cpu, code);

	return a64_put_words(cpu, code, d[0] + sigma512(n[0], 19, 61, 6) + m[0],
			     d[1] + sigma512(n[1], 19, 61, 6) + m[1]);
}

/* One word of the result of eor3, bcax, rax1 or xar. */
A64_TEMPLATE u64 sha3_word(const struct a64_cpu *cpu, u32 code, u32 opcode, u32 word)
{
	u64 n = a64_vn(cpu, code)[word], m = a64_vm(cpu, code)[word];
	u64 a = a64_get_v(cpu, a64_rt2(code))[word];

	switch (opcode) {
	case 0:
		return n ^ m ^ a;
	case 1:
		return n ^ (m & ~a);
	case 3:
		return n ^ rotate64(m, 63);
	default:
		return rotate64(n ^ m, a64_bits(code, 15, 10));
	}
}

A64_TEMPLATE bool sha3(struct a64_cpu *cpu, u32 code, u32 opcode)
{
	return a64_put_words(cpu, code, sha3_word(cpu, code, opcode, 0),
			     sha3_word(cpu, code, opcode, 1));
}

A64_VEC_HANDLER(eor3, sha3, 0)
A64_VEC_HANDLER(bcax, sha3, 1)
A64_VEC_HANDLER(rax1, sha3, 3)
A64_VEC_HANDLER(xar, sha3, 4)

static bool pmull_words(struct a64_cpu *cpu, u32 code)
{
	u64 product[2];

	isa_carryless_multiply(product, a64_vn(cpu, code)[a64_is_full(code)],
			       a64_vm(cpu, code)[a64_is_full(code)]);
	return a64_put_words(cpu, code, product[0], product[1]);
}

static u64 byte_products(u32 a, u32 b)
{
	u64 terms = isa_unpack(a, 0), choices = isa_unpack(b, 0), result = 0;

	for (u32 i = 0; i < 8; i++)
		result ^= (terms & (choices >> i & isa_lane_ones(1)) * 0xff) << i;
	return result;
}

static bool pmull_bytes(struct a64_cpu *cpu, u32 code)
{
	u64 n = a64_vn(cpu, code)[a64_is_full(code)], m = a64_vm(cpu, code)[a64_is_full(code)];

	return a64_put_words(cpu, code, byte_products(n, m), byte_products(n >> 32, m >> 32));
}

#define TWO_REGISTERS(pattern) 0xfffffc00, (pattern), A64_ANY_SHAPE
#define THREE_REGISTERS(pattern) 0xffe0fc00, (pattern), A64_ANY_SHAPE

const struct a64_form a64_crypto_forms[] = {
	{ TWO_REGISTERS(0x4e284800), A64_HAS_AES, aese },
	{ TWO_REGISTERS(0x4e285800), A64_HAS_AES, aesd },
	{ TWO_REGISTERS(0x4e286800), A64_HAS_AES, aesmc },
	{ TWO_REGISTERS(0x4e287800), A64_HAS_AES, aesimc },
	{ THREE_REGISTERS(0x5e000000), A64_HAS_SHA1, sha1c },
	{ THREE_REGISTERS(0x5e001000), A64_HAS_SHA1, sha1p },
	{ THREE_REGISTERS(0x5e002000), A64_HAS_SHA1, sha1m },
	{ THREE_REGISTERS(0x5e003000), A64_HAS_SHA1, sha1su0 },
	{ TWO_REGISTERS(0x5e280800), A64_HAS_SHA1, sha1h },
	{ TWO_REGISTERS(0x5e281800), A64_HAS_SHA1, sha1su1 },
	{ THREE_REGISTERS(0x5e004000), A64_HAS_SHA2, sha256h },
	{ THREE_REGISTERS(0x5e005000), A64_HAS_SHA2, sha256h2 },
	{ TWO_REGISTERS(0x5e282800), A64_HAS_SHA2, sha256su0 },
	{ THREE_REGISTERS(0x5e006000), A64_HAS_SHA2, sha256su1 },
	{ THREE_REGISTERS(0xce608000), A64_HAS_SHA512, sha512h },
	{ THREE_REGISTERS(0xce608400), A64_HAS_SHA512, sha512h2 },
	{ TWO_REGISTERS(0xcec08000), A64_HAS_SHA512, sha512su0 },
	{ THREE_REGISTERS(0xce608800), A64_HAS_SHA512, sha512su1 },
	{ 0xffe08000, 0xce000000, A64_ANY_SHAPE, A64_HAS_SHA3, eor3 },
	{ 0xffe08000, 0xce200000, A64_ANY_SHAPE, A64_HAS_SHA3, bcax },
	{ THREE_REGISTERS(0xce608c00), A64_HAS_SHA3, rax1 },
	{ 0xffe00000, 0xce800000, A64_ANY_SHAPE, A64_HAS_SHA3, xar },
	{ 0xbf20fc00, 0x0e20e000, A64_B, 0, pmull_bytes },
	{ 0xbf20fc00, 0x0e20e000, A64_D, A64_HAS_PMULL, pmull_words },
	{},
};
