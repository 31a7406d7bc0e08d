// SPDX-License-Identifier: MIT
// build: -march=armv8-a+crypto+crc
/* The AES, SHA-1, SHA-256, polynomial and CRC instructions, on random keys and constants. */
#include <arm_acle.h>
#include <arm_neon.h>

#include "program.h"

uint8_t keys[11][16], block[16];
uint32_t message[16], sha256[8], sha1[5], crc;
uint64_t hash[2] = { 3, 5 };

static void aes(void)
{
	uint8x16_t state = vld1q_u8(block);

	for (size_t i = 0; i < COUNT(keys); i++)
		state = vaesmcq_u8(vaeseq_u8(state, vld1q_u8(keys[i])));
	for (size_t i = 0; i < 4; i++)
		state = vaesimcq_u8(vaesdq_u8(state, vld1q_u8(keys[i])));
	vst1q_u8(block, state);
}

static void sha(void)
{
	uint32x4_t abcd = vld1q_u32(sha256), efgh = vld1q_u32(sha256 + 4), old = vld1q_u32(sha1);
	uint32x4x4_t w = vld1q_u32_x4(message);

	for (int i = 0; i < 8; i++) {
		uint32x4_t *next = &w.val[i % 4], saved = abcd;
		uint32x4_t second = w.val[(i + 1) % 4], third = w.val[(i + 2) % 4];

		abcd = vsha256hq_u32(abcd, efgh, *next);
		efgh = vsha256h2q_u32(efgh, saved, *next);
		*next = vsha256su1q_u32(vsha256su0q_u32(*next, second), third, w.val[(i + 3) % 4]);
		old = vsha1cq_u32(old, sha1[4], vsha1su0q_u32(*next, second, third));
		sha1[4] = vsha1h_u32(vgetq_lane_u32(old, 0));
		old = vsha1mq_u32(vsha1pq_u32(old, sha1[4], third), crc, vsha1su1q_u32(old, third));
	}
	vst1q_u32(sha256, abcd);
	vst1q_u32(sha256 + 4, efgh);
	vst1q_u32(sha1, old);
}

static void checksums(void)
{
	for (size_t i = 0; i < COUNT(block); i += 4) {
		crc = __crc32cw(__crc32b(crc, block[i]), message[i]);
		vst1q_u64(hash, vreinterpretq_u64_p128(vmull_p64(hash[0] ^ crc, hash[1] | 1)));
	}
}

void run(void)
{
	randomize(keys, sizeof(keys));
	for (int round = 0; round < ROUNDS(3, 24); round++) {
		randomize(message, sizeof(message));
		aes();
		sha();
		checksums();
	}
}
