// SPDX-License-Identifier: MIT
/* Data processing on general registers. */
#include <sys/param.h>

#include "analysis/semantics/arm64_flows.h"

enum logic {
	AND,
	ORR,
	EOR,
	ANDS
};

static unsigned int size_of(const struct decoding *d)
{
	return 4U << bit(d, 31);
}

static bool end_register(const struct decoding *d, uint64_t to)
{
	flow_fill(d->out, to, 8);
	return true;
}

/* Adds the @size bytes at @from, after a left shift, into @to, and into the flags if @sets. */
static void addend(const struct decoding *d, uint64_t to, uint64_t from, unsigned int size,
		   unsigned int shift, bool sets)
{
	unsigned int room = size_of(d) - MIN(shift / 8, size_of(d));

	flow(d->out, FLOW_CARRY, to + shift / 8, room, from, MIN(size, room));
	if (sets)
		flags_from(d, from, MIN(size, room));
}

/* The same for an operand that counts once and whole. */
static void term(const struct decoding *d, uint64_t to, uint64_t from, bool is_subtracted,
		 bool sets)
{
	size_t first = d->out->count;

	addend(d, to, from, size_of(d), 0, sets);
	flows_describe(d->out, first, is_subtracted ? DETAIL_SUBTRACTED : DETAIL_ADDED);
}

static bool end_sum(const struct decoding *d, uint64_t to)
{
	if (bit(d, 29))
		flow_fill(d->out, TAINT_FLAGS, 4);
	return end_register(d, to);
}

/*
 * A logical operation has put its result in TAINT_RESULT, as a stand-in for a
 * destination that may be the zero register. This derives the flags, and moves it to @to.
 */
static bool end_logic(const struct decoding *d, uint64_t to)
{
	struct flows *out = d->out;
	size_t count = out->count;

	for (size_t i = 0; i < count && field(d, 30, 29) == ANDS; i++) {
		struct flow part = out->list[i];

		if (is_source(part.kind))
			continue;
		flow_mix(out, TAINT_FLAGS + FLAG_Z, 1, part.from, part.from_size);
		if (part.to + part.size == TAINT_RESULT + size_of(d))
			flow_mix(out, TAINT_FLAGS + FLAG_N, 1, part.from + part.from_size - 1, 1);
	}
	if (field(d, 30, 29) == ANDS)
		flow_fill(out, TAINT_FLAGS, 4);
	for (size_t i = count; i--;) {
		out->list[i].to += to - TAINT_RESULT;
		if (to == TAINT_ZERO)
			out->list[i] = out->list[--out->count];
	}
	return end_register(d, to);
}

static uint64_t bitmask(const struct decoding *d)
{
	unsigned int code = bit(d, 22) << 6 | (~field(d, 15, 10) & 63);
	unsigned int width = 1U << (31 - __builtin_clz(code | 2));
	unsigned int ones = field(d, 15, 10) % width + 1, turn = field(d, 21, 16) % width;
	uint64_t mask = ~UINT64_C(0) >> (64 - ones);

	for (; width < 64; width *= 2)
		mask |= mask << width;
	return turn ? mask >> turn | mask << (64 - turn) : mask;
}

static bool logical_immediate(const struct decoding *d)
{
	enum logic logic = field(d, 30, 29);

	if (logic == EOR)
		flow_bytewise(d->out, TAINT_RESULT, x_at(d, RN), size_of(d));
	else if (number_at(d, RN) != A64_ZR)
		flow_masked(d->out, TAINT_RESULT, x_at(d, RN), size_of(d), bitmask(d),
			    logic == ORR ? 0xff : 0);
	return end_logic(d, logic == ANDS ? x_at(d, RD) : x_or_sp_at(d, RD));
}

static bool move_wide(const struct decoding *d)
{
	uint64_t to = x_at(d, RD);
	unsigned int at = field(d, 22, 21) * 2 % size_of(d);

	if (field(d, 30, 29) == 3) {
		flow_copy(d->out, to, to, at);
		flow_new(d->out, FLOW_CONSTANT, to + at, 2);
		flow_copy(d->out, to + at + 2, to + at + 2, size_of(d) - at - 2);
	}
	return end_register(d, to);
}

static bool bitfield(const struct decoding *d)
{
	unsigned int bits = size_of(d) * 8, r = field(d, 21, 16) % bits,
		     s = field(d, 15, 10) % bits;
	unsigned int start = s >= r ? 0 : bits - r, count = s >= r ? s - r + 1 : s + 1;
	unsigned int end = start + count;
	uint64_t to = x_at(d, RD), from = x_at(d, RN);

	flow_bits(d->out, FLOW_COPY, to, start, from, s >= r ? r : 0, count);
	if (field(d, 30, 29) == 0) {
		flow_mix(d->out, to + end / 8, size_of(d) - end / 8, from + s / 8, 1);
	} else if (field(d, 30, 29) == 1) {
		flow_bits(d->out, FLOW_COPY, to, 0, to, 0, start);
		flow_bits(d->out, FLOW_COPY, to, end, to, end, bits - end);
	}
	return end_register(d, to);
}

bool arm64_immediate(const struct decoding *d)
{
	unsigned int size = size_of(d), low = field(d, 15, 10) % (size * 8);
	uint64_t to = bit(d, 29) ? x_at(d, RD) : x_or_sp_at(d, RD);

	switch (field(d, 25, 23)) {
	case 0:
	case 1: /* adr, adrp */
		return end_register(d, x_at(d, RD));
	case 2:
		if (!field(d, 21, 10) && !bit(d, 29))
			flow_copy(d->out, to, x_or_sp_at(d, RN), size);
		else
			term(d, to, x_or_sp_at(d, RN), false, bit(d, 29));
		return end_sum(d, to);
	case 3:
		if (bit(d, 22)) { /* smax and its kin; umin with 0 is 0 */
			flow_mix(d->out, x_at(d, RD), size, x_at(d, RN),
				 field(d, 19, 10) == 0x300 ? 0 : size);
			return end_register(d, x_at(d, RD));
		}
		addend(d, to, x_or_sp_at(d, RN), size, 0, false); /* addg, subg */
		return true;
	case 4:
		return logical_immediate(d);
	case 5:
		return move_wide(d);
	case 6:
		return bitfield(d);
	default: /* extr */
		flow_bits(d->out, FLOW_COPY, x_at(d, RD), 0, x_at(d, RM), low, size * 8 - low);
		flow_bits(d->out, FLOW_COPY, x_at(d, RD), size * 8 - low, x_at(d, RN), 0, low);
		return !field(d, 30, 29) && end_register(d, x_at(d, RD));
	}
}

/* Whether the operands cancel, or the zero register alone settles the result. */
static bool is_fixed(const struct decoding *d)
{
	enum logic logic = field(d, 30, 29);
	bool inverts = bit(d, 21);

	if (x_at(d, RN) == x_at(d, RM) && !field(d, 15, 10) && (logic == EOR || inverts))
		return true;
	if (logic == ORR)
		return inverts && x_at(d, RM) == TAINT_ZERO;
	return logic != EOR &&
	       (x_at(d, RN) == TAINT_ZERO || (!inverts && x_at(d, RM) == TAINT_ZERO));
}

static bool logical_register(const struct decoding *d)
{
	enum logic logic = field(d, 30, 29);
	unsigned int size = size_of(d), amount = field(d, 15, 10);
	uint64_t to = TAINT_RESULT, n = x_at(d, RN), m = x_at(d, RM);
	uint64_t values[] = { x_value(d, RN), x_value(d, RM) };
	uint8_t decisive = logic == ORR ? 0xff : 0;

	if (is_fixed(d))
		return end_logic(d, x_at(d, RD));
	if (logic == ORR && n == TAINT_ZERO && !bit(d, 21)) {
		flow_shifted(d->out, FLOW_COPY, to, m, size, field(d, 23, 22), amount);
	} else if (logic == ORR && n == TAINT_ZERO && !amount) { /* mvn is -1 - m. */
		flow_bytewise(d->out, to, m, size);
		flows_describe(d->out, 0, DETAIL_SUBTRACTED);
	} else if (logic != EOR && !amount) {
		flow_gated(d->out, to, size, (struct bits){ n, (uint8_t *)&values[0], decisive },
			   (struct bits){ m, (uint8_t *)&values[1],
					  bit(d, 21) ? ~decisive : decisive });
	} else {
		if (n == TAINT_ZERO && bit(d, 21)) /* The zeros that it shifts in become ones. */
			flow_new(d->out, FLOW_CONSTANT, to, amount >= 8 ? size : 0);
		flow_bytewise(d->out, to, n, size);
		flow_shifted(d->out, FLOW_BYTEWISE, to, m, size, field(d, 23, 22), amount);
	}
	return end_logic(d, x_at(d, RD));
}

static bool add_shifted(const struct decoding *d)
{
	unsigned int size = size_of(d), amount = field(d, 15, 10) % (size * 8);
	uint64_t to = x_at(d, RD), n = x_at(d, RN), m = x_at(d, RM);

	if (bit(d, 30) && n == m && !amount)
		return end_sum(d, to);
	term(d, to, n, false, bit(d, 29));
	if (!amount) {
		term(d, to, m, bit(d, 30), bit(d, 29));
	} else if (field(d, 23, 22) == SHIFT_LEFT) {
		addend(d, to, m, size, amount, bit(d, 29));
	} else {
		addend(d, to, m + amount / 8, size - amount / 8, 0, bit(d, 29));
		if (amount % 8)
			addend(d, to, m + amount / 8 + 1, size - amount / 8 - 1, 0, false);
	}
	return end_sum(d, to);
}

static bool add_extended(const struct decoding *d)
{
	uint64_t to = bit(d, 29) ? x_at(d, RD) : x_or_sp_at(d, RD);
	bool is_whole = 1U << field(d, 14, 13) >= size_of(d) && !field(d, 12, 10);

	if (bit(d, 30) && x_or_sp_at(d, RN) == x_at(d, RM) && is_whole)
		return end_sum(d, to);
	term(d, to, x_or_sp_at(d, RN), false, bit(d, 29));
	if (is_whole)
		term(d, to, x_at(d, RM), bit(d, 30), bit(d, 29));
	else
		addend(d, to, x_at(d, RM), 1U << field(d, 14, 13), 0, bit(d, 29));
	return end_sum(d, to);
}

static bool with_carry_or_flags(const struct decoding *d)
{
	uint64_t to = x_at(d, RD), n = x_at(d, RN);

	if (!field(d, 15, 10)) {
		if (!bit(d, 30) || n != x_at(d, RM)) {
			addend(d, to, n, size_of(d), 0, bit(d, 29));
			addend(d, to, x_at(d, RM), size_of(d), 0, bit(d, 29));
		}
		addend(d, to, TAINT_FLAGS + FLAG_C, 1, 0, bit(d, 29));
		return end_sum(d, to);
	}
	if (field(d, 14, 10) == 1) { /* rmif */
		for (unsigned int flag = FLAG_V; flag <= FLAG_N; flag++) {
			if (!bit(d, flag))
				continue;
			flow_bytewise(d->out, TAINT_FLAGS + flag,
				      n + (field(d, 20, 15) + flag) % 64 / 8, 1);
			flow_fill(d->out, TAINT_FLAGS + flag, 1);
		}
		return true;
	}
	if (field(d, 13, 10) != 2)
		return false;
	flow_mix(d->out, TAINT_FLAGS + FLAG_V, 1, n + bit(d, 14), 2); /* setf8, setf16 */
	flow_mix(d->out, TAINT_FLAGS + FLAG_Z, 2, n, 1 + bit(d, 14));
	flow_fill(d->out, TAINT_FLAGS + FLAG_V, 1);
	flow_fill(d->out, TAINT_FLAGS + FLAG_Z, 2);
	return true;
}

static bool conditional_select(const struct decoding *d)
{
	unsigned int size = size_of(d), condition = field(d, 15, 12);
	uint64_t to = x_at(d, RD);
	bool is_cset = !bit(d, 30) && x_at(d, RN) == TAINT_ZERO && x_at(d, RM) == TAINT_ZERO;
	bool is_moot = x_at(d, RN) == x_at(d, RM) && bit(d, 30) == bit(d, 10) &&
		       (!bit(d, 30) || x_at(d, RN) == TAINT_ZERO);

	if (a64_cond_holds(condition, d->before->nzcv % 16))
		flow_copy(d->out, to, x_at(d, RN), size);
	else if (bit(d, 10))
		term(d, to, x_at(d, RM), bit(d, 30), false);
	else
		flow(d->out, bit(d, 30) ? FLOW_BYTEWISE : FLOW_COPY, to, size, x_at(d, RM), size);
	if (!is_moot)
		arm64_condition_flows(d, condition, to, is_cset ? 1 : size);
	return end_register(d, to);
}

static bool mix_both(const struct decoding *d, unsigned int size, unsigned int n_size,
		     unsigned int m_size)
{
	flow_mix(d->out, x_at(d, RD), size, x_at(d, RN), n_size);
	flow_mix(d->out, x_at(d, RD), size, x_at(d, RM), m_size);
	return end_register(d, x_at(d, RD));
}

/* How many bytes of @factor count: none if the other one is a zero, which settles the result. */
static unsigned int factor_size(const struct decoding *d, enum operand factor, enum operand other,
				unsigned int size)
{
	unsigned int unused = 64 - 8 * size;

	if (x_at(d, other) == TAINT_ZERO)
		return 0;
	return x_value(d, other) << unused || !(x_value(d, factor) << unused) ? size : 0;
}

static bool two_sources(const struct decoding *d)
{
	unsigned int size = size_of(d), opcode = field(d, 15, 10);
	uint64_t to = x_at(d, RD);

	switch (opcode) {
	case 0: /* subp */
		size = number_at(d, RN) == number_at(d, RM) ? 0 : 7;
		addend(d, to, x_or_sp_at(d, RN), size, 0, bit(d, 29));
		addend(d, to, x_or_sp_at(d, RM), size, 0, bit(d, 29));
		return end_sum(d, to);
	case 2 ... 3: /* division */
	case 27: /* umin */
		return mix_both(d, size, factor_size(d, RN, RM, size),
				factor_size(d, RM, RN, size));
	case 24 ... 26: /* smax and its kin */
		return mix_both(d, size, size, size);
	case 4: /* irg */
		flow_copy(d->out, x_or_sp_at(d, RD), x_or_sp_at(d, RN), 7);
		flow_new(d->out, FLOW_CPU, x_or_sp_at(d, RD) + 7, 1);
		return true;
	case 5: /* gmi */
		flow_mix(d->out, to, 2, x_or_sp_at(d, RN) + 7, 1);
		flow_bytewise(d->out, to, x_at(d, RM), 8);
		return end_register(d, to);
	case 8 ... 11:
		if (x_at(d, RN) == TAINT_ZERO)
			return end_register(d, to);
		flow_shifted(d->out, FLOW_BYTEWISE, to, x_at(d, RN), size, opcode - 8,
			     x_value(d, RM) % (size * 8));
		flow_mix(d->out, to, size, x_at(d, RM), 1);
		return end_register(d, to);
	case 12: /* pacga */
		flow_mix(d->out, to + 4, 4, x_at(d, RN), 8);
		flow_mix(d->out, to + 4, 4, x_or_sp_at(d, RM), 8);
		return end_register(d, to);
	case 16 ... 23: /* crc32 */
		if (opcode % 4 == 2 && x_at(d, RN) == x_at(d, RM))
			return end_register(d, to);
		return mix_both(d, 4, 4, 1U << opcode % 4);
	default:
		return false;
	}
}

static bool one_source(const struct decoding *d)
{
	unsigned int size = size_of(d), opcode = field(d, 15, 10);
	uint64_t to = x_at(d, RD), n = x_at(d, RN);

	if (field(d, 20, 16) == 1 && opcode < 18) {
		arm64_sign(d, to, opcode < 8 ? x_or_sp_at(d, RN) : TAINT_ZERO);
		return true;
	}
	if (field(d, 20, 16) || opcode > 8)
		return false;
	if (opcode == 0) /* rbit */
		for (unsigned int i = 0; i < size; i++)
			flow_bytewise(d->out, to + i, n + size - 1 - i, 1);
	else if (opcode < 4)
		flow_reversed(d->out, to, n, size, MIN(1U << opcode, size), 1);
	else if (opcode == 4 || opcode == 6) /* clz, ctz */
		flow_zero_count(d->out, to, n, size, x_value(d, RN), opcode == 4);
	else /* other counts of bits, and abs */
		flow_mix(d->out, to, opcode == 8 ? size : 1, n, size);
	return end_register(d, to);
}

static bool multiply(const struct decoding *d)
{
	unsigned int form = field(d, 22, 21), size = form ? 4 : size_of(d);
	uint64_t to = x_at(d, RD);

	if (form == 2)
		return mix_both(d, 8, factor_size(d, RN, RM, 8), factor_size(d, RM, RN, 8));
	addend(d, to, x_at(d, RN), factor_size(d, RN, RM, size), 0, false);
	addend(d, to, x_at(d, RM), factor_size(d, RM, RN, size), 0, false);
	term(d, to, x_at(d, RA), false, false);
	return form != 3 && end_register(d, to);
}

bool arm64_register(const struct decoding *d)
{
	if (!bit(d, 28) && !bit(d, 24))
		return logical_register(d);
	if (!bit(d, 28))
		return bit(d, 21) ? add_extended(d) : add_shifted(d);
	if (bit(d, 24))
		return multiply(d);
	switch (field(d, 23, 21)) {
	case 0:
		return with_carry_or_flags(d);
	case 2:
		arm64_conditional_compare(
			d, x_at(d, RN), bit(d, 11) ? TAINT_ZERO : x_at(d, RM),
			bit(d, 30) && !bit(d, 11) && x_at(d, RN) == x_at(d, RM) ? 0 : size_of(d));
		return true;
	case 4:
		return conditional_select(d);
	case 6:
		return bit(d, 30) ? one_source(d) : two_sources(d);
	default:
		return false;
	}
}
