// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Vector instructions that move lanes. Most treat each half of a ymm register by itself. */
#include "x64_vec.h"

static u32 lanes_in_half(const struct x64_vec *vec)
{
	return 16 >> vec->lane;
}

static u32 lane_count(const struct x64_vec *vec)
{
	return 8 * vec->words >> vec->lane;
}

static void copy_words(u64 *to, const u64 *from, u32 count)
{
	for (u32 i = 0; i < count; i++)
		to[i] = ISA_ONCE(from[i]);
}

static u64 extract(const u64 *words, u32 index, u32 size)
{
	return isa_lane(words, index % (16 / size), __builtin_ctz(size));
}

static void insert(struct x64_vec *vec, u32 index, u32 size, u64 value)
{
	const u32 bit = 8 * (index * size % 16);

	copy_words(vec->result, vec->a, 2);
	vec->result[bit / 64] =
		isa_select(isa_ones(8 * size) << bit % 64, value << bit % 64, vec->a[bit / 64]);
}

static u64 sign_mask(const struct x64_vec *vec)
{
	u64 mask = 0;

	for (u32 i = 0; !vec->lane && i < vec->words; i++)
		mask |= isa_byte_signs(vec->b[i]) << 8 * i;
	for (u32 i = 0; vec->lane && i < lane_count(vec); i++)
		mask |= isa_lane(vec->b, i, vec->lane) >> ((8 << vec->lane) - 1) << i;
	return mask;
}

static void unpack(struct x64_vec *vec, u32 word)
{
	const u32 lane = vec->lane;

	for (u32 i = 0; i < vec->words; i++) {
		const u64 a = vec->a[(i & 2) + word], b = vec->b[(i & 2) + word];

		vec->result[i] = lane == 3 ?
					 (i & 1 ? b : a) :
					 isa_unpack(a >> 32 * (i & 1), lane) |
						 isa_unpack(b >> 32 * (i & 1), lane) << (8 << lane);
	}
}

static u64 saturate(u64 word, u32 lane, bool is_signed)
{
	const u64 most = isa_lane_mask(lane) >> is_signed;

	word = isa_signed_min(word, isa_replicate(most, lane + 1), lane + 1);
	return isa_pack(
		isa_signed_max(word, is_signed ? isa_replicate(~most, lane + 1) : 0, lane + 1),
		lane);
}

/* The lane of b, or for SHUFFLE_TWO of a, that lane @i takes. */
static u64 shuffled(const struct x64_vec *vec, u32 i, u32 order)
{
	const u32 lane = vec->lane, chosen = (i & ~3U) | (order >> 2 * (i % 4) & 3);
	u32 index;

	switch (vec->operation) {
	case X64_DUPLICATE_EVEN:
	case X64_DUPLICATE_ODD:
		return isa_lane(vec->b, (i & ~1U) | (vec->operation == X64_DUPLICATE_ODD), lane);
	case X64_PERMUTE:
		return isa_lane(vec->b, isa_lane(vec->a, i, lane) % lane_count(vec), lane);
	case X64_SHUFFLE_TWO:
		if (lane == 3)
			return (i & 1 ? vec->b : vec->a)[(i & 2) | (order >> i & 1)];
		return isa_lane(i & 2 ? vec->b : vec->a, chosen, lane);
	case X64_SHUFFLE_BYTES:
		index = isa_lane(vec->b, i, 0);
		return index & 0x80 ? 0 : isa_lane(vec->a, (i & 16) | (index & 15), 0);
	case X64_BLEND:
		return isa_lane(order >> i % 8 & 1 ? vec->b : vec->a, i, lane);
	default:
		/* Of eight lanes in a half, four stay. */
		if (lanes_in_half(vec) == 8 && (i >> 2 & 1) != (vec->operation == X64_SHUFFLE_HIGH))
			return isa_lane(vec->b, i, lane);
		return isa_lane(vec->b, chosen, lane);
	}
}

/* Each half of the result is 16 bytes of the same halves of @low and @high, from byte @start on. */
static void slide(struct x64_vec *vec, const u64 *low, const u64 *high, u32 start)
{
	for (u32 half = 0; start < 32 && half < vec->words; half += 2) {
		const u64 words[6] = { low[half], low[half + 1], high[half], high[half + 1] };

		for (u32 i = 0; i < 2; i++)
			vec->result[half + i] = words[start / 8 + i] >> 8 * (start % 8) |
						words[start / 8 + i + 1] << 1
									 << (63 - 8 * (start % 8));
	}
}

static void move_halves(struct x64_vec *vec, u32 order)
{
	for (u32 i = 0; i < 4; i++) {
		const u32 choice = order >> 4 * (i / 2);

		if (vec->operation == X64_BROADCAST_128)
			vec->result[i] = vec->b[i % 2];
		else if (vec->operation == X64_INSERT_128)
			vec->result[i] = i / 2 == (order & 1) ? vec->b[i % 2] : vec->a[i];
		else if (vec->operation == X64_EXTRACT_128)
			vec->result[i] = i < 2 ? vec->a[2 * (order & 1) + i] : 0;
		else if (!(choice & 8))
			vec->result[i] = (choice & 2 ? vec->b : vec->a)[2 * (choice & 1) + i % 2];
	}
}

static void widen(struct x64_vec *vec, u32 size)
{
	const u32 from = __builtin_ctz(size / lane_count(vec));

	for (u32 i = 0; i < lane_count(vec); i++) {
		const u64 value = isa_lane(vec->b, i, from);

		x64_put_lane(vec->result, i, vec->lane,
			     vec->operation == X64_WIDEN ? value :
							   isa_sign_extend(value, 8 << from));
	}
}

static void rearrange(const struct x64_cpu *cpu, const struct x64_op *op, struct x64_vec *vec)
{
	static const u64 zeros[4];
	const u32 order = op->immediate;

	switch (vec->operation) {
	case X64_BROADCAST_128 ... X64_PERMUTE_128:
		move_halves(vec, order);
		break;
	case X64_WIDEN ... X64_WIDEN_SIGNED:
		widen(vec, op->size);
		break;
	case X64_UNPACK_LOW ... X64_UNPACK_HIGH:
		unpack(vec, vec->operation == X64_UNPACK_HIGH);
		break;
	case X64_PACK_SIGNED ... X64_PACK_UNSIGNED:
		for (u32 i = 0; i < 2 * vec->words; i++)
			x64_put_lane(vec->result, i, 2,
				     saturate((i & 2 ? vec->b : vec->a)[(i & 4) / 2 + i % 2],
					      vec->lane, vec->operation == X64_PACK_SIGNED));
		break;
	case X64_ALIGN_RIGHT:
		slide(vec, vec->b, vec->a, order);
		break;
	case X64_BYTES_LEFT:
		slide(vec, zeros, vec->b, order < 16 ? 16 - order : 0);
		break;
	case X64_BYTES_RIGHT:
		slide(vec, vec->b, zeros, order);
		break;
	case X64_BLEND_BY_SIGN:
		for (u32 i = 0; i < vec->words; i++)
			vec->result[i] = isa_select(
				isa_negative_lanes(
					(i < 2 ? cpu->xmm : cpu->uppers)[order >> 4][i % 2],
					vec->lane),
				vec->b[i], vec->a[i]);
		break;
	default:
		for (u32 i = 0; i < lane_count(vec); i++)
			x64_put_lane(vec->result, i, vec->lane, shuffled(vec, i, order));
	}
}

void x64_vector_move(const struct x64_cpu *cpu, const struct x64_op *op, struct x64_vec *vec)
{
	const bool is_in_memory = op->flags & X64_IN_MEMORY;

	switch (vec->operation) {
	case X64_COPY_LOW:
		vec->result[0] = vec->b[0];
		break;
	case X64_MERGE_LOW:
		if (is_in_memory)
			vec->result[0] = vec->b[0];
		else
			insert(vec, 0, op->size, vec->b[0]);
		break;
	case X64_MERGE_HALF:
		insert(vec, 0, 8, vec->b[!is_in_memory]);
		break;
	case X64_EXTRACT:
	case X64_EXTRACT_FROM_RM:
		vec->result[0] = extract(vec->operation == X64_EXTRACT ? vec->a : vec->b,
					 op->immediate, op->size);
		break;
	case X64_INSERT:
		insert(vec, op->immediate, op->size, vec->b[0]);
		break;
	case X64_BROADCAST:
		for (u32 i = 0; i < vec->words; i++)
			vec->result[i] = isa_replicate(vec->b[0], vec->lane);
		break;
	case X64_SIGN_MASK:
		vec->result[0] = sign_mask(vec);
		break;
	default:
		rearrange(cpu, op, vec);
	}
}
