// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The helpers for AES (FIPS 197), SHA-1 and SHA-2 (FIPS 180), SHA-3 (FIPS 202) and GHASH. */
#include "a64_vec.h"

static const u8 sbox[256] = {
	0x63, 0x7c, 0x77, 0x7b, 0xf2, 0x6b, 0x6f, 0xc5, 0x30, 0x01, 0x67, 0x2b, 0xfe, 0xd7, 0xab,
	0x76, 0xca, 0x82, 0xc9, 0x7d, 0xfa, 0x59, 0x47, 0xf0, 0xad, 0xd4, 0xa2, 0xaf, 0x9c, 0xa4,
	0x72, 0xc0, 0xb7, 0xfd, 0x93, 0x26, 0x36, 0x3f, 0xf7, 0xcc, 0x34, 0xa5, 0xe5, 0xf1, 0x71,
	0xd8, 0x31, 0x15, 0x04, 0xc7, 0x23, 0xc3, 0x18, 0x96, 0x05, 0x9a, 0x07, 0x12, 0x80, 0xe2,
	0xeb, 0x27, 0xb2, 0x75, 0x09, 0x83, 0x2c, 0x1a, 0x1b, 0x6e, 0x5a, 0xa0, 0x52, 0x3b, 0xd6,
	0xb3, 0x29, 0xe3, 0x2f, 0x84, 0x53, 0xd1, 0x00, 0xed, 0x20, 0xfc, 0xb1, 0x5b, 0x6a, 0xcb,
	0xbe, 0x39, 0x4a, 0x4c, 0x58, 0xcf, 0xd0, 0xef, 0xaa, 0xfb, 0x43, 0x4d, 0x33, 0x85, 0x45,
	0xf9, 0x02, 0x7f, 0x50, 0x3c, 0x9f, 0xa8, 0x51, 0xa3, 0x40, 0x8f, 0x92, 0x9d, 0x38, 0xf5,
	0xbc, 0xb6, 0xda, 0x21, 0x10, 0xff, 0xf3, 0xd2, 0xcd, 0x0c, 0x13, 0xec, 0x5f, 0x97, 0x44,
	0x17, 0xc4, 0xa7, 0x7e, 0x3d, 0x64, 0x5d, 0x19, 0x73, 0x60, 0x81, 0x4f, 0xdc, 0x22, 0x2a,
	0x90, 0x88, 0x46, 0xee, 0xb8, 0x14, 0xde, 0x5e, 0x0b, 0xdb, 0xe0, 0x32, 0x3a, 0x0a, 0x49,
	0x06, 0x24, 0x5c, 0xc2, 0xd3, 0xac, 0x62, 0x91, 0x95, 0xe4, 0x79, 0xe7, 0xc8, 0x37, 0x6d,
	0x8d, 0xd5, 0x4e, 0xa9, 0x6c, 0x56, 0xf4, 0xea, 0x65, 0x7a, 0xae, 0x08, 0xba, 0x78, 0x25,
	0x2e, 0x1c, 0xa6, 0xb4, 0xc6, 0xe8, 0xdd, 0x74, 0x1f, 0x4b, 0xbd, 0x8b, 0x8a, 0x70, 0x3e,
	0xb5, 0x66, 0x48, 0x03, 0xf6, 0x0e, 0x61, 0x35, 0x57, 0xb9, 0x86, 0xc1, 0x1d, 0x9e, 0xe1,
	0xf8, 0x98, 0x11, 0x69, 0xd9, 0x8e, 0x94, 0x9b, 0x1e, 0x87, 0xe9, 0xce, 0x55, 0x28, 0xdf,
	0x8c, 0xa1, 0x89, 0x0d, 0xbf, 0xe6, 0x42, 0x68, 0x41, 0x99, 0x2d, 0x0f, 0xb0, 0x54, 0xbb,
	0x16,
};

static const u8 inverse_sbox[256] = {
	0x52, 0x09, 0x6a, 0xd5, 0x30, 0x36, 0xa5, 0x38, 0xbf, 0x40, 0xa3, 0x9e, 0x81, 0xf3, 0xd7,
	0xfb, 0x7c, 0xe3, 0x39, 0x82, 0x9b, 0x2f, 0xff, 0x87, 0x34, 0x8e, 0x43, 0x44, 0xc4, 0xde,
	0xe9, 0xcb, 0x54, 0x7b, 0x94, 0x32, 0xa6, 0xc2, 0x23, 0x3d, 0xee, 0x4c, 0x95, 0x0b, 0x42,
	0xfa, 0xc3, 0x4e, 0x08, 0x2e, 0xa1, 0x66, 0x28, 0xd9, 0x24, 0xb2, 0x76, 0x5b, 0xa2, 0x49,
	0x6d, 0x8b, 0xd1, 0x25, 0x72, 0xf8, 0xf6, 0x64, 0x86, 0x68, 0x98, 0x16, 0xd4, 0xa4, 0x5c,
	0xcc, 0x5d, 0x65, 0xb6, 0x92, 0x6c, 0x70, 0x48, 0x50, 0xfd, 0xed, 0xb9, 0xda, 0x5e, 0x15,
	0x46, 0x57, 0xa7, 0x8d, 0x9d, 0x84, 0x90, 0xd8, 0xab, 0x00, 0x8c, 0xbc, 0xd3, 0x0a, 0xf7,
	0xe4, 0x58, 0x05, 0xb8, 0xb3, 0x45, 0x06, 0xd0, 0x2c, 0x1e, 0x8f, 0xca, 0x3f, 0x0f, 0x02,
	0xc1, 0xaf, 0xbd, 0x03, 0x01, 0x13, 0x8a, 0x6b, 0x3a, 0x91, 0x11, 0x41, 0x4f, 0x67, 0xdc,
	0xea, 0x97, 0xf2, 0xcf, 0xce, 0xf0, 0xb4, 0xe6, 0x73, 0x96, 0xac, 0x74, 0x22, 0xe7, 0xad,
	0x35, 0x85, 0xe2, 0xf9, 0x37, 0xe8, 0x1c, 0x75, 0xdf, 0x6e, 0x47, 0xf1, 0x1a, 0x71, 0x1d,
	0x29, 0xc5, 0x89, 0x6f, 0xb7, 0x62, 0x0e, 0xaa, 0x18, 0xbe, 0x1b, 0xfc, 0x56, 0x3e, 0x4b,
	0xc6, 0xd2, 0x79, 0x20, 0x9a, 0xdb, 0xc0, 0xfe, 0x78, 0xcd, 0x5a, 0xf4, 0x1f, 0xdd, 0xa8,
	0x33, 0x88, 0x07, 0xc7, 0x31, 0xb1, 0x12, 0x10, 0x59, 0x27, 0x80, 0xec, 0x5f, 0x60, 0x51,
	0x7f, 0xa9, 0x19, 0xb5, 0x4a, 0x0d, 0x2d, 0xe5, 0x7a, 0x9f, 0x93, 0xc9, 0x9c, 0xef, 0xa0,
	0xe0, 0x3b, 0x4d, 0xae, 0x2a, 0xf5, 0xb0, 0xc8, 0xeb, 0xbb, 0x3c, 0x83, 0x53, 0x99, 0x61,
	0x17, 0x2b, 0x04, 0x7e, 0xba, 0x77, 0xd6, 0x26, 0xe1, 0x69, 0x14, 0x63, 0x55, 0x21, 0x0c,
	0x7d,
};

/* Row r of each column comes from r columns further on. @stride is 5 for that and 13 to undo it. */
A64_TEMPLATE u64 substituted_column(const u64 *state, u32 column, const u8 *box, u32 stride)
{
	u32 at = 4 * column;

	return box[a64_lane(state, at * stride % 16, 0)] |
	       box[a64_lane(state, (at + 1) * stride % 16, 0)] << 8 |
	       box[a64_lane(state, (at + 2) * stride % 16, 0)] << 16 |
	       (u32)box[a64_lane(state, (at + 3) * stride % 16, 0)] << 24;
}

A64_TEMPLATE bool aes_round(struct a64_cpu *cpu, u32 code, const u8 *box, u32 stride)
{
	const u64 *d = a64_vd(cpu, code), *n = a64_vn(cpu, code);
	const u64 state[2] = { d[0] ^ n[0], d[1] ^ n[1] };
	u64 low = substituted_column(state, 0, box, stride) |
		  substituted_column(state, 1, box, stride) << 32;
	u64 high = substituted_column(state, 2, box, stride) |
		   substituted_column(state, 3, box, stride) << 32;

	return a64_put_words(cpu, code, low, high);
}

A64_VEC_HANDLER(aese, aes_round, sbox, 5)
A64_VEC_HANDLER(aesd, aes_round, inverse_sbox, 13)

/* Multiplies each byte by x in AES's field. */
static inline u64 doubled(u64 bytes)
{
	return (bytes & ~a64_signs(0)) << 1 ^ (bytes >> 7 & a64_lane_ones(0)) * 0x1b;
}

/* Rotates both 32-bit lanes right. */
static inline u64 rotate_pair(u64 word, u32 count)
{
	return a64_select(a64_replicate(~0U >> count, 2), word >> count, word << (32 - count));
}

static inline u64 mixed(u64 columns)
{
	u64 next = rotate_pair(columns, 8), both = columns ^ next;

	return doubled(both) ^ next ^ rotate_pair(both, 16);
}

/* The inverse polynomial is the forward one times 4x^2 + 5. */
static inline u64 unmixed(u64 columns)
{
	return mixed(columns ^ doubled(doubled(columns ^ rotate_pair(columns, 16))));
}

A64_TEMPLATE bool aes_columns(struct a64_cpu *cpu, u32 code, u64 (*op)(u64 columns))
{
	const u64 *n = a64_vn(cpu, code);

	return a64_put_words(cpu, code, op(n[0]), op(n[1]));
}

A64_VEC_HANDLER(aesmc, aes_columns, mixed)
A64_VEC_HANDLER(aesimc, aes_columns, unmixed)

static inline u32 rotate32(u32 value, u32 right)
{
	return value >> right | value << (-right & 31);
}

static inline u64 rotate64(u64 value, u32 right)
{
	return value >> right | value << (-right & 63);
}

static inline u64 join(u32 low, u32 high)
{
	return low | (u64)high << 32;
}

/* The second and third of four 32-bit lanes. */
static inline u64 middle(u64 low, u64 high)
{
	return low >> 32 | high << 32;
}

static inline u64 parity(u64 x, u64 y, u64 z)
{
	return x ^ y ^ z;
}

static inline u64 majority(u64 x, u64 y, u64 z)
{
	return a64_select(x ^ y, z, y);
}

A64_TEMPLATE bool sha1_rounds(struct a64_cpu *cpu, u32 code, u64 (*f)(u64 x, u64 y, u64 z))
{
	const u64 *state = a64_vd(cpu, code), *schedule = a64_vm(cpu, code);
	u32 a = state[0], b = state[0] >> 32, c = state[1], d = state[1] >> 32;
	u32 e = a64_vn(cpu, code)[0];

	for (u32 i = 0; i < 4; i++) {
		u32 next = rotate32(a, 27) + f(b, c, d) + e + a64_lane(schedule, i, 2);

		e = d;
		d = c;
		c = rotate32(b, 2);
		b = a;
		a = next;
	}
	return a64_put_words(cpu, code, join(a, b), join(c, d));
}

A64_VEC_HANDLER(sha1c, sha1_rounds, a64_select)
A64_VEC_HANDLER(sha1p, sha1_rounds, parity)
A64_VEC_HANDLER(sha1m, sha1_rounds, majority)

static bool sha1h(struct a64_cpu *cpu, u32 code)
{
	return a64_put_words(cpu, code, rotate32(a64_vn(cpu, code)[0], 2), 0);
}

static bool sha1su0(struct a64_cpu *cpu, u32 code)
{
	const u64 *d = a64_vd(cpu, code), *n = a64_vn(cpu, code), *m = a64_vm(cpu, code);

	return a64_put_words(cpu, code, d[0] ^ d[1] ^ m[0], d[1] ^ n[0] ^ m[1]);
}

static bool sha1su1(struct a64_cpu *cpu, u32 code)
{
	const u64 *d = a64_vd(cpu, code), *n = a64_vn(cpu, code);
	u64 low = rotate_pair(d[0] ^ middle(n[0], n[1]), 31);

	return a64_put_words(cpu, code, low, rotate_pair(d[1] ^ middle(n[1], low), 31));
}

/* sha256h keeps the first half of the state and sha256h2 the second. */
A64_TEMPLATE bool sha256_rounds(struct a64_cpu *cpu, u32 code, bool second)
{
	const u64 *x = second ? a64_vn(cpu, code) : a64_vd(cpu, code);
	const u64 *y = second ? a64_vd(cpu, code) : a64_vn(cpu, code);
	u32 a = x[0], b = x[0] >> 32, c = x[1], d = x[1] >> 32;
	u32 e = y[0], f = y[0] >> 32, g = y[1], h = y[1] >> 32;

	for (u32 i = 0; i < 4; i++) {
		u32 t1 = h + (rotate32(e, 6) ^ rotate32(e, 11) ^ rotate32(e, 25)) +
			 a64_select(e, f, g) + a64_lane(a64_vm(cpu, code), i, 2);
		u32 t2 = (rotate32(a, 2) ^ rotate32(a, 13) ^ rotate32(a, 22)) + majority(a, b, c);

		h = g;
		g = f;
		f = e;
		e = d + t1;
		d = c;
		c = b;
		b = a;
		a = t1 + t2;
	}
	if (second)
		return a64_put_words(cpu, code, join(e, f), join(g, h));
	return a64_put_words(cpu, code, join(a, b), join(c, d));
}

A64_VEC_HANDLER(sha256h, sha256_rounds, false)
A64_VEC_HANDLER(sha256h2, sha256_rounds, true)

/* Adds the schedule's function of each lane of @pair to that of @sums. */
static inline u64 add_sigma256(u64 sums, u64 pair, u32 first, u32 second, u32 shift)
{
	u64 shifted = pair >> shift & a64_replicate(~0U >> shift, 2);

	return a64_add_lanes(sums, rotate_pair(pair, first) ^ rotate_pair(pair, second) ^ shifted,
			     2);
}

static bool sha256su0(struct a64_cpu *cpu, u32 code)
{
	const u64 *d = a64_vd(cpu, code), *n = a64_vn(cpu, code);

	return a64_put_words(cpu, code, add_sigma256(d[0], middle(d[0], d[1]), 7, 18, 3),
			     add_sigma256(d[1], middle(d[1], n[0]), 7, 18, 3));
}

static bool sha256su1(struct a64_cpu *cpu, u32 code)
{
	const u64 *d = a64_vd(cpu, code), *n = a64_vn(cpu, code), *m = a64_vm(cpu, code);
	u64 low = add_sigma256(a64_add_lanes(d[0], middle(n[0], n[1]), 2), m[1], 17, 19, 10);
	u64 high = add_sigma256(a64_add_lanes(d[1], middle(n[1], m[0]), 2), low, 17, 19, 10);

	return a64_put_words(cpu, code, low, high);
}

static inline u64 sha512_t1(u64 e, u64 f, u64 g)
{
	return (rotate64(e, 14) ^ rotate64(e, 18) ^ rotate64(e, 41)) + a64_select(e, f, g);
}

static inline u64 sha512_t2(u64 a, u64 b, u64 c)
{
	return (rotate64(a, 28) ^ rotate64(a, 34) ^ rotate64(a, 39)) + majority(a, b, c);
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

/*
 * An ordinary product of every fourth bit sums at most eight terms in a place, so its carries stop
 * short of the next place that counts.
 */
static u64 carryless_product(u32 a, u32 b)
{
	const u64 fourths = 0x1111111111111111ULL;
	u64 a0 = a & fourths, a1 = a & fourths << 1, a2 = a & fourths << 2, a3 = a & fourths << 3;
	u64 b0 = b & fourths, b1 = b & fourths << 1, b2 = b & fourths << 2, b3 = b & fourths << 3;

	return ((a0 * b0 ^ a1 * b3 ^ a2 * b2 ^ a3 * b1) & fourths) |
	       ((a0 * b1 ^ a1 * b0 ^ a2 * b3 ^ a3 * b2) & fourths << 1) |
	       ((a0 * b2 ^ a1 * b1 ^ a2 * b0 ^ a3 * b3) & fourths << 2) |
	       ((a0 * b3 ^ a1 * b2 ^ a2 * b1 ^ a3 * b0) & fourths << 3);
}

/* By Karatsuba's method. */
static bool pmull_words(struct a64_cpu *cpu, u32 code)
{
	u64 n = a64_vn(cpu, code)[a64_is_full(code)], m = a64_vm(cpu, code)[a64_is_full(code)];
	u64 low = carryless_product(n, m), high = carryless_product(n >> 32, m >> 32);
	u64 cross = carryless_product(n ^ n >> 32, m ^ m >> 32) ^ low ^ high;

	return a64_put_words(cpu, code, low ^ cross << 32, high ^ cross >> 32);
}

static u64 byte_products(u32 a, u32 b)
{
	u64 terms = a64_unpack(a, 0), choices = a64_unpack(b, 0), result = 0;

	for (u32 i = 0; i < 8; i++)
		result ^= (terms & (choices >> i & a64_lane_ones(1)) * 0xff) << i;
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
