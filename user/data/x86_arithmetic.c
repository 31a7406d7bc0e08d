// SPDX-License-Identifier: MIT
/*
 * Arithmetic, logic and shifts on general registers. A flag that the manual leaves undefined is
 * taken to come from the operands and from itself, since processors do either.
 */
#include <string.h>
#include <sys/param.h>

#include "data/x86.h"

#define CF (1U << FLAG_C)
#define OF (1U << FLAG_V)
#define ZF (1U << FLAG_Z)
#define AF (1U << FLAG_HALF_CARRY)
#define ALL ((1U << STATUS_FLAGS) - 1)

enum {
	ONLY_FLAGS = 1 << 0, /* cmp, test, bt */
	WITH_CARRY = 1 << 1,
	CANCELS = 1 << 2, /* with the same operand twice, the result does not depend on it */
	KEEPS_CARRY = 1 << 3,
	IS_OR = 1 << 4,
	SUBTRACTS = 1 << 5, /* its last operand */
};

static void flags_from(const struct x86_step *s, unsigned int flags, uint64_t cell,
		       unsigned int size)
{
	while (flags) {
		unsigned int rest = flags & (flags + (flags & -flags));

		flow_mix(s->out, CELL_FLAGS + __builtin_ctz(flags),
			 __builtin_popcount(flags ^ rest), cell, size);
		flags = rest;
	}
}

static void flags_may_stay(const struct x86_step *s, unsigned int flags)
{
	for (; flags; flags &= flags - 1)
		flow_bytewise(s->out, CELL_FLAGS + __builtin_ctz(flags),
			      CELL_FLAGS + __builtin_ctz(flags), 1);
}

static bool cancels(const struct x86_step *s)
{
	return s->detail & CANCELS &&
	       s->operands[s->count - 2].cell == s->operands[s->count - 1].cell;
}

static bool end_with_flags(const struct x86_step *s)
{
	if (!(s->detail & KEEPS_CARRY))
		flow_fill(s->out, CELL_FLAGS, STATUS_FLAGS);
	return s->detail & ONLY_FLAGS || x86_end(s, &s->operands[0]);
}

static void addend(const struct x86_step *s, uint64_t cell, unsigned int size)
{
	if (!(s->detail & ONLY_FLAGS))
		flow(s->out, FLOW_CARRY, s->operands[0].cell, s->operands[0].size, cell, size);
	flags_from(s, s->detail & KEEPS_CARRY ? ALL & ~CF : ALL, cell, size);
}

static bool add(const struct x86_step *s)
{
	for (unsigned int i = 0; i < s->count && !cancels(s); i++) {
		const bool is_subtracted = s->detail & SUBTRACTS && i == s->count - 1;
		const size_t first = s->out->count;

		addend(s, s->operands[i].cell, s->operands[i].size);
		if (!(s->detail & WITH_CARRY))
			flows_describe(s->out, first,
				       is_subtracted ? DETAIL_SUBTRACTED : DETAIL_ADDED);
	}
	if (s->detail & WITH_CARRY)
		addend(s, CELL_FLAGS + FLAG_C, 1);
	return end_with_flags(s);
}

static bool exchange_and_add(const struct x86_step *s)
{
	const struct x86_operand *sum = &s->operands[0], *old = &s->operands[1];

	if (sum->cell == old->cell)
		return add(s);
	flow_copy(s->out, old->cell, sum->cell, sum->size);
	return x86_end(s, old) && add(s);
}

static bool compare_and_exchange(const struct x86_step *s)
{
	const struct x86_operand *place = &s->operands[0];
	struct x86_operand expected = x86_register(AX, place->size);
	uint64_t found = 0, wanted = 0;

	if (place->size > 8 || !x86_value(s, place, &found) || !x86_value(s, &expected, &wanted))
		return false;
	flags_from(s, ALL, place->cell, place->size);
	flags_from(s, ALL, expected.cell, place->size);
	if (found == wanted)
		flow_copy(s->out, place->cell, s->operands[1].cell, place->size);
	else
		flow_copy(s->out, expected.cell, place->cell, place->size);
	return x86_end(s, found == wanted ? place : &expected);
}

/* cmpxchg8b and cmpxchg16b compare with dx:ax, and store cx:bx. */
static bool compare_and_exchange_pair(const struct x86_step *s)
{
	const struct x86_operand *place = &s->operands[0];
	const unsigned int half = place->size / 2;
	const struct x86_operand expected[] = { x86_register(AX, half), x86_register(DX, half) };
	uint8_t found[XMM], wanted[XMM];

	if (place->size > XMM || !x86_value(s, place, found) ||
	    !x86_value(s, &expected[0], wanted) || !x86_value(s, &expected[1], wanted + half))
		return false;
	flags_from(s, ZF, place->cell, place->size);
	for (unsigned int i = 0; i < 2; i++) {
		flags_from(s, ZF, expected[i].cell, half);
		if (!memcmp(found, wanted, place->size)) {
			flow_copy(s->out, place->cell + i * half, x86_cell(i ? CX : BX), half);
		} else {
			flow_copy(s->out, expected[i].cell, place->cell + i * half, half);
			x86_end(s, &expected[i]);
		}
	}
	return true;
}

/* Derives the flags from the flows so far, and drops those if only the flags are wanted. */
static bool end_logic(const struct x86_step *s)
{
	struct flows *out = s->out;
	size_t count = out->count;

	for (size_t i = 0; i < count; i++)
		if (!is_source(out->list[i].kind))
			flags_from(s, ALL & ~(CF | OF), out->list[i].from, out->list[i].from_size);
	while (s->detail & ONLY_FLAGS && count)
		out->list[--count] = out->list[--out->count];
	return end_with_flags(s);
}

static bool and_or(const struct x86_step *s)
{
	const struct x86_operand *a = &s->operands[0], *b = &s->operands[1];
	uint8_t decisive = s->detail & IS_OR ? 0xff : 0, values[2][ZMM];

	if (b->cell == CELL_ZERO)
		flow_masked(s->out, a->cell, a->cell, a->size, b->value, decisive);
	else
		flow_gated(s->out, a->cell, a->size,
			   (struct bits){ a->cell, x86_value(s, a, values[0]) ? values[0] : NULL,
					  decisive },
			   (struct bits){ b->cell, x86_value(s, b, values[1]) ? values[1] : NULL,
					  decisive });
	return end_logic(s);
}

/* xor, and andn, which has a destination of its own. */
static bool bytewise(const struct x86_step *s)
{
	for (unsigned int i = s->count - 2; i < s->count && !cancels(s); i++)
		flow_bytewise(s->out, s->operands[0].cell, s->operands[i].cell,
			      s->operands[0].size);
	return end_logic(s);
}

static bool invert(const struct x86_step *s)
{
	flow_bytewise(s->out, s->operands[0].cell, s->operands[0].cell, s->operands[0].size);
	flows_describe(s->out, 0, DETAIL_SUBTRACTED);
	return x86_end(s, &s->operands[0]);
}

/* Beyond enum shift. */
enum {
	ROTATE_LEFT = SHIFT_ROTATE + 1,
	THROUGH_CARRY,
	DOUBLE_LEFT,
	DOUBLE_RIGHT,
	WITHOUT_FLAGS = 8, /* and with a source of its own */
};

static void shift_bits(const struct x86_step *s, enum flow_kind kind, unsigned int amount)
{
	const struct x86_operand *to = &s->operands[0];
	uint64_t from = s->operands[s->detail >= WITHOUT_FLAGS].cell, other = s->operands[1].cell;
	unsigned int how = s->detail % WITHOUT_FLAGS, size = to->size, bits = size * 8;

	if (how <= SHIFT_ROTATE || !amount) {
		flow_shifted(s->out, kind, to->cell, from, size, MIN(how, SHIFT_ROTATE), amount);
	} else if (how == ROTATE_LEFT) {
		flow_shifted(s->out, kind, to->cell, from, size, SHIFT_ROTATE,
			     bits - amount % bits);
	} else if (how == THROUGH_CARRY || amount > bits) {
		flow_mix(s->out, to->cell, size, from, size);
		flow_mix(s->out, to->cell, size, how == THROUGH_CARRY ? CELL_FLAGS + FLAG_C : other,
			 how == THROUGH_CARRY ? 1 : size);
	} else {
		flow_shifted(s->out, kind, to->cell, from, size,
			     how == DOUBLE_LEFT ? SHIFT_LEFT : SHIFT_RIGHT, amount);
		flow_shifted(s->out, kind, to->cell, other, size,
			     how == DOUBLE_LEFT ? SHIFT_RIGHT : SHIFT_LEFT, bits - amount);
	}
}

static bool shift(const struct x86_step *s)
{
	const struct x86_operand *to = &s->operands[0];
	struct x86_operand by = s->operands[s->count - 1];
	unsigned int flags =
		s->detail >= SHIFT_ROTATE && s->detail <= THROUGH_CARRY ? CF | OF : ALL;
	uint8_t amount = 1;

	by.size = 1;
	if (s->count == 1)
		by.cell = CELL_ZERO;
	else
		x86_value(s, &by, &amount);
	amount %= to->size == 8 ? 64 : 32;
	shift_bits(s, by.cell == CELL_ZERO ? FLOW_COPY : FLOW_BYTEWISE, amount);
	flow_mix(s->out, to->cell, to->size, by.cell, 1);
	if (s->detail < WITHOUT_FLAGS) {
		for (unsigned int i = 0; i < s->count && amount; i++)
			flags_from(s, flags, s->operands[i].cell, s->operands[i].size);
		flags_from(s, flags, by.cell, 1);
		flags_from(s, flags, CELL_FLAGS + FLAG_C, s->detail == THROUGH_CARRY);
		flags_may_stay(s, flags & (amount ? OF | AF : ALL));
	}
	return x86_end(s, to);
}

/* All flags are undefined, but for those in @defined. */
static void flags_from_all(const struct x86_step *s, unsigned int first, unsigned int defined)
{
	for (unsigned int i = first; i < s->count; i++)
		flags_from(s, ALL, s->operands[i].cell, s->operands[i].size);
	flags_may_stay(s, ALL & ~defined);
}

/* Whether @other is a zero, so that its product with @factor does not depend on @factor. */
static bool is_absorbed(const struct x86_step *s, const struct x86_operand *factor,
			const struct x86_operand *other)
{
	uint64_t zero = 0, value = 0;

	if (factor->size > 8 || other->size > 8 || !x86_value(s, other, &zero) || zero)
		return false;
	return other->cell == CELL_ZERO || (x86_value(s, factor, &value) && value);
}

/* The one-operand mul and imul, or div and idiv if the detail is set. */
static bool accumulator(const struct x86_step *s)
{
	const struct x86_operand *by = &s->operands[0];
	struct x86_operand low = x86_register(AX, by->size), high = x86_register(DX, by->size);
	const struct x86_operand *inputs[] = { by, &low, &high };

	if (by->size == 1)
		high.cell = low.cell + 1;
	for (unsigned int i = 0; i < (s->detail ? 3 : 2); i++) {
		if (!s->detail && is_absorbed(s, inputs[i], inputs[!i]))
			continue;
		flow(s->out, s->detail ? FLOW_MIX : FLOW_CARRY, low.cell, by->size, inputs[i]->cell,
		     by->size);
		flow_mix(s->out, high.cell, by->size, inputs[i]->cell, by->size);
		flags_from(s, ALL, inputs[i]->cell, by->size);
	}
	flags_may_stay(s, s->detail ? ALL : ALL & ~(CF | OF));
	return x86_end(s, &low) && x86_end(s, &high);
}

static bool multiply(const struct x86_step *s)
{
	const struct x86_operand *to = &s->operands[0], *factors = to + (s->count == 3);

	if (s->count == 1)
		return accumulator(s);
	for (unsigned int i = 0; i < 2; i++)
		if (!is_absorbed(s, &factors[i], &factors[!i]))
			flow(s->out, FLOW_CARRY, to->cell, to->size, factors[i].cell, to->size);
	flags_from_all(s, s->count - 2, CF | OF);
	return x86_end(s, to);
}

static bool multiply_wide(const struct x86_step *s)
{
	const struct x86_operand factors[] = { s->operands[2],
					       x86_register(DX, s->operands[0].size) };

	for (const struct x86_operand *to = s->operands; to < s->operands + 2; to++) {
		for (unsigned int i = 0; i < 2; i++)
			if (!is_absorbed(s, &factors[i], &factors[!i]))
				flow_mix(s->out, to->cell, to->size, factors[i].cell, to->size);
		x86_end(s, to);
	}
	return true;
}

static bool test_bit(const struct x86_step *s)
{
	struct x86_operand word = s->operands[0], *in = &word;
	const struct x86_operand *which = &s->operands[1];
	const bool reaches_out = in->cell >= CELL_MEMORY && which->cell != CELL_ZERO;
	const unsigned int unused = 64 - 8 * which->size;
	uint64_t number = 0, byte;

	x86_value(s, which, &number);
	/* In memory, a register's number is signed and may name a bit of another word. */
	if (reaches_out)
		in->cell = memory_cell(
			in->cell - CELL_MEMORY +
			(((int64_t)(number << unused) >> unused >> 3) & -(int64_t)in->size));
	byte = in->cell + number / 8 % in->size;
	flags_from(s, ALL & ~ZF, byte, 1);
	flags_from(s, ALL & ~ZF, which->cell, reaches_out ? which->size : 1);
	flags_may_stay(s, ALL & ~(CF | ZF));
	if (in->cell != s->operands[0].cell) {
		flow(s->out, FLOW_ADDRESS, CELL_FLAGS + FLAG_C, 1, in->base, s->address_size);
		flow(s->out, FLOW_ADDRESS, CELL_FLAGS + FLAG_C, 1, in->index, s->address_size);
	}
	if (s->detail & ONLY_FLAGS)
		return true;
	flow_bytewise(s->out, in->cell, in->cell, in->size);
	flow_mix(s->out, in->cell, in->size, which->cell, reaches_out ? which->size : 1);
	return x86_end(s, in);
}

enum {
	COUNTS_LEADING = 1 << 0,
	COUNTS_TRAILING = 1 << 1,
	MAY_LEAVE = 1 << 2, /* the destination as it was */
};

static bool count_bits(const struct x86_step *s)
{
	const struct x86_operand *to = &s->operands[0], *from = &s->operands[1];
	uint64_t value = 0;
	const bool has_bit = from->size <= 8 && x86_value(s, from, &value) && value;

	if (from->size != to->size) /* A stray prefix has misled Capstone. */
		return false;
	flags_from_all(s, 1, ZF);
	if (s->detail && has_bit) {
		flow_zero_count(s->out, to->cell, from->cell, from->size, value,
				s->detail & COUNTS_LEADING);
	} else if (s->detail & MAY_LEAVE) {
		flow_bytewise(s->out, to->cell, to->cell, to->size == 4 ? 8 : to->size);
		flow_mix(s->out, to->cell, to->size == 4 ? 8 : to->size, from->cell, from->size);
	} else {
		flow_mix(s->out, to->cell, 1, from->cell, from->size);
	}
	return x86_end(s, to);
}

/* The result comes from all the other operands. The detail says what else it does. */
enum {
	SETS_FLAGS = 1,
	READS_DESTINATION = 2
};

static bool scramble(const struct x86_step *s)
{
	const struct x86_operand *to = &s->operands[0];

	/* crc32 begins by XORing the two. */
	if (s->detail & READS_DESTINATION && to->cell == to[1].cell && to[1].size == 4)
		return x86_end(s, to);
	for (unsigned int i = !(s->detail & READS_DESTINATION); i < s->count; i++)
		flow_mix(s->out, to->cell, to->size, s->operands[i].cell, s->operands[i].size);
	if (s->detail & SETS_FLAGS)
		flags_from_all(s, 1, CF | ZF);
	return x86_end(s, to);
}

/* adcx and adox. The detail is the flag. */
static bool add_by_flag(const struct x86_step *s)
{
	const struct x86_operand *to = &s->operands[0];

	for (unsigned int i = 0; i < 3; i++) {
		uint64_t from = i < 2 ? s->operands[i].cell : CELL_FLAGS + s->detail;

		flow(s->out, FLOW_CARRY, to->cell, to->size, from, i < 2 ? to->size : 1);
		flags_from(s, 1U << s->detail, from, i < 2 ? to->size : 1);
	}
	return x86_end(s, to);
}

/* The detail is how many bytes of ax it uses. */
static bool decimal(const struct x86_step *s)
{
	flow_mix(s->out, x86_cell(AX), s->detail, x86_cell(AX), s->detail);
	flags_from(s, ALL, x86_cell(AX), s->detail);
	for (unsigned int flag = FLAG_C; flag <= FLAG_HALF_CARRY;
	     flag += FLAG_HALF_CARRY - FLAG_C) {
		flow_mix(s->out, x86_cell(AX), s->detail, CELL_FLAGS + flag, 1);
		flags_from(s, ALL, CELL_FLAGS + flag, 1);
	}
	flags_may_stay(s, ALL);
	return true;
}

const struct x86_row x86_arithmetic_rows[] = {
	{ "add", add, 0 },
	{ "neg", add, SUBTRACTS },
	{ "sub", add, SUBTRACTS | CANCELS },
	{ "cmp", add, SUBTRACTS | CANCELS | ONLY_FLAGS },
	{ "adc", add, WITH_CARRY },
	{ "sbb", add, WITH_CARRY | CANCELS },
	{ "inc dec", add, KEEPS_CARRY },
	{ "adcx", add_by_flag, FLAG_C },
	{ "adox", add_by_flag, FLAG_V },
	{ "xadd", exchange_and_add, 0 },
	{ "cmpxchg", compare_and_exchange, 0 },
	{ "cmpxchg8b cmpxchg16b", compare_and_exchange_pair, 0 },
	{ "and", and_or, 0 },
	{ "test", and_or, ONLY_FLAGS },
	{ "or", and_or, IS_OR },
	{ "xor andn", bytewise, CANCELS },
	{ "not", invert, 0 },
	{ "shl sal", shift, SHIFT_LEFT },
	{ "shr", shift, SHIFT_RIGHT },
	{ "sar", shift, SHIFT_SIGNED },
	{ "ror", shift, SHIFT_ROTATE },
	{ "rol", shift, ROTATE_LEFT },
	{ "rcl rcr", shift, THROUGH_CARRY },
	{ "shld", shift, DOUBLE_LEFT },
	{ "shrd", shift, DOUBLE_RIGHT },
	{ "shlx", shift, WITHOUT_FLAGS + SHIFT_LEFT },
	{ "shrx", shift, WITHOUT_FLAGS + SHIFT_RIGHT },
	{ "sarx", shift, WITHOUT_FLAGS + SHIFT_SIGNED },
	{ "rorx", shift, WITHOUT_FLAGS + SHIFT_ROTATE },
	{ "mul imul", multiply, false },
	{ "div idiv", accumulator, true },
	{ "mulx", multiply_wide, 0 },
	{ "bt", test_bit, ONLY_FLAGS },
	{ "btc btr bts", test_bit, 0 },
	{ "bsf", count_bits, COUNTS_TRAILING | MAY_LEAVE },
	{ "bsr", count_bits, COUNTS_LEADING | MAY_LEAVE },
	{ "tzcnt", count_bits, COUNTS_TRAILING },
	{ "lzcnt", count_bits, COUNTS_LEADING },
	{ "popcnt", count_bits, 0 },
	{ "blsi blsr blsmsk bextr bzhi", scramble, SETS_FLAGS },
	{ "pdep pext", scramble, 0 },
	{ "crc32", scramble, READS_DESTINATION },
	{ "daa das", decimal, 1 },
	{ "aaa aas aad aam", decimal, 2 },
	{},
};
