// SPDX-License-Identifier: MIT
/*
 * SVE, but for its loads and stores. A trace does not hold predicates, so a lane that a predicate
 * governs is taken to come from everything that could have been chosen for it.
 */

#include "analysis/semantics/arm64_flows.h"
#include "arch/slots.h"

/* Operands, named for where their numbers are. */
enum {
	ZD = 1 << 0,
	ZN = 1 << 1,
	ZM = 1 << 2,
	PD = 1 << 3,
	PN = 1 << 4,
	PM = 1 << 5,
	PG = 1 << 6, /* three bits at 10 */
	PG4 = 1 << 7,
	PFFR = 1 << 8,
	XD = 1 << 9,
	XN = 1 << 10,
	XM = 1 << 11,
	SPN = 1 << 12,
	VD = 1 << 13, /* a vector's first lane */
	VN = 1 << 14,
	NZCV = 1 << 15,
	ZN2 = 1 << 16, /* the register after ZN */
	S22 = 1 << 17, /* the flags, if bit 22 is set */
};

/* A lane's size in bytes, or where to find it. */
enum {
	SIZE = 0, /* bits 23 and 22 */
	TWICE = 32,
	TSZ_AT_8,
	TSZ_AT_19
};

struct form {
	const char *pattern; /* of bits 31 to 10; a dot is either, and spaces are ignored */
	unsigned int writes, by_lane, whole;
	unsigned int lane;
};

/* The first that matches counts. */
/* clang-format off */
static const struct form forms[] = {
	{ "00000100 ..0 ..... .1. ...", ZD, ZD | ZN | ZM | PG, 0, SIZE },	/* mla, mad */
	{ "00000100 ..0 ..... 000 ...", ZD, ZD | ZN | PG, 0, SIZE },		/* add, and, mul */
	{ "00000100 ..0 1000. 001 ...", ZD, ZD | ZN | PG, 0, SIZE },		/* movprfx */
	{ "00000100 ..0 0000. 001 ...", VD, 0, ZN | PG, 8 },			/* uaddv */
	{ "00000100 ..0 .10.. 001 ...", VD, 0, ZN | PG, SIZE },			/* umaxv, orv */
	{ "00000100 ..0 0.... 100 ...", ZD, ZD | PG, 0, TSZ_AT_8 },		/* shifts */
	{ "00000100 ..0 10... 100 ...", ZD, ZD | ZN | PG, 0, SIZE },
	{ "00000100 ..0 11... 100 ...", ZD, ZD | ZN | PG, 0, 8 },
	{ "00000100 ..0 1.... 101 ...", ZD, ZD | ZN | PG, 0, SIZE },		/* abs, sxtb */
	{ "00000100 ..1 ..... 000 ...", ZD, ZN | ZM, 0, SIZE },			/* add */
	{ "00000100 ..1 ..... 001 100", ZD, ZN | ZM, 0, 1 },			/* and */
	{ "00000100 ..1 ..... 001 101", ZD, ZD | ZN, 0, TSZ_AT_19 },		/* xar */
	{ "00000100 ..1 ..... 001 11.", ZD, ZD | ZN | ZM, 0, 1 },		/* eor3, bsl */
	{ "00000100 ..1 ..... 010 000", ZD, 0, 0, SIZE },			/* index */
	{ "00000100 ..1 ..... 010 001", ZD, 0, XN, SIZE },
	{ "00000100 ..1 ..... 010 010", ZD, 0, XM, SIZE },
	{ "00000100 ..1 ..... 010 011", ZD, 0, XN | XM, SIZE },
	{ "00000100 101 11111 010 10.", XD, 0, 0, 8 },				/* rdvl */
	{ "00000100 ..1 ..... 011 ...", ZD, ZN | ZM, 0, SIZE },			/* mul */
	{ "00000100 ..1 ..... 100 0..", ZD, ZN | ZM, 0, 8 },			/* shifts */
	{ "00000100 ..1 ..... 100 1..", ZD, ZN, 0, TSZ_AT_19 },
	{ "00000100 ..1 ..... 101 0..", ZD, ZN | ZM, 0, 8 },			/* adr */
	{ "00000100 ..1 ..... 110 0..", ZD, ZD, 0, SIZE },			/* incw */
	{ "00000100 ..1 0.... 111 000", XD, 0, 0, 8 },				/* cntb */
	{ "00000100 ..1 ..... 111 ...", XD, 0, XD, 8 },				/* incb */

	{ "00000101 110 000.. ... ...", ZD, 0, 0, 1 },				/* dupm */
	{ "00000101 ..0 000.. ... ...", ZD, ZD, 0, 1 },				/* orr */
	{ "00000101 ..0 1.... 00. ...", ZD, PM, 0, SIZE },			/* cpy */
	{ "00000101 ..0 1.... .1. ...", ZD, ZD | PM, 0, SIZE },
	{ "00000101 001 ..... 000 ...", ZD, 0, ZD | ZN, 1 },			/* ext */
	{ "00000101 011 ..... 000 ...", ZD, 0, ZN | ZN2, 1 },
	{ "00000101 ..1 ..... 001 100", ZD, ZM, ZN, SIZE },			/* tbl */
	{ "00000101 ..1 ..... 001 010", ZD, ZM, ZN | ZN2, SIZE },
	{ "00000101 ..1 ..... 001 011", ZD, ZD | ZM, ZN, SIZE },		/* tbx */
	{ "00000101 ..1 00100 001 110", ZD, 0, ZD | XN, SIZE },			/* insr */
	{ "00000101 ..1 10100 001 110", ZD, 0, ZD | VN, SIZE },
	{ "00000101 ..1 1.0.. 001 110", ZD, 0, ZN, SIZE },			/* uunpklo, rev */
	{ "00000101 ..1 0.... 010 ...", PD, 0, PN | PM, 1 },			/* zip1 */
	{ "00000101 ..1 10.0. 010 000", PD, 0, PN, 1 },				/* punpklo, rev */
	{ "00000101 ..1 ..... 011 ...", ZD, 0, ZN | ZM, SIZE },			/* zip1 */
	{ "00000101 ..1 00000 100 ...", ZD, ZD | PG, VN, SIZE },		/* cpy */
	{ "00000101 ..1 01000 101 ...", ZD, ZD | PG, SPN, SIZE },
	{ "00000101 ..1 00001 100 ...", ZD, 0, ZN | PG, SIZE },			/* compact */
	{ "00000101 ..1 0000. 101 ...", XD, 0, ZN | PG, SIZE },			/* lasta */
	{ "00000101 ..1 0001. 100 ...", VD, 0, ZN | PG, SIZE },
	{ "00000101 ..1 001.. 100 ...", ZD, ZD | ZN | PG, 0, SIZE },		/* revb, rbit */
	{ "00000101 ..1 0100. 100 ...", ZD, ZD, ZN | PG, SIZE },		/* clasta */
	{ "00000101 ..1 0101. 100 ...", VD, 0, VD | ZN | PG, SIZE },
	{ "00000101 ..1 1000. 101 ...", XD, 0, XD | ZN | PG, SIZE },
	{ "00000101 ..1 01100 100 ...", ZD, 0, ZD | ZN | PG, SIZE },		/* splice */
	{ "00000101 ..1 01101 100 ...", ZD, 0, ZN | ZN2 | PG, SIZE },
	{ "00000101 001 01110 100 ...", ZD, ZD | ZN | PG, 0, 16 },		/* revd */
	{ "00000101 ..1 ..... 11. ...", ZD, ZN | ZM | PG4, 0, SIZE },		/* sel */

	{ "00100100 ..0 ..... 000 ...", PD | NZCV, ZN | ZM | PG, 0, SIZE },	/* cmpeq */
	{ "00100100 ..0 ..... 10. ...", PD | NZCV, ZN | ZM | PG, 0, SIZE },
	{ "00100100 ..0 ..... ... ...", PD | NZCV, ZN | ZM | PG, 0, 8 },
	{ "00100100 ..1 ..... ... ...", PD | NZCV, ZN | PG, 0, SIZE },
	{ "00100101 ..0 ..... .0. ...", PD | NZCV, ZN | PG, 0, SIZE },
	{ "00100101 ..0 0.... 01. ...", PD | S22, PN | PM | PG4, 0, 1 },	/* and, sel */
	{ "00100101 0.0 0.... 11. ...", PD | S22, 0, PN | PM | PG4, 1 },	/* brkpa */
	{ "00100101 0.0 11000 01. ...", PD | S22, PD, PN | PG4, 1 },		/* brkn */
	{ "00100101 010 10000 11. ...", NZCV, 0, PN | PG4, 1 },			/* ptest */
	{ "00100101 010 11000 110 000", PD | NZCV, 0, PD | PN, 1 },		/* pfirst */
	{ "00100101 ..0 11001 110 001", PD | NZCV, 0, PD | PN, 1 },		/* pnext */
	{ "00100101 ..0 11000 111 00.", PD, 0, 0, 1 },				/* ptrue, pfalse */
	{ "00100101 ..0 11001 111 000", PD | NZCV, 0, 0, 1 },
	{ "00100101 0.0 11000 111 100", PD | S22, PFFR | PN, 0, 1 },		/* rdffr */
	{ "00100101 000 11001 111 100", PD, PFFR, 0, 1 },
	{ "00100101 ..1 ..... 000 ...", PD | NZCV, 0, XN | XM, 8 },		/* whilelo */
	{ "00100101 ..1 ..... 001 100", PD | NZCV, 0, XN | XM, 8 },		/* whilewr */
	{ "00100101 1.1 ..... 001 000", NZCV, 0, NZCV | XN | XM, 8 },		/* ctermeq */
	{ "00100101 ..1 00000 10. ...", XD, 0, PN | PG4, 2 },			/* cntp */
	{ "00100101 ..1 01... 100 01.", XD, 0, XD | PN, 8 },			/* incp */
	{ "00100101 ..1 01... 100 00.", ZD, ZD, PN, SIZE },
	{ "00100101 001 01100 100 100", PFFR, 0, 0, 1 },			/* setffr */
	{ "00100101 001 01000 100 100", PFFR, PN, 0, 1 },			/* wrffr */
	{ "00100101 ..1 11... 11. ...", ZD, 0, 0, SIZE },			/* dup */
	{ "00100101 ..1 ..... 11. ...", ZD, ZD, 0, SIZE },			/* add, mul */

	{ "01000100 ..0 ..... 000 00.", ZD, ZD | ZN | ZM, 0, SIZE },		/* udot */
	{ "01000100 ..0 ..... 01. ...", ZD, ZD | ZN | ZM, 0, SIZE },		/* umlalb */
	{ "01000100 ..0 10... 101 ...", ZD, ZD | ZN | PG, 0, TWICE },		/* addp */
	{ "01000100 ..0 ..... 10. ...", ZD, ZD | ZN | PG, 0, SIZE },		/* uhadd */
	{ "01000101 000 ..... 011 01.", ZD, ZN | ZM, 0, 16 },			/* pmullb */
	{ "01000101 ..0 ..... 0.. ...", ZD, ZN | ZM, 0, SIZE },			/* uaddlb */
	{ "01000101 ..1 ..... 100 ...", PD | NZCV, ZN | PG, ZM, SIZE },		/* match */

	{ "01100101 ..0 ..... 000 ...", ZD, ZN | ZM, 0, SIZE },			/* fadd */
	{ "01100101 ..0 00... 001 ...", VD, 0, ZN | PG, SIZE },			/* faddv */
	{ "01100101 ..0 0111. 001 100", ZD, ZN, 0, SIZE },			/* frecpe */
	{ "01100101 ..0 100.. 001 ...", PD, ZN | PG, 0, SIZE },			/* fcmeq */
	{ "01100101 ..0 11000 001 ...", VD, 0, VD | ZN | PG, SIZE },		/* fadda */
	{ "01100101 ..0 ..... .1. ...", PD, ZN | ZM | PG, 0, SIZE },		/* fcmeq */
	{ "01100101 ..0 0.... 100 ...", ZD, ZD | ZN | PG, 0, SIZE },		/* fadd */
	{ "01100101 ..0 11... 100 ...", ZD, ZD | PG, 0, SIZE },
	{ "01100101 000 11... 101 ...", ZD, ZD | ZN | PG, 0, 8 },		/* flogb */
	{ "01100101 000 01010 101 ...", ZD, ZD | ZN | PG, 0, 8 },		/* fcvtx */
	{ "01100101 010 1.1.. 101 ...", ZD, ZD | ZN | PG, 0, 8 },		/* fcvtzs, wider */
	{ "01100101 ..0 ..... 101 ...", ZD, ZD | ZN | PG, 0, SIZE },		/* fcvt, fsqrt */
	{ "01100101 ..1 ..... ... ...", ZD, ZD | ZN | ZM | PG, 0, SIZE },	/* fmla */
};
/* clang-format on */

#define FORM_COUNT (sizeof(forms) / sizeof(forms[0]))

static const struct form *find_form(const struct decoding *d)
{
	static _Thread_local uint32_t masks[FORM_COUNT], patterns[FORM_COUNT];

	for (size_t i = 0; i < FORM_COUNT; i++) {
		uint32_t at = 1U << 31;

		for (const char *c = masks[i] ? "" : forms[i].pattern; *c; c++) {
			masks[i] |= *c == '0' || *c == '1' ? at : 0;
			patterns[i] |= *c == '1' ? at : 0;
			at >>= *c != ' ';
		}
		if (matches(d, masks[i], patterns[i]))
			return &forms[i];
	}
	return NULL;
}

static unsigned int lane_size(const struct decoding *d, unsigned int lane)
{
	unsigned int size = field(d, 23, 22);

	if (lane == SIZE || lane == TWICE)
		return (lane == TWICE ? 2U : 1U) << size;
	if (lane < TWICE)
		return lane;
	size = size << 2 | (lane == TSZ_AT_8 ? field(d, 9, 8) : field(d, 20, 19));
	return 1U << (31 - __builtin_clz(size | 1));
}

static struct arm64_transfer operand_locs(const struct decoding *d, unsigned int operand,
					  unsigned int lane)
{
	const struct arm64_transfer all[] = {
		{ v_at(d, RD), sve_bytes(d) },
		{ v_at(d, RN), sve_bytes(d) },
		{ v_at(d, RM), sve_bytes(d) },
		{ predicate_loc(field(d, 3, 0)), sve_bytes(d) },
		{ predicate_loc(field(d, 8, 5)), sve_bytes(d) },
		{ predicate_loc(field(d, 19, 16)), sve_bytes(d) },
		{ predicate_loc(field(d, 12, 10)), sve_bytes(d) },
		{ predicate_loc(field(d, 13, 10)), sve_bytes(d) },
		{ predicate_loc(FFR), sve_bytes(d) },
		{ x_at(d, RD), lane },
		{ x_at(d, RN), lane },
		{ x_at(d, RM), lane },
		{ x_or_sp_at(d, RN), lane },
		{ v_at(d, RD), lane },
		{ v_at(d, RN), lane },
		{ TAINT_FLAGS, 4 },
		{ vector_loc((number_at(d, RN) + 1) % 32), sve_bytes(d) },
	};

	return all[__builtin_ctz(operand)];
}

static void write_operand(const struct decoding *d, const struct form *form, unsigned int operand)
{
	unsigned int lane = lane_size(d, form->lane);
	struct arm64_transfer to = operand_locs(d, operand, lane);
	unsigned int by_lane = operand == NZCV ? 0 : form->by_lane;

	for (unsigned int rest = form->by_lane | form->whole; rest; rest &= rest - 1) {
		struct arm64_transfer from = operand_locs(d, rest & -rest, lane);

		if (rest & -rest & by_lane)
			flow_lanes(d->out, FLOW_MIX, packed(to.loc, lane), packed(from.loc, lane),
				   to.size / lane);
		else
			flow_mix(d->out, to.loc, to.size, from.loc, from.size);
	}
	if (operand == VD)
		arm64_end_vector(d, number_at(d, RD));
	else
		flow_fill(d->out, to.loc, operand == XD ? 8 : to.size);
}

static bool apply(const struct decoding *d, const struct form *form)
{
	unsigned int writes = form->writes & ~S22;

	if (form->writes & S22 && bit(d, 22))
		writes |= NZCV;
	for (; writes; writes &= writes - 1)
		write_operand(d, form, writes & -writes);
	return true;
}

/* An instruction that adds a multiple of the vector length to a register gives that away. */
static void learn_length(const struct decoding *d)
{
	unsigned int slot = number_at(d, RD);
	uint64_t start = 0;
	int64_t times = a64_signed_bits(d->code, 10, 5), length;
	unsigned int lane = 1;

	if (matches(d, 0xff20fbe0, 0x0420e3e0) && slot != A64_ZR) { /* cntb, incb, decb: all */
		times = (field(d, 19, 16) + 1) * (bit(d, 10) ? -1L : 1L);
		lane = 1U << field(d, 23, 22);
		start = bit(d, 20) ? d->before->regs[slot] : 0;
	} else if (matches(d, 0xffe0f800, 0x04205000)) { /* addvl */
		start = d->before->regs[number_at(d, RM)];
	} else if (!matches(d, 0xfffff800, 0x04bf5000) || slot == A64_ZR) { /* rdvl */
		return;
	}
	length = slot_after(d->inst, slot, d->before->regs[slot]) - start;
	length = times && length == (int32_t)length ? length * lane / times : 0;
	if (length > 0 && length <= MAX_VECTOR_BYTES && length % 16 == 0)
		d->sve->length = length;
}

/* The permutations. Without the vector length, the table's coarser forms have to do. */
static bool rearrange(const struct decoding *d)
{
	unsigned int size = d->sve->length, lane = 1U << field(d, 23, 22), narrow = lane / 2;
	uint64_t to = v_at(d, RD), n = v_at(d, RN);

	if (matches(d, 0xff20e000, 0x05206000)) {
		static const uint8_t opcodes[] = { 3, 7, 1, 5, 2, 6, 2, 6 };

		arm64_permute(d, opcodes[field(d, 12, 10)], lane, size);
	} else if (matches(d, 0xff3ffc00, 0x05383800)) {
		flow_reversed(d->out, to, n, size, size, lane);
	} else if (matches(d, 0xff3cfc00, 0x05303800) && narrow) {
		for (unsigned int at = 0; at < size; at += lane)
			flow_extended(d->out, to + at, lane, n + (bit(d, 16) * size + at) / 2,
				      narrow, !bit(d, 17));
	} else if (matches(d, 0xffe0e000, 0x05200000)) { /* ext */
		unsigned int at = field(d, 20, 16) << 3 | field(d, 12, 10);

		at = at < size ? at : 0;
		flow_copy(d->out, to, to + at, size - at);
		flow_copy(d->out, to + size - at, n, at);
	} else {
		return false;
	}
	return true;
}

static bool move(const struct decoding *d)
{
	unsigned int size = sve_bytes(d), lane = 1U << field(d, 23, 22);
	unsigned int index = field(d, 23, 22) << 5 | field(d, 20, 16);
	uint64_t to = v_at(d, RD), n = v_at(d, RN);

	if (matches(d, 0xfffffc00, 0x0420bc00) ||
	    (matches(d, 0xffe0fc00, 0x04603000) && n == v_at(d, RM))) {
		flow_copy(d->out, to, n, size);
	} else if (matches(d, 0xff3ffc00, 0x05203800)) {
		flow_lanes(d->out, FLOW_COPY, packed(to, lane), repeated(x_or_sp_at(d, RN), lane),
			   size / lane);
	} else if (matches(d, 0xff20fc00, 0x05202000) && index % 32) {
		lane = index & -index;
		if ((index - lane) / 2 < size)
			flow_lanes(d->out, FLOW_COPY, packed(to, lane),
				   repeated(n + (index - lane) / 2, lane), size / lane);
	} else if (!d->sve->length || !rearrange(d)) {
		return false;
	}
	flow_fill(d->out, to, size);
	return true;
}

/* lsr by a lane's whole width. */
static bool shifts_all_out(const struct decoding *d)
{
	return matches(d, 0xff27fc00, 0x04209400) &&
	       __builtin_popcount(field(d, 23, 22) << 2 | field(d, 20, 19)) == 1;
}

bool arm64_sve(const struct decoding *d)
{
	const struct form *form;

	learn_length(d);
	if (matches(d, 0xffa0f000, 0x04205000)) { /* addvl, addpl */
		flow_term(d->out, DETAIL_ADDED, x_or_sp_at(d, RD), x_or_sp_at(d, RM), 8);
		return true;
	}
	if (matches(d, 0xff3fc200, 0x25104000)) /* brka and brkb, which merge if bit 4 is set */
		return apply(d, &(struct form){ "", PD | S22, bit(d, 4) ? PD : 0, PN | PG4, 1 });
	if (move(d))
		return true;
	if (shifts_all_out(d))
		return apply(d, &(struct form){ "", ZD, 0, 0, 1 });
	form = find_form(d);
	if (!form || !apply(d, form))
		return false;
	arm64_drop_cancelled(d);
	return true;
}
