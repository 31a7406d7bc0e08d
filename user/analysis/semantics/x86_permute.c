// SPDX-License-Identifier: MIT
/* SSE and AVX: instructions that move lanes about. */
#include "analysis/semantics/x86_vector.h"

static bool unpack(const struct x86_step *s)
{
	unsigned int lane = lane_of(s), half = s->detail & HIGH ? 8 : 0;

	for (unsigned int at = 0; at < width_of(s); at += XMM)
		for (unsigned int i = 0; i < 2; i++)
			flow_lanes(s->out, FLOW_COPY,
				   (struct flow_lanes){ to_loc(s) + at + i * lane, lane, 2 * lane },
				   packed(first(s)[i].loc + at + half, lane), 8 / lane);
	return end(s);
}

/* pshufd, pshuflw and pshufhw choose four lanes of one source, and shufps of two. */
static bool shuffle(const struct x86_step *s)
{
	unsigned int lane = lane_of(s), half = s->detail & HIGH ? 8 : 0;

	for (unsigned int at = 0; at < width_of(s); at += XMM) {
		for (unsigned int i = 0; i < 4; i++) {
			uint64_t from =
				s->detail & UNARY ? s->operands[1].loc : first(s)[i / 2].loc;

			flow_copy(s->out, to_loc(s) + at + half + i * lane,
				  from + at + half + (immediate(s) >> 2 * i & 3) * lane, lane);
		}
		flow_copy(s->out, to_loc(s) + at + 8 - half, s->operands[1].loc + at + 8 - half,
			  lane == 2 ? 8 : 0);
	}
	return end(s);
}

/* A trace holds only the low half of a ymm register, so there any byte may have been chosen. */
static bool shuffle_bytes(const struct x86_step *s)
{
	uint8_t choices[ZMM];

	flow_bytewise(s->out, to_loc(s), second(s)->loc, width_of(s));
	if (second(s)->size != width_of(s) || !x86_value(s, second(s), choices)) {
		flow_lanes(s->out, FLOW_MIX, packed(to_loc(s), XMM), packed(first(s)->loc, XMM),
			   width_of(s) / XMM);
		return end(s);
	}
	for (unsigned int i = 0; i < width_of(s); i++)
		if (choices[i] < 0x80)
			flow_copy(s->out, to_loc(s) + i,
				  first(s)->loc + i / XMM * XMM + choices[i] % XMM, 1);
	return end(s);
}

static bool align(const struct x86_step *s)
{
	for (unsigned int i = 0; i < width_of(s); i++) {
		unsigned int from = i % XMM + immediate(s);

		if (from < 2 * XMM)
			flow_copy(s->out, to_loc(s) + i,
				  first(s)[from < XMM].loc + i / XMM * XMM + from % XMM, 1);
	}
	return end(s);
}

static bool shuffle_pairs(const struct x86_step *s)
{
	for (unsigned int i = 0; i < width_of(s) / 8; i++)
		flow_copy(s->out, to_loc(s) + i * 8,
			  first(s)[i % 2].loc + i / 2 * XMM + (immediate(s) >> i & 1) * 8, 8);
	return end(s);
}

/* movddup, movsldup and movshdup repeat one lane of each pair. */
static bool duplicate(const struct x86_step *s)
{
	const unsigned int lane = lane_of(s), half = s->detail & HIGH ? lane : 0;

	for (unsigned int at = 0; at < width_of(s); at += lane)
		flow_copy(s->out, to_loc(s) + at, s->operands[1].loc + at - at % (2 * lane) + half,
			  lane);
	return end(s);
}

/* The size of a source's lane is in the detail's top bits. */
#define FROM_SIZE(size) ((size) << 12)

static bool extend(const struct x86_step *s)
{
	const unsigned int lane = lane_of(s), narrow = s->detail >> 12;

	for (unsigned int i = 0; i < width_of(s) / lane; i++)
		flow_extended(s->out, to_loc(s) + i * lane, lane, s->operands[1].loc + i * narrow,
			      narrow, s->detail & SIGNED);
	return end(s);
}

static bool blend(const struct x86_step *s)
{
	for (unsigned int at = 0, lane = lane_of(s); at < width_of(s); at += lane)
		flow_copy(s->out, to_loc(s) + at,
			  first(s)[immediate(s) >> at / lane % 8 & 1].loc + at, lane);
	return end(s);
}

/* The top bit of each lane of the last operand chooses. Where that is not recorded, both count. */
static bool blend_by_signs(const struct x86_step *s)
{
	struct x86_operand signs = { .loc = s->has_vex ? s->operands[3].loc : vector_loc(0),
				     .size = XMM };
	uint8_t low[XMM];
	const bool is_known = x86_value(s, &signs, low);

	for (unsigned int at = 0, lane = lane_of(s); at < width_of(s); at += lane) {
		flow_mix(s->out, to_loc(s) + at, lane, signs.loc + at + lane - 1, 1);
		for (unsigned int i = 0; i < 2; i++)
			if (!is_known || at >= XMM || low[at + lane - 1] >> 7 == i)
				flow_bytewise(s->out, to_loc(s) + at, first(s)[i].loc + at, lane);
	}
	return end(s);
}

static bool insert_single(const struct x86_step *s)
{
	const unsigned int choice = second(s)->loc < TAINT_MEMORY ? immediate(s) >> 6 : 0;

	for (unsigned int i = 0; i < 4; i++)
		if (!(immediate(s) >> i & 1))
			flow_copy(s->out, to_loc(s) + i * 4,
				  i == (immediate(s) >> 4 & 3) ? second(s)->loc + choice * 4 :
								 first(s)->loc + i * 4,
				  4);
	return end(s);
}

static bool permute_halves(const struct x86_step *s)
{
	for (unsigned int i = 0, choice = immediate(s); i < 2; i++, choice >>= 4)
		if (!(choice & 8))
			flow_copy(s->out, to_loc(s) + i * XMM,
				  first(s)[choice >> 1 & 1].loc + choice % 2 * XMM, XMM);
	return end(s);
}

/* Any byte may come from any byte of the sources. */
static bool mix_all(const struct x86_step *s)
{
	for (unsigned int i = 1; i < s->count; i++)
		flow_mix(s->out, to_loc(s), width_of(s), s->operands[i].loc, s->operands[i].size);
	return end(s);
}

/* Four lanes at a time, as an immediate chooses. */
static bool permute(const struct x86_step *s)
{
	const unsigned int lane = lane_of(s);

	if (s->operands[2].loc != TAINT_ZERO)
		return mix_all(s);
	for (unsigned int i = 0; i < width_of(s) / lane; i++)
		flow_copy(s->out, to_loc(s) + i * lane,
			  s->operands[1].loc + (i / 4 * 4 + (immediate(s) >> i % 4 * 2 & 3)) * lane,
			  lane);
	return end(s);
}

/* The mask is the middle operand. Its upper half is not recorded, but the accesses are. */
static bool move_by_signs(const struct x86_step *s)
{
	return x86_move_accessed(s, &s->operands[2], false);
}

/* With every lane active, the reads are in the order of the lanes. */
static bool gather(const struct x86_step *s)
{
	const unsigned int lane = lane_of(s), index_size = s->detail >> 12;
	const struct x86_operand *from = &s->operands[1];

	if (s->inst->access_count != width_of(s) / lane)
		return false;
	for (unsigned int i = 0; i < s->inst->access_count; i++) {
		flow_copy(s->out, to_loc(s) + i * lane, memory_loc(s->inst->accesses[i].addr),
			  lane);
		flow(s->out, FLOW_ADDRESS, to_loc(s) + i * lane, lane, from->index + i * index_size,
		     index_size);
		flow(s->out, FLOW_ADDRESS, to_loc(s) + i * lane, lane, from->base, s->address_size);
	}
	return end(s) && x86_end(s, &s->operands[2]);
}

const struct x86_row x86_permute_rows[] = {
	{ "punpcklbw", unpack, 1 },
	{ "punpcklwd", unpack, 2 },
	{ "punpckldq unpcklps", unpack, 4 },
	{ "punpcklqdq unpcklpd", unpack, 8 },
	{ "punpckhbw", unpack, 1 | HIGH },
	{ "punpckhwd", unpack, 2 | HIGH },
	{ "punpckhdq unpckhps", unpack, 4 | HIGH },
	{ "punpckhqdq unpckhpd", unpack, 8 | HIGH },
	{ "pshufd", shuffle, 4 | UNARY },
	{ "pshuflw", shuffle, 2 | UNARY },
	{ "pshufhw", shuffle, 2 | UNARY | HIGH },
	{ "shufps", shuffle, 4 },
	{ "pshufb", shuffle_bytes, 0 },
	{ "palignr", align, 0 },
	{ "shufpd", shuffle_pairs, 0 },
	{ "movddup", duplicate, 8 },
	{ "movsldup", duplicate, 4 },
	{ "movshdup", duplicate, 4 | HIGH },
	{ "pmovzxbw", extend, 2 | FROM_SIZE(1) },
	{ "pmovzxbd", extend, 4 | FROM_SIZE(1) },
	{ "pmovzxbq", extend, 8 | FROM_SIZE(1) },
	{ "pmovzxwd", extend, 4 | FROM_SIZE(2) },
	{ "pmovzxwq", extend, 8 | FROM_SIZE(2) },
	{ "pmovzxdq", extend, 8 | FROM_SIZE(4) },
	{ "pmovsxbw", extend, 2 | FROM_SIZE(1) | SIGNED },
	{ "pmovsxbd", extend, 4 | FROM_SIZE(1) | SIGNED },
	{ "pmovsxbq", extend, 8 | FROM_SIZE(1) | SIGNED },
	{ "pmovsxwd", extend, 4 | FROM_SIZE(2) | SIGNED },
	{ "pmovsxwq", extend, 8 | FROM_SIZE(2) | SIGNED },
	{ "pmovsxdq", extend, 8 | FROM_SIZE(4) | SIGNED },
	{ "pblendw", blend, 2 },
	{ "pblendd blendps", blend, 4 },
	{ "blendpd", blend, 8 },
	{ "pblendvb", blend_by_signs, 1 },
	{ "blendvps", blend_by_signs, 4 },
	{ "blendvpd", blend_by_signs, 8 },
	{ "insertps", insert_single, 0 },
	{ "perm2i128 perm2f128", permute_halves, 0 },
	{ "permilps", permute, 4 },
	{ "permq permpd", permute, 8 },
	{ "permd permps permilpd cvtdq2pd cvtps2pd cvtpd2ps cvtpd2dq cvttpd2dq cvtph2ps cvtps2ph phminposuw",
	  mix_all, 0 },
	{ "pmaskmovd pmaskmovq maskmovps maskmovpd", move_by_signs, 0 },
	{ "pgatherdd gatherdps", gather, 4 | FROM_SIZE(4) },
	{ "pgatherqd gatherqps", gather, 4 | FROM_SIZE(8) },
	{ "pgatherdq gatherdpd", gather, 8 | FROM_SIZE(4) },
	{ "pgatherqq gatherqpd", gather, 8 | FROM_SIZE(8) },
	{},
};
