// SPDX-License-Identifier: MIT
/* SSE and AVX: moves, and what is computed lane by lane. */
#include "analysis/semantics/x86_vector.h"

bool x86_move_low(const struct x86_step *s)
{
	flow_copy(s->out, to_loc(s), s->operands[1].loc,
		  lane_of(s) ? lane_of(s) : MIN(width_of(s), s->operands[1].size));
	return end(s);
}

static bool move_scalar(const struct x86_step *s)
{
	if (to_loc(s) >= TAINT_MEMORY || s->operands[1].loc >= TAINT_MEMORY)
		return x86_move_low(s);
	return merge(s, 0, second(s)->loc, lane_of(s));
}

static bool move_half(const struct x86_step *s)
{
	unsigned int at = s->detail & HIGH ? 8 : 0;

	if (to_loc(s) < TAINT_MEMORY)
		return merge(s, at, second(s)->loc + lane_of(s), 8);
	flow_copy(s->out, to_loc(s), s->operands[1].loc + at, 8);
	return true;
}

static bool insert(const struct x86_step *s)
{
	return merge(s, immediate(s) * lane_of(s) % width_of(s), second(s)->loc, lane_of(s));
}

static bool extract(const struct x86_step *s)
{
	const struct x86_operand *from = &s->operands[1];

	flow_copy(s->out, to_loc(s), from->loc + immediate(s) * lane_of(s) % from->size,
		  lane_of(s));
	return end(s);
}

static bool broadcast(const struct x86_step *s)
{
	flow_lanes(s->out, FLOW_COPY, packed(to_loc(s), lane_of(s)),
		   repeated(s->operands[1].loc, lane_of(s)), width_of(s) / lane_of(s));
	return end(s);
}

static bool lanewise(const struct x86_step *s)
{
	unsigned int lane = lane_of(s), from = s->detail & UNARY ? 1 : s->has_vex;

	if (s->detail & ACCUMULATES)
		from = 0;

	if (s->detail & CANCELS && first(s)->loc == second(s)->loc)
		return end(s);
	for (; from < s->count; from++)
		if (s->operands[from].loc != TAINT_ZERO)
			flow_lanes(s->out, s->detail & CARRIES ? FLOW_CARRY : FLOW_MIX,
				   packed(to_loc(s), lane), packed(s->operands[from].loc, lane),
				   width_of(s) / lane);
	return end(s);
}

static bool scalar(const struct x86_step *s)
{
	const struct x86_operand *from = second(s);

	flow_mix(s->out, to_loc(s), lane_of(s), from->loc,
		 MIN(from->size, s->detail & UNARY ? 8 : lane_of(s)));
	flow_mix(s->out, to_loc(s), lane_of(s), first(s)->loc, s->detail & UNARY ? 0 : lane_of(s));
	return merge(s, 0, TAINT_ZERO, lane_of(s));
}

/* Whether the predicate of cmpps and its kin is always true or always false, even of a NaN. */
static bool is_foregone(const struct x86_step *s)
{
	const uint16_t always = 0x8800, of_equals = 0x5522;
	const uint8_t predicate = ((const uint8_t *)s->inst->code)[s->inst->code_size - 1];

	return (always | (first(s)->loc == second(s)->loc ? of_equals : 0)) >>
		       predicate % (s->has_vex ? 16 : 8) &
	       1;
}

static bool compare_packed(const struct x86_step *s)
{
	return is_foregone(s) ? end(s) : lanewise(s);
}

static bool compare_scalar(const struct x86_step *s)
{
	if (!is_foregone(s))
		return scalar(s);
	flow_new(s->out, FLOW_CONSTANT, to_loc(s), lane_of(s));
	return merge(s, 0, TAINT_ZERO, lane_of(s));
}

/* The immediate's halves choose the lanes to multiply and those that get the sum. */
static bool dot_product(const struct x86_step *s)
{
	unsigned int lanes = s->detail & HIGH ? 3 : 15;

	return immediate(s) & lanes && immediate(s) >> 4 & lanes ? lanewise(s) : end(s);
}

/* The immediate is a truth table, which may ignore some of the three inputs. */
static bool ternary_logic(const struct x86_step *s)
{
	unsigned int row_bits[3] = {}; /* for each input, the bits of a row's number that it sets */

	for (unsigned int i = 0; i < 3; i++)
		for (unsigned int j = 0; j < 3; j++)
			row_bits[i] |= s->operands[i].loc == s->operands[j].loc ? 4 >> j : 0;
	for (unsigned int i = 0; i < 3; i++) {
		bool matters = false;

		for (unsigned int set = 0; set < 8; set++) {
			unsigned int row = (set & 1 ? row_bits[0] : 0) |
					   (set & 2 ? row_bits[1] : 0) |
					   (set & 4 ? row_bits[2] : 0);

			matters |= (immediate(s) >> row ^ immediate(s) >> (row ^ row_bits[i])) & 1;
		}
		if (matters)
			flow_bytewise(s->out, to_loc(s), s->operands[i].loc, width_of(s));
	}
	return end(s);
}

/* The scalar fused multiply-adds. */
static bool fused(const struct x86_step *s)
{
	for (unsigned int i = 0; i < s->count; i++)
		flow_mix(s->out, to_loc(s), lane_of(s), s->operands[i].loc, lane_of(s));
	flow_copy(s->out, to_loc(s) + lane_of(s), to_loc(s) + lane_of(s), XMM - lane_of(s));
	return end(s);
}

/* pcmpistri and its kin. With HIGH the result is a mask in xmm0; with a size, ax and dx give lengths. */
static bool compare_strings(const struct x86_step *s)
{
	const struct x86_operand to =
		s->detail & HIGH ? (struct x86_operand){ .loc = vector_loc(0), .size = XMM } :
				   x86_register(CX, 4);
	const struct x86_operand sources[] = { s->operands[0], s->operands[1],
					       x86_register(AX, lane_of(s)),
					       x86_register(DX, lane_of(s)) };

	for (size_t i = 0; i < sizeof(sources) / sizeof(*sources); i++) {
		flow_mix(s->out, to.loc, s->detail & HIGH ? XMM : 1, sources[i].loc,
			 sources[i].size);
		flow_mix(s->out, TAINT_FLAGS, STATUS_FLAGS, sources[i].loc, sources[i].size);
	}
	return x86_end(s, &to);
}

static bool to_integer(const struct x86_step *s)
{
	flow_mix(s->out, to_loc(s), width_of(s), s->operands[1].loc, lane_of(s));
	return end(s);
}

bool x86_compare(const struct x86_step *s)
{
	for (unsigned int i = 0; i < 2; i++)
		flow_mix(s->out, TAINT_FLAGS, STATUS_FLAGS, s->operands[i].loc,
			 lane_of(s) ? lane_of(s) : width_of(s));
	return true;
}

static bool sign_mask(const struct x86_step *s)
{
	const struct x86_operand *from = &s->operands[1];

	for (unsigned int i = 0; i < from->size / lane_of(s); i++)
		flow_bytewise(s->out, to_loc(s) + i / 8, from->loc + (i + 1) * lane_of(s) - 1, 1);
	return end(s);
}

/* An enum shift is in the detail's top bits. A lane of 16 bytes shifts by bytes. */
#define SHIFTING(how) ((how) << 12)

static bool shift(const struct x86_step *s)
{
	unsigned int lane = lane_of(s);

	if (second(s)->loc != TAINT_ZERO) {
		flow_lanes(s->out, FLOW_MIX, packed(to_loc(s), lane), packed(first(s)->loc, lane),
			   width_of(s) / lane);
		flow_mix(s->out, to_loc(s), width_of(s), second(s)->loc, 8);
		return end(s);
	}
	for (unsigned int at = 0; at < width_of(s); at += lane)
		flow_shifted(s->out, FLOW_COPY, to_loc(s) + at, first(s)->loc + at, lane,
			     s->detail >> 12, immediate(s) * (lane == XMM ? 8 : 1));
	return end(s);
}

/* sha256rnds2 also reads xmm0, without naming it. */
static bool sha256_rounds(const struct x86_step *s)
{
	flow_mix(s->out, to_loc(s), XMM, vector_loc(0), 8);
	return lanewise(s);
}

static bool clear(const struct x86_step *s)
{
	for (unsigned int i = 0; i < 2 * s->word; i++)
		flow_new(s->out, FLOW_CONSTANT, vector_loc(i) + s->detail, ZMM - s->detail);
	return true;
}

#define ORDERS(stem, type) stem "132" type " " stem "213" type " " stem "231" type " "
#define FUSED(type) \
	ORDERS("fmadd", type) ORDERS("fmsub", type) ORDERS("fnmadd", type) ORDERS("fnmsub", type)

const struct x86_row x86_vector_rows[] = {
	{ "movaps movups movapd movupd movdqa movdqu lddqu movntdq movntdqa movntps movntpd",
	  x86_move_low, 0 },
	{ WIDE_MOVES, x86_move_low, 0 },
	{ "movd", x86_move_low, 4 },
	{ "movq", x86_move_low, 8 },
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
	{ "pxor pxord pxorq xorps xorpd pandn pandnd pandnq andnps andnpd psubb psubusb psubsb "
	  "pcmpeqb pcmpgtb",
	  lanewise, 1 | CANCELS },
	{ "pand andps andpd por orps orpd paddb pminub pmaxub pminsb pmaxsb pavgb paddusb "
	  "paddsb psignb pandd pandq pord porq",
	  lanewise, 1 },
	{ "pternlogd pternlogq", ternary_logic, 0 },
	{ "pabsb", lanewise, 1 | UNARY },
	{ "pabsw", lanewise, 2 | UNARY },
	{ "paddw pmullw", lanewise, 2 | CARRIES },
	{ "paddd pmulld", lanewise, 4 | CARRIES },
	{ "paddq", lanewise, 8 | CARRIES },
	{ "psubw", lanewise, 2 | CARRIES | CANCELS },
	{ "psubd", lanewise, 4 | CARRIES | CANCELS },
	{ "psubq", lanewise, 8 | CARRIES | CANCELS },
	{ "pcmpeqw pcmpgtw psubsw psubusw", lanewise, 2 | CANCELS },
	{ "pcmpeqd pcmpgtd psrlvd", lanewise, 4 | CANCELS },
	{ "pcmpeqq pcmpgtq psadbw psrlvq", lanewise, 8 | CANCELS },
	{ "pminsw pmaxsw pminuw pmaxuw pmulhw pmulhuw pmaddubsw pmulhrsw pavgw psignw paddsw "
	  "paddusw",
	  lanewise, 2 },
	{ "pminsd pmaxsd pminud pmaxud pmaddwd addps subps mulps divps minps maxps "
	  "addsubps psignd psllvd psravd",
	  lanewise, 4 },
	{ "pmuludq pmuldq addpd subpd mulpd divpd minpd maxpd addsubpd psllvq", lanewise, 8 },
	{ "cvtdq2ps cvtps2dq cvttps2dq sqrtps rcpps rsqrtps roundps pabsd", lanewise, 4 | UNARY },
	{ "sqrtpd roundpd", lanewise, 8 | UNARY },
	{ FUSED("ps") ORDERS("fmaddsub", "ps") ORDERS("fmsubadd", "ps"), lanewise,
	  4 | ACCUMULATES },
	{ FUSED("pd") ORDERS("fmaddsub", "pd") ORDERS("fmsubadd", "pd"), lanewise,
	  8 | ACCUMULATES },
	{ FUSED("ss"), fused, 4 },
	{ FUSED("sd"), fused, 8 },
	{ "phaddw phaddd phaddsw phsubw phsubd phsubsw haddps haddpd hsubps hsubpd mpsadbw",
	  lanewise, 16 },
	{ "dpps", dot_product, 16 },
	{ "dppd", dot_product, 16 | HIGH },
	{ "cmpps", compare_packed, 4 },
	{ "cmppd", compare_packed, 8 },
	{ "cmpss", compare_scalar, 4 },
	{ "cmpsd", compare_scalar, 8 },
	{ "pcmpistri", compare_strings, 0 },
	{ "pcmpistrm", compare_strings, HIGH },
	{ "pcmpestri", compare_strings, 8 },
	{ "pcmpestrm", compare_strings, 8 | HIGH },
	{ "aesenc aesenclast aesdec aesdeclast pclmulqdq packuswb packsswb packssdw packusdw "
	  "sha1rnds4 sha1nexte sha1msg1 sha1msg2 sha256msg1 sha256msg2",
	  lanewise, 16 },
	{ "aesimc aeskeygenassist", lanewise, 16 | UNARY },
	{ "sha256rnds2", sha256_rounds, 16 },
	{ "addss subss mulss divss minss maxss", scalar, 4 },
	{ "addsd subsd mulsd divsd minsd maxsd", scalar, 8 },
	{ "sqrtss rcpss rsqrtss roundss cvtsi2ss cvtsd2ss", scalar, 4 | UNARY },
	{ "sqrtsd roundsd cvtsi2sd cvtss2sd", scalar, 8 | UNARY },
	{ "cvtss2si cvttss2si", to_integer, 4 },
	{ "cvtsd2si cvttsd2si", to_integer, 8 },
	{ "comiss ucomiss", x86_compare, 4 },
	{ "comisd ucomisd", x86_compare, 8 },
	{ "ptest testps testpd", x86_compare, 0 },
	{ "pmovmskb", sign_mask, 1 },
	{ "movmskps", sign_mask, 4 },
	{ "movmskpd", sign_mask, 8 },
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
