// SPDX-License-Identifier: MIT
/* The usual SSE and AVX instructions. A two-operand form has its destination as its first source. */
#include <sys/param.h>

#include "data/x86.h"

#define XMM 16

/* The low bits of a detail are a size in bytes. */
enum {
	SIZE_MASK = 0x1f,
	CARRIES = 0x20,
	CANCELS = 0x40, /* with the same source twice, the result does not depend on it */
	HIGH = 0x80,
	UNARY = 0x100,
};

static unsigned int lane_of(const struct x86_step *s)
{
	return s->detail & SIZE_MASK;
}

static uint64_t to_cell(const struct x86_step *s)
{
	return s->operands[0].cell;
}

static unsigned int width_of(const struct x86_step *s)
{
	return s->operands[0].size;
}

static const struct x86_operand *first(const struct x86_step *s)
{
	return &s->operands[s->has_vex];
}

static const struct x86_operand *second(const struct x86_step *s)
{
	return &s->operands[s->has_vex + 1];
}

static unsigned int immediate(const struct x86_step *s)
{
	return s->operands[s->count - 1].value % 256;
}

static bool end(const struct x86_step *s)
{
	return x86_end(s, &s->operands[0]);
}

/* Without a size, the whole operand. */
static bool move(const struct x86_step *s)
{
	flow_copy(s->out, to_cell(s), s->operands[1].cell,
		  lane_of(s) ? lane_of(s) : MIN(width_of(s), s->operands[1].size));
	return end(s);
}

/* Puts the @size bytes at @from at @at, and takes the rest from the first source. */
static bool merge(const struct x86_step *s, unsigned int at, uint64_t from, unsigned int size)
{
	uint64_t to = to_cell(s), rest = first(s)->cell;

	flow_copy(s->out, to, rest, at);
	flow_copy(s->out, to + at, from, size);
	flow_copy(s->out, to + at + size, rest + at + size,
		  width_of(s) - MIN(at + size, width_of(s)));
	return end(s);
}

static bool move_scalar(const struct x86_step *s)
{
	if (to_cell(s) >= CELL_MEMORY || s->operands[1].cell >= CELL_MEMORY)
		return move(s);
	return merge(s, 0, second(s)->cell, lane_of(s));
}

static bool move_half(const struct x86_step *s)
{
	unsigned int at = s->detail & HIGH ? 8 : 0;

	if (to_cell(s) < CELL_MEMORY)
		return merge(s, at, second(s)->cell + lane_of(s), 8);
	flow_copy(s->out, to_cell(s), s->operands[1].cell + at, 8);
	return true;
}

static bool insert(const struct x86_step *s)
{
	return merge(s, immediate(s) * lane_of(s) % width_of(s), second(s)->cell, lane_of(s));
}

static bool extract(const struct x86_step *s)
{
	const struct x86_operand *from = &s->operands[1];

	flow_copy(s->out, to_cell(s), from->cell + immediate(s) * lane_of(s) % from->size,
		  lane_of(s));
	return end(s);
}

static bool broadcast(const struct x86_step *s)
{
	flow_lanes(s->out, FLOW_COPY, packed(to_cell(s), lane_of(s)),
		   repeated(s->operands[1].cell, lane_of(s)), width_of(s) / lane_of(s));
	return end(s);
}

static bool lanewise(const struct x86_step *s)
{
	unsigned int lane = lane_of(s), from = s->detail & UNARY ? 1 : s->has_vex;

	if (s->detail & CANCELS && first(s)->cell == second(s)->cell)
		return end(s);
	for (; from < s->count; from++)
		if (s->operands[from].cell != CELL_ZERO)
			flow_lanes(s->out, s->detail & CARRIES ? FLOW_CARRY : FLOW_MIX,
				   packed(to_cell(s), lane), packed(s->operands[from].cell, lane),
				   width_of(s) / lane);
	return end(s);
}

static bool scalar(const struct x86_step *s)
{
	const struct x86_operand *from = second(s);

	flow_mix(s->out, to_cell(s), lane_of(s), from->cell,
		 MIN(from->size, s->detail & UNARY ? 8 : lane_of(s)));
	flow_mix(s->out, to_cell(s), lane_of(s), first(s)->cell,
		 s->detail & UNARY ? 0 : lane_of(s));
	return merge(s, 0, CELL_ZERO, lane_of(s));
}

static bool to_integer(const struct x86_step *s)
{
	flow_mix(s->out, to_cell(s), width_of(s), s->operands[1].cell, lane_of(s));
	return end(s);
}

static bool compare(const struct x86_step *s)
{
	for (unsigned int i = 0; i < 2; i++)
		flow_mix(s->out, CELL_FLAGS, STATUS_FLAGS, s->operands[i].cell,
			 lane_of(s) ? lane_of(s) : width_of(s));
	return true;
}

static bool sign_mask(const struct x86_step *s)
{
	const struct x86_operand *from = &s->operands[1];

	for (unsigned int i = 0; i < from->size / lane_of(s); i++)
		flow_bytewise(s->out, to_cell(s) + i / 8, from->cell + (i + 1) * lane_of(s) - 1, 1);
	return end(s);
}

static bool unpack(const struct x86_step *s)
{
	unsigned int lane = lane_of(s), half = s->detail & HIGH ? 8 : 0;

	for (unsigned int at = 0; at < width_of(s); at += XMM)
		for (unsigned int i = 0; i < 2; i++)
			flow_lanes(s->out, FLOW_COPY,
				   (struct lanes){ to_cell(s) + at + i * lane, lane, 2 * lane },
				   packed(first(s)[i].cell + at + half, lane), 8 / lane);
	return end(s);
}

/* pshufd, pshuflw and pshufhw choose four lanes of one source, and shufps of two. */
static bool shuffle(const struct x86_step *s)
{
	unsigned int lane = lane_of(s), half = s->detail & HIGH ? 8 : 0;

	for (unsigned int at = 0; at < width_of(s); at += XMM) {
		for (unsigned int i = 0; i < 4; i++) {
			uint64_t from =
				s->detail & UNARY ? s->operands[1].cell : first(s)[i / 2].cell;

			flow_copy(s->out, to_cell(s) + at + half + i * lane,
				  from + at + half + (immediate(s) >> 2 * i & 3) * lane, lane);
		}
		flow_copy(s->out, to_cell(s) + at + 8 - half, s->operands[1].cell + at + 8 - half,
			  lane == 2 ? 8 : 0);
	}
	return end(s);
}

/* A trace holds only the low half of a ymm register, so there any byte may have been chosen. */
static bool shuffle_bytes(const struct x86_step *s)
{
	uint8_t choices[2 * XMM];

	flow_bytewise(s->out, to_cell(s), second(s)->cell, width_of(s));
	if (second(s)->size != width_of(s) || !x86_value(s, second(s), choices)) {
		flow_lanes(s->out, FLOW_MIX, packed(to_cell(s), XMM), packed(first(s)->cell, XMM),
			   width_of(s) / XMM);
		return end(s);
	}
	for (unsigned int i = 0; i < width_of(s); i++)
		if (choices[i] < 0x80)
			flow_copy(s->out, to_cell(s) + i,
				  first(s)->cell + i / XMM * XMM + choices[i] % XMM, 1);
	return end(s);
}

static bool align(const struct x86_step *s)
{
	for (unsigned int i = 0; i < width_of(s); i++) {
		unsigned int from = i % XMM + immediate(s);

		if (from < 2 * XMM)
			flow_copy(s->out, to_cell(s) + i,
				  first(s)[from < XMM].cell + i / XMM * XMM + from % XMM, 1);
	}
	return end(s);
}

/* An enum shift is in the detail's top bits. A lane of 16 bytes shifts by bytes. */
#define SHIFTING(how) ((how) << 12)

static bool shift(const struct x86_step *s)
{
	unsigned int lane = lane_of(s);

	if (second(s)->cell != CELL_ZERO) {
		flow_lanes(s->out, FLOW_MIX, packed(to_cell(s), lane), packed(first(s)->cell, lane),
			   width_of(s) / lane);
		flow_mix(s->out, to_cell(s), width_of(s), second(s)->cell, 8);
		return end(s);
	}
	for (unsigned int at = 0; at < width_of(s); at += lane)
		flow_shifted(s->out, FLOW_COPY, to_cell(s) + at, first(s)->cell + at, lane,
			     s->detail >> 12, immediate(s) * (lane == XMM ? 8 : 1));
	return end(s);
}

/* sha256rnds2 also reads xmm0, without naming it. */
static bool sha256_rounds(const struct x86_step *s)
{
	flow_mix(s->out, to_cell(s), XMM, vector_cell(0), 8);
	return lanewise(s);
}

static bool clear(const struct x86_step *s)
{
	for (unsigned int i = 0; i < 2 * s->word; i++)
		flow_new(s->out, FLOW_CONSTANT, vector_cell(i) + s->detail, 2 * XMM - s->detail);
	return true;
}

const struct x86_row x86_vector_rows[] = {
	{ "movaps movups movapd movupd movdqa movdqu lddqu movntdq movntdqa movntps movntpd", move,
	  0 },
	{ "movd", move, 4 },
	{ "movq", move, 8 },
	{ "movss", move_scalar, 4 },
	{ "movsd", move_scalar, 8 },
	{ "movlps movlpd", move_half, 0 },
	{ "movhps movhpd movlhps", move_half, HIGH },
	{ "movhlps", move_half, 8 },
	{ "pinsrb", insert, 1 },
	{ "pinsrw", insert, 2 },
	{ "pinsrd", insert, 4 },
	{ "pinsrq", insert, 8 },
	{ "inserti128 insertf128", insert, 16 },
	{ "pextrb", extract, 1 },
	{ "pextrw", extract, 2 },
	{ "pextrd extractps", extract, 4 },
	{ "pextrq", extract, 8 },
	{ "extracti128 extractf128", extract, 16 },
	{ "pbroadcastb", broadcast, 1 },
	{ "pbroadcastw", broadcast, 2 },
	{ "pbroadcastd broadcastss", broadcast, 4 },
	{ "pbroadcastq broadcastsd", broadcast, 8 },
	{ "broadcasti128 broadcastf128", broadcast, 16 },
	{ "pxor xorps xorpd pandn andnps andnpd psubb pcmpeqb pcmpgtb", lanewise, 1 | CANCELS },
	{ "pand andps andpd por orps orpd paddb pminub pmaxub pminsb pmaxsb pavgb paddusb psubusb",
	  lanewise, 1 },
	{ "paddw pmullw", lanewise, 2 | CARRIES },
	{ "paddd pmulld", lanewise, 4 | CARRIES },
	{ "paddq", lanewise, 8 | CARRIES },
	{ "psubw", lanewise, 2 | CARRIES | CANCELS },
	{ "psubd", lanewise, 4 | CARRIES | CANCELS },
	{ "psubq", lanewise, 8 | CARRIES | CANCELS },
	{ "pcmpeqw pcmpgtw", lanewise, 2 | CANCELS },
	{ "pcmpeqd pcmpgtd", lanewise, 4 | CANCELS },
	{ "pcmpeqq pcmpgtq", lanewise, 8 | CANCELS },
	{ "pminsw pmaxsw pminuw pmaxuw pmulhw pmulhuw pmaddubsw", lanewise, 2 },
	{ "pminsd pmaxsd pminud pmaxud pmaddwd addps subps mulps divps minps maxps", lanewise, 4 },
	{ "pmuludq pmuldq psadbw addpd subpd mulpd divpd minpd maxpd", lanewise, 8 },
	{ "cvtdq2ps cvtps2dq cvttps2dq sqrtps", lanewise, 4 | UNARY },
	{ "aesenc aesenclast aesdec aesdeclast pclmulqdq packuswb packsswb packssdw packusdw "
	  "sha1rnds4 sha1nexte sha1msg1 sha1msg2 sha256msg1 sha256msg2",
	  lanewise, 16 },
	{ "aesimc aeskeygenassist", lanewise, 16 | UNARY },
	{ "sha256rnds2", sha256_rounds, 16 },
	{ "addss subss mulss divss minss maxss", scalar, 4 },
	{ "addsd subsd mulsd divsd minsd maxsd", scalar, 8 },
	{ "sqrtss cvtsi2ss cvtsd2ss", scalar, 4 | UNARY },
	{ "sqrtsd cvtsi2sd cvtss2sd", scalar, 8 | UNARY },
	{ "cvtss2si cvttss2si", to_integer, 4 },
	{ "cvtsd2si cvttsd2si", to_integer, 8 },
	{ "comiss ucomiss", compare, 4 },
	{ "comisd ucomisd", compare, 8 },
	{ "ptest", compare, 0 },
	{ "pmovmskb", sign_mask, 1 },
	{ "movmskps", sign_mask, 4 },
	{ "movmskpd", sign_mask, 8 },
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
	{ "psllw", shift, 2 | SHIFTING(SHIFT_LEFT) },
	{ "pslld", shift, 4 | SHIFTING(SHIFT_LEFT) },
	{ "psllq", shift, 8 | SHIFTING(SHIFT_LEFT) },
	{ "pslldq", shift, 16 | SHIFTING(SHIFT_LEFT) },
	{ "psrlw", shift, 2 | SHIFTING(SHIFT_RIGHT) },
	{ "psrld", shift, 4 | SHIFTING(SHIFT_RIGHT) },
	{ "psrlq", shift, 8 | SHIFTING(SHIFT_RIGHT) },
	{ "psrldq", shift, 16 | SHIFTING(SHIFT_RIGHT) },
	{ "psraw", shift, 2 | SHIFTING(SHIFT_SIGNED) },
	{ "psrad", shift, 4 | SHIFTING(SHIFT_SIGNED) },
	{ "zeroupper", clear, 16 },
	{ "zeroall", clear, 0 },
	{},
};
