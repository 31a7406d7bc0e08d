// SPDX-License-Identifier: MIT
/* The vector instructions whose result cannot depend on an input, such as "cmeq v0, v1, v1". */
#include "analysis/semantics/arm64_flows.h"

struct idiom {
	uint32_t mask, pattern;
	enum operand a, b; /* which must name one register */
	bool keeps_others; /* the result still depends on the other inputs */
};

/* clang-format off */
static const struct idiom idioms[] = {
	{ 0x8f20f400, 0x0e202400, RN, RM, false },	/* shsub, sqsub */
	{ 0x8f20f400, 0x0e203400, RN, RM, false },	/* cmgt, cmge, cmhi, cmhs */
	{ 0x8f20fc00, 0x0e207400, RN, RM, false },	/* sabd */
	{ 0x8f20fc00, 0x0e207c00, RN, RM, true },	/* saba */
	{ 0xaf20f400, 0x2e208400, RN, RM, false },	/* sub, cmeq */
	{ 0xafa0f400, 0x2ea0e400, RN, RM, false },	/* fcmgt, facgt */
	{ 0xafe0f400, 0x2ec02400, RN, RM, false },
	{ 0xbf60fc00, 0x0e601c00, RN, RM, false },	/* bic, orn */
	{ 0x9f20bc00, 0x0e202000, RN, RM, false },	/* ssubl, subhn */
	{ 0x9f20fc00, 0x0e207000, RN, RM, false },	/* sabdl */
	{ 0x9f20fc00, 0x0e205000, RN, RM, true },	/* sabal */
	{ 0xffffec00, 0x4e284800, RD, RN, false },	/* aese, aesd */
	{ 0xffe00000, 0xce800000, RN, RM, false },	/* xar */
	{ 0xffe08000, 0xce000000, RN, RM, true },	/* eor3 */
	{ 0xffe08000, 0xce000000, RN, RA, true },
	{ 0xffc08000, 0xce000000, RM, RA, true },	/* and bcax */

	{ 0xff20fc00, 0x04200400, RN, RM, false },	/* SVE: sub */
	{ 0xff20f800, 0x04201800, RN, RM, false },	/* sqsub */
	{ 0xffa0fc00, 0x04a03000, RN, RM, false },	/* eor, bic */
	{ 0xff20fc00, 0x04203400, RD, RN, false },	/* xar */
	{ 0xff20fc00, 0x04208400, RN, RM, false },	/* lsr */
	{ 0xff20d000, 0x45001000, RN, RM, false },	/* ssublb, sabdlb */
	{ 0xff20e000, 0x24000000, RN, RM, true },	/* cmphs, cmphi */
	{ 0xff20c000, 0x24008000, RN, RM, true },	/* cmpge, cmpeq */
	{ 0xff20e000, 0x25200000, RN, RM, false },	/* whilelo, whilehi */
	{ 0xffb0c210, 0x25004200, RN, RM, false },	/* eor of predicates */
	{ 0xffb0c210, 0x25004010, RN, RM, false },	/* bic */
	{ 0xff3fffe0, 0x2530c000, RD, RD, false },	/* mul by 0 */
	{ 0xff30dfe0, 0x05100000, RD, RD, false },	/* mov of 0 */
};
/* clang-format on */

static bool applies(const struct decoding *d, const struct idiom *idiom)
{
	unsigned int number = number_at(d, idiom->a);

	if (!matches(d, idiom->mask, idiom->pattern))
		return false;
	if (idiom->pattern >> 24 == 0x25 && !bit(d, 21)) /* A predicate's number has four bits. */
		return number % 16 == number_at(d, idiom->b) % 16;
	if (number != number_at(d, idiom->b))
		return false;
	/* A loop that includes its limit never ends if that is the largest number. */
	if (idiom->pattern == 0x25200000)
		return bit(d, 4) != bit(d, 10);
	if (!idiom->keeps_others || idiom->pattern >> 24 == 0x24)
		return true;
	/* The third input must be another register. */
	return number != number_at(d, bit(d, 31) ? RN + RM + RA - idiom->a - idiom->b : RD);
}

void arm64_drop_cancelled(const struct decoding *d)
{
	const struct idiom *idiom = idioms, *end = idioms + sizeof(idioms) / sizeof(*idioms);

	while (idiom < end && !applies(d, idiom))
		idiom++;
	for (size_t i = 0; idiom < end && i < d->out->count; i++) {
		struct flow *f = &d->out->list[i];

		/* What a narrowing instruction copies is the half that it leaves alone. */
		if (f->kind != FLOW_COPY && !is_source(f->kind) &&
		    (!idiom->keeps_others || f->from - v_at(d, idiom->a) < MAX_VECTOR_BYTES))
			*f = (struct flow){ .to = f->to, .size = f->size, .kind = FLOW_CONSTANT };
	}
}
