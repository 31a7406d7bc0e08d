// SPDX-License-Identifier: MIT
/* Tables are computed from their definitions. Of a long list of constants, the first few will do. */
#include "analysis/search/signatures.h"

#include <math.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "util/alloc.h"

#define GOLDEN 0x9e3779b9

static uint32_t rotate_left(uint32_t word, unsigned int bits)
{
	return word << bits % 32 | word >> -bits % 32;
}

/* In the field of AES. */
static uint8_t multiply(uint8_t a, uint8_t b)
{
	uint8_t product = 0;

	for (; b; b >>= 1, a = a << 1 ^ (a & 0x80 ? 0x1b : 0))
		product ^= b & 1 ? a : 0;
	return product;
}

static void aes_box(uint8_t *box, uint64_t inverted)
{
	/* 3 generates the field, and 0xf6 is its inverse. The last round is for 0. */
	for (unsigned int i = 0, power = 1, inverse = 1; i < 256; i++) {
		unsigned int in = i < 255 ? power : 0, out = i < 255 ? inverse : 0;

		out ^= out << 1 ^ out << 2 ^ out << 3 ^ out << 4;
		out = (out ^ out >> 8 ^ 0x63) & 0xff;
		box[inverted ? out : in] = inverted ? in : out;
		power = multiply(power, 3);
		inverse = multiply(inverse, 0xf6);
	}
}

static size_t aes_box_words(uint64_t *words, uint64_t inverted)
{
	uint32_t box[64];

	aes_box((uint8_t *)box, inverted);
	for (size_t i = 0; i < ARRAY_SIZE(box); i++)
		words[i] = box[i];
	return ARRAY_SIZE(box);
}

/* One of the four rotations of a table is enough, in both byte orders. */
static size_t aes_round_words(uint64_t *words, uint64_t inverted)
{
	static const uint8_t columns[2][4] = { { 2, 1, 1, 3 }, { 14, 9, 13, 11 } };
	uint8_t box[256];
	size_t count = 0;

	aes_box(box, inverted);
	for (unsigned int i = 0; i < 256; i++) {
		uint32_t word = 0;

		for (unsigned int row = 0; row < 4; row++)
			word = word << 8 | multiply(box[i], columns[inverted][row]);
		if (word) {
			words[count++] = word;
			words[count++] = __builtin_bswap32(word);
		}
	}
	return count;
}

static size_t md5_sines(uint64_t *words, uint64_t count)
{
	for (size_t i = 0; i < count; i++)
		words[i] = ldexp(fabs(sin(i + 1.0)), 32);
	return count;
}

static size_t sha256_roots(uint64_t *words, uint64_t count)
{
	for (unsigned int number = 2, i = 0; i < count; number++) {
		unsigned int divisor = 2;

		while (number % divisor)
			divisor++;
		if (divisor == number)
			words[i++] = (uint32_t)(uint64_t)ldexp(cbrt(number), 32);
	}
	return count;
}

/* The round constants that are too large to be taken for anything else. */
static size_t keccak_rounds(uint64_t *words, uint64_t rounds)
{
	size_t count = 0;

	for (unsigned int round = 0, state = 1; round < rounds; round++) {
		words[count] = 0;
		for (unsigned int i = 0; i < 7;
		     i++, state = state << 1 ^ (state & 0x80 ? 0x171 : 0))
			words[count] |= (uint64_t)(state & 1) << ((1U << i) - 1);
		count += words[count] > UINT32_MAX;
	}
	return count;
}

static size_t sm3_rounds(uint64_t *words, uint64_t first)
{
	for (unsigned int i = 0; i < 16; i++)
		words[i] = rotate_left(first, i);
	return 16;
}

static size_t sm4_rounds(uint64_t *words, uint64_t count)
{
	memset(words, 0, count * sizeof(*words));
	for (size_t i = 0; i < count * 4; i++)
		words[i / 4] = words[i / 4] << 8 | i * 7 % 256;
	return count;
}

static size_t golden_sums(uint64_t *words, uint64_t start)
{
	for (uint32_t i = 0; i < 32; i++)
		words[i] = (uint32_t)(start + (i + 1) * GOLDEN);
	return 32;
}

static size_t crc_table(uint64_t *words, uint64_t reflected_polynomial)
{
	for (unsigned int i = 1; i < 256; i++) {
		words[i - 1] = i;
		for (unsigned int bit = 0; bit < 8; bit++)
			words[i - 1] =
				words[i - 1] >> 1 ^ (words[i - 1] & 1 ? reflected_polynomial : 0);
	}
	return 255;
}

static size_t forward_crc32_table(uint64_t *words, uint64_t polynomial)
{
	for (uint32_t i = 1; i < 256; i++) {
		uint32_t word = i << 24;

		for (unsigned int bit = 0; bit < 8; bit++)
			word = word << 1 ^ (word >> 31 ? polynomial : 0);
		words[i - 1] = word;
	}
	return 255;
}

/* A library may run one such instruction to see whether the processor has it. */
#define INSTRUCTIONS(name, list)                                \
	{                                                       \
		name, "instructions", 4, 0, .mnemonics = (list) \
	}
#define WORDS(name, what, needed, where, list)             \
	{                                                  \
		name, what, needed, where, .words = (list) \
	}
#define COMPUTED(name, what, needed, where, function, with)                            \
	{                                                                              \
		name, what, needed, where, .generate = (function), .parameter = (with) \
	}
#define BYTE_TABLE(name, what, function, with)                                   \
	{                                                                        \
		name, what, 20, 0, .byte_table = (function), .parameter = (with) \
	}
#define CRC(name, table, polynomial, as_text)                     \
	COMPUTED(name, "table", 6, IN_MEMORY, table, polynomial), \
		WORDS(name, "polynomial", 1, IN_CODE, as_text)

const struct signature signatures[] = {
	INSTRUCTIONS("AES",
		     "aese aesd aesenc aesdec aeskeygenassist vaesenc vaesdec vaeskeygenassist"),
	BYTE_TABLE("AES", "S-box", aes_box, false),
	BYTE_TABLE("AES", "inverse S-box", aes_box, true),
	COMPUTED("AES", "S-box", 32, IN_MEMORY, aes_box_words, false),
	COMPUTED("AES", "inverse S-box", 32, IN_MEMORY, aes_box_words, true),
	COMPUTED("AES", "round tables", 12, IN_MEMORY, aes_round_words, false),
	COMPUTED("AES", "inverse round tables", 12, IN_MEMORY, aes_round_words, true),
	WORDS("AES", "tables for vector permutes", 4, IN_MEMORY,
	      "0e05060f0d080180 040703090a0b0c02 01040a060f0b0780 030d0e0c02050809"),
	WORDS("ChaCha/Salsa20", "\"expand 32-byte k\"", 4, ANYWHERE,
	      "61707865 3320646e 79622d32 6b206574 3120646e 79622d36"),
	WORDS("Blowfish", "digits of pi", 6, ANYWHERE,
	      "243f6a88 85a308d3 13198a2e 03707344 d1310ba6 98dfb5ac"),
	WORDS("Camellia", "key schedule", 6, ANYWHERE,
	      "a09e667f 3bcc908b b67ae858 4caa73b2 c6ef372f e94f82be 54ff53a5 f1d36f1c"),
	WORDS("DES", "SP-boxes", 10, IN_MEMORY,
	      "02080800 02000002 02080802 00080802 02000802 02080002 40108010 40008010 40108000 "
	      "40100010 00108010 04010100 04000101 04010001 04010101 01010400 01010404 01010004 "
	      "00010404 01000404 80108020 80008020 80100020 00108020 08020200 08000208 08020208"),
	COMPUTED("RC5/RC6", "key schedule", 12, ANYWHERE, golden_sums, 0xb7e15163),
	INSTRUCTIONS("SM4", "sm4e sm4ekey"),
	COMPUTED("SM4", "key schedule", 24, ANYWHERE, sm4_rounds, 32),
	COMPUTED("TEA/XTEA", "sums of its delta", 28, ANYWHERE, golden_sums, 0),

	COMPUTED("MD5", "round constants", 32, ANYWHERE | NEGATED_TOO, md5_sines, 64),
	INSTRUCTIONS("SHA-1", "sha1c sha1p sha1m sha1rnds4"),
	WORDS("SHA-1", "round constants", 4, ANYWHERE | NEGATED_TOO,
	      "5a827999 6ed9eba1 8f1bbcdc ca62c1d6"),
	INSTRUCTIONS("SHA-256", "sha256h sha256h2 sha256rnds2"),
	COMPUTED("SHA-256", "round constants", 32, ANYWHERE | NEGATED_TOO, sha256_roots, 64),
	INSTRUCTIONS("SHA-512", "sha512h sha512h2"),
	WORDS("SHA-512", "round constants", 4, ANYWHERE,
	      "428a2f98d728ae22 7137449123ef65cd b5c0fbcfec4d3b2f e9b5dba58189dbbc 3956c25bf348b538 "
	      "d728ae22 23ef65cd ec4d3b2f 8189dbbc"),
	INSTRUCTIONS("SHA-3", "rax1"),
	COMPUTED("SHA-3", "round constants", 9, ANYWHERE, keccak_rounds, 24),
	/* SHA-2 has the first four. BLAKE2 also mixes one with its size, and inverts another. */
	WORDS("BLAKE2b", "initial values", 5, ANYWHERE,
	      "6a09e667f3bcc908 bb67ae8584caa73b 3c6ef372fe94f82b a54ff53a5f1d36f1 "
	      "6a09e667f2bdc948 6a09e667f2bdc938 6a09e667f2bdc928 e07c265404be4294"),
	WORDS("BLAKE2s", "initial values", 5, ANYWHERE,
	      "6a09e667 bb67ae85 3c6ef372 a54ff53a 6b08e647 6b08e677 e07c2654"),
	WORDS("RIPEMD-160", "round constants", 4, ANYWHERE | NEGATED_TOO,
	      "50a28be6 5c4dd124 6d703ef3 7a6d76e9 a953fd4e"),
	INSTRUCTIONS("SM3", "sm3ss1 sm3tt1a sm3tt2a"),
	COMPUTED("SM3", "round constants", 12, ANYWHERE | NEGATED_TOO, sm3_rounds, 0x79cc4519),
	WORDS("SipHash", "initial values", 4, ANYWHERE,
	      "736f6d6570736575 646f72616e646f6d 6c7967656e657261 7465646279746573"),
	WORDS("Poly1305", "key mask", 1, IN_CODE | IN_MEMORY, "0ffffffc0fffffff"),
	INSTRUCTIONS("GHASH/CRC", "pmull pmull2 pclmulqdq vpclmulqdq"),

	INSTRUCTIONS("CRC-32", "crc32b crc32h crc32w crc32x"),
	CRC("CRC-32", crc_table, 0xedb88320, "edb88320"),
	CRC("CRC-32", forward_crc32_table, 0x04c11db7, "04c11db7"),
	INSTRUCTIONS("CRC-32C", "crc32cb crc32ch crc32cw crc32cx crc32"),
	CRC("CRC-32C", crc_table, 0x82f63b78, "82f63b78"),
	CRC("CRC-64", crc_table, 0xc96c5795d7870f42, "c96c5795d7870f42"),
	WORDS("Adler-32", "reciprocal of 65521", 1, IN_CODE, "80078071 000f00e10d2fc5cd"),
	WORDS("FNV", "offset and prime", 2, IN_CODE,
	      "811c9dc5 01000193 cbf29ce484222325 00000100000001b3"),
	WORDS("MurmurHash3", "multipliers", 2, IN_CODE,
	      "cc9e2d51 1b873593 87c37b91114253d5 4cf5ad432745937f"),
	WORDS("xxHash", "primes", 2, IN_CODE,
	      "9e3779b1 85ebca77 c2b2ae3d 9e3779b185ebca87 c2b2ae3d27d4eb4f"),
};

const size_t signature_count = ARRAY_SIZE(signatures);

size_t signature_words(const struct signature *signature, uint64_t *words)
{
	char *text = (char *)signature->words;
	size_t count = 0;

	if (signature->generate)
		return signature->generate(words, signature->parameter);
	while (text && *text)
		words[count++] = strtoull(text, &text, 16);
	return count;
}
