// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Advanced SIMD structure loads and stores. */
#include "a64_decode.h"

static bool report(const struct a64_step *step, const struct a64_layout *layout)
{
	bool write = !a64_bit(step->code, 22);
	const struct a64_vectors *vectors = a64_holder(step, write)->vectors;
	u8 *value = step->sink->scratch;
	u32 size = 0;

	for (u32 at = layout->start; at < layout->end; at += layout->lane_size) {
		for (u32 i = 0; i < layout->registers; i++) {
			const u8 *vector = (const u8 *)vectors->v[(a64_rt(step->code) + i) % 32];

			memcpy(value + size, vector + at, layout->lane_size);
			size += layout->lane_size;
		}
	}
	a64_report(step, write, a64_base(step), size, value);
	return true;
}

/* Rm is the post-index, which leaves the address alone, and is otherwise zero. */
static bool has_valid_index(u32 code)
{
	return a64_bit(code, 23) || !a64_rm(code);
}

static bool multiple_layout(u32 code, struct a64_layout *layout)
{
	static const struct {
		u8 registers;
		bool interleaved;
	} opcodes[16] = {
		[0] = { 4, true },  [2] = { 4, false }, [4] = { 3, true },   [6] = { 3, false },
		[7] = { 1, false }, [8] = { 2, true },	[10] = { 2, false },
	};
	u32 opcode = a64_bits(code, 15, 12);
	u32 vector_size = 8U << a64_bit(code, 30);

	*layout = (struct a64_layout){ opcodes[opcode].registers, vector_size, 0, vector_size };
	if (!layout->registers || a64_bit(code, 21) || !has_valid_index(code))
		return false;
	if (opcodes[opcode].interleaved) {
		layout->lane_size = 1U << a64_bits(code, 11, 10);
		if (layout->lane_size == vector_size)
			return false;
	}
	return true;
}

static bool single_layout(u32 code, struct a64_layout *layout)
{
	u32 scale = a64_bits(code, 15, 14), size = a64_bits(code, 11, 10);
	bool ordered = a64_matches(code, 0xbfbffc00, 0x0d018400); /* ldap1, stl1 */

	*layout = (struct a64_layout){
		.registers = (a64_bit(code, 13) << 1 | a64_bit(code, 21)) + 1,
		.start = a64_bit(code, 30) << 3 | a64_bits(code, 12, 10),
	};
	if (!ordered && !has_valid_index(code))
		return false;
	if (scale == 3) { /* load and replicate */
		if (!a64_bit(code, 22) || a64_bit(code, 12))
			return false;
		scale = size;
		layout->start = 0;
	} else if (scale == 2 && size == 1) {
		scale = 3;
		layout->start--;
	}
	layout->lane_size = 1U << scale;
	layout->end = layout->start + layout->lane_size;
	return !(layout->start % layout->lane_size);
}

bool a64_structure_layout(u32 code, struct a64_layout *layout)
{
	return a64_bit(code, 24) ? single_layout(code, layout) : multiple_layout(code, layout);
}

bool a64_structures(const struct a64_step *step)
{
	struct a64_layout layout;

	return a64_structure_layout(step->code, &layout) && report(step, &layout);
}
