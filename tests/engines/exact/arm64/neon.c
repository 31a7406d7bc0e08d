// SPDX-License-Identifier: MIT
// build: -march=armv8-a
/* Vector arithmetic and structure accesses, from intrinsics and from the vectorizer. */
#include <arm_neon.h>

#include "program.h"

#define PIXELS 64

uint8_t rgb[3 * PIXELS], rgba[4 * PIXELS], grey[PIXELS];
int16_t samples[64];
int32_t energy[32];
float waves[32];

static void convert_pixels(size_t at)
{
	uint8x16x3_t in = vld3q_u8(rgb + 3 * at);
	uint8x16_t mean = vrhaddq_u8(vhaddq_u8(in.val[0], in.val[2]), in.val[1]);
	uint8x16_t looked_up = vqtbl3q_u8(in, vshrq_n_u8(mean, 2));
	uint8x16x4_t out = { { in.val[2], vqaddq_u8(in.val[1], mean), in.val[0], looked_up } };

	vst4q_u8(rgba + 4 * at, out);
	vst1q_u8(grey + at, vextq_u8(mean, vcntq_u8(looked_up), 5));
}

static void filter_samples(size_t at)
{
	int16x4x2_t stereo = vld2_s16(samples + 2 * at);
	int32x4_t sum = vmlal_s16(vld1q_dup_s32(energy + at), stereo.val[0], stereo.val[1]);
	float32x4_t wave = vcvtq_n_f32_s32(sum, 20);

	vst1q_s32(energy + at, sum);
	wave = vfmaq_laneq_f32(vld1q_lane_f32(waves + at, wave, 2), wave, vrecpeq_f32(wave), 1);
	vst1q_f32(waves + at, wave);
	stereo.val[0] = vqmovn_s32(sum);
	vst2_lane_s16(samples + 2 * at, stereo, 3);
}

void run(void)
{
	for (int round = 0; round < ROUNDS(2, 16); round++) {
		randomize(rgb, sizeof(rgb));
		randomize(samples, sizeof(samples));
		for (size_t at = 0; at < PIXELS; at += 16)
			convert_pixels(at);
		for (size_t at = 0; at < COUNT(energy); at += 4)
			filter_samples(at);
		for (size_t i = 0; i < PIXELS; i++)
			samples[i] = (int16_t)(samples[i] + grey[i] * rgba[4 * i + 3]);
	}
}
