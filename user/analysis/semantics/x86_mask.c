// SPDX-License-Identifier: MIT
/* Masked moves, and as much of AVX-512's mask registers as glibc's string functions use. */
#include "analysis/semantics/x86_vector.h"

bool x86_move_accessed(const struct x86_step *s, const struct x86_operand *from, bool stays)
{
	const struct x86_operand *to = &s->operands[0];
	const bool stores = to->loc >= TAINT_MEMORY;
	const uint64_t memory = stores ? to->loc : from->loc;
	uint64_t done = 0;

	if (!s->inst->accesses || memory < TAINT_MEMORY)
		return false;
	for (size_t i = 0; i < s->inst->access_count; i++) {
		const struct qbdt_access *access = &s->inst->accesses[i];
		const uint64_t at = memory_loc(access->addr) - memory;

		if (at < done || at >= to->size || access->size > to->size - at)
			return false;
		if (stays && !stores)
			flow_copy(s->out, to->loc + done, to->loc + done, at - done);
		flow_copy(s->out, to->loc + at, from->loc + at, access->size);
		done = at + access->size;
	}
	if (stays && !stores)
		flow_copy(s->out, to->loc + done, to->loc + done, to->size - done);
	return stores || end(s);
}

static bool move_masked(const struct x86_step *s)
{
	return x86_move_accessed(s, &s->operands[1], !s->zeroes);
}

const struct x86_row x86_masked_rows[] = {
	{ WIDE_MOVES " movaps movups movapd movupd", move_masked, 0 },
	{},
};

/* A mask register has a location for each eight lanes. */
static bool compare_lanes(const struct x86_step *s)
{
	const unsigned int group = 8 * lane_of(s), width = first(s)->size;
	/* vpcmp's predicates 3 and 7 are false and true. */
	const bool is_foregone = s->detail & CANCELS && (first(s)->loc == second(s)->loc ||
							 (s->count == 4 && immediate(s) % 4 == 3));

	for (unsigned int at = 0; at < width; at += group) {
		for (unsigned int i = 0; i < 2 && !is_foregone; i++)
			flow_mix(s->out, to_loc(s) + at / group, 1, first(s)[i].loc + at,
				 MIN(group, width));
		if (s->mask != TAINT_ZERO)
			flow_bytewise(s->out, to_loc(s) + at / group, s->mask + at / group, 1);
	}
	return end(s);
}

static bool combine_masks(const struct x86_step *s)
{
	if (s->detail & CANCELS && s->operands[1].loc == s->operands[2].loc)
		return end(s);
	for (unsigned int i = 1; i < s->count; i++)
		flow_bytewise(s->out, to_loc(s), s->operands[i].loc, lane_of(s));
	return end(s);
}

static bool join_masks(const struct x86_step *s)
{
	for (unsigned int i = 0; i < 2; i++)
		flow_copy(s->out, to_loc(s) + i * lane_of(s), s->operands[2 - i].loc, lane_of(s));
	return end(s);
}

/* clang-format off */
#define OF_SIZE(letter, size)                                                               \
	{ "pcmp" letter " pcmpu" letter " pcmpeq" letter " pcmpgt" letter,                  \
	  compare_lanes, (size) | CANCELS },                                                \
	{ "ptestm" letter " ptestnm" letter, compare_lanes, size },                         \
	{ "kmov" letter, x86_move_low, size },                                              \
	{ "kand" letter " kor" letter " knot" letter, combine_masks, size },                \
	{ "kandn" letter " kxor" letter " kxnor" letter, combine_masks, (size) | CANCELS }, \
	{ "kortest" letter " ktest" letter, x86_compare, size }
/* clang-format on */

const struct x86_row x86_mask_rows[] = {
	OF_SIZE("b", 1),
	OF_SIZE("w", 2),
	OF_SIZE("d", 4),
	OF_SIZE("q", 8),
	{ "kunpckbw", join_masks, 1 },
	{ "kunpckwd", join_masks, 2 },
	{ "kunpckdq", join_masks, 4 },
	{},
};
