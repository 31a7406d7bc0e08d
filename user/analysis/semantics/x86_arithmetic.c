// SPDX-License-Identifier: MIT
/*
 * Arithmetic, logic and shifts on general registers. A flag that the manual leaves undefined is
 * taken to come from the operands and from itself, since processors do either.
 */
#include <string.h>
#include <sys/param.h>

#include "analysis/semantics/x86_flows.h"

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

static void flags_from(const struct x86_step *s, unsigned int flags, uint64_t loc,
		       unsigned int size)
{
	while (flags) {
		unsigned int rest = flags & (flags + (flags & -flags));

		flow_mix(s->out, TAINT_FLAGS + __builtin_ctz(flags),
			 __builtin_popcount(flags ^ rest), loc, size);
		flags = rest;
	}
}

static void flags_may_stay(const struct x86_step *s, unsigned int flags)
{
	for (; flags; flags &= flags - 1)
		flow_bytewise(s->out, TAINT_FLAGS + __builtin_ctz(flags),
			      TAINT_FLAGS + __builtin_ctz(flags), 1);
}

static bool cancels(const struct x86_step *s)
{
	return s->detail & CANCELS &&
	       s->operands[s->count - 2].loc == s->operands[s->count - 1].loc;
}

static bool end_with_flags(const struct x86_step *s)
{
	if (!(s->detail & KEEPS_CARRY))
		flow_fill(s->out, TAINT_FLAGS, STATUS_FLAGS);
	return s->detail & ONLY_FLAGS || x86_end(s, &s->operands[0]);
}

static void addend(const struct x86_step *s, uint64_t loc, unsigned int size)
{
	if (!(s->detail & ONLY_FLAGS))
		flow(s->out, FLOW_CARRY, s->operands[0].loc, s->operands[0].size, loc, size);
	flags_from(s, s->detail & KEEPS_CARRY ? ALL & ~CF : ALL, loc, size);
}

static bool add(const struct x86_step *s)
{
	for (unsigned int i = 0; i < s->count && !cancels(s); i++) {
		const bool is_subtracted = s->detail & SUBTRACTS && i == s->count - 1;
		const size_t first = s->out->count;

		addend(s, s->operands[i].loc, s->operands[i].size);
		if (!(s->detail & WITH_CARRY))
			flows_describe(s->out, first,
				       is_subtracted ? DETAIL_SUBTRACTED : DETAIL_ADDED);
	}
	if (s->detail & WITH_CARRY)
		addend(s, TAINT_FLAGS + FLAG_C, 1);
	return end_with_flags(s);
}

static bool exchange_and_add(const struct x86_step *s)
{
	const struct x86_operand *sum = &s->operands[0], *old = &s->operands[1];

	if (sum->loc == old->loc)
		return add(s);
	flow_copy(s->out, old->loc, sum->loc, sum->size);
	return x86_end(s, old) && add(s);
}

static bool compare_and_exchange(const struct x86_step *s)
{
	const struct x86_operand *location = &s->operands[0];
	struct x86_operand expected = x86_register(AX, location->size);
	uint64_t found = 0, wanted = 0;

	if (location->size > 8 || !x86_value(s, location, &found) ||
	    !x86_value(s, &expected, &wanted))
		return false;
	flags_from(s, ALL, location->loc, location->size);
	flags_from(s, ALL, expected.loc, location->size);
	if (found == wanted)
		flow_copy(s->out, location->loc, s->operands[1].loc, location->size);
	else
		flow_copy(s->out, expected.loc, location->loc, location->size);
	return x86_end(s, found == wanted ? location : &expected);
}

/* cmpxchg8b and cmpxchg16b compare with dx:ax, and store cx:bx. */
static bool compare_and_exchange_pair(const struct x86_step *s)
{
	const struct x86_operand *location = &s->operands[0];
	const unsigned int half = location->size / 2;
	const struct x86_operand expected[] = { x86_register(AX, half), x86_register(DX, half) };
	uint8_t found[XMM], wanted[XMM];

	if (location->size > XMM || !x86_value(s, location, found) ||
	    !x86_value(s, &expected[0], wanted) || !x86_value(s, &expected[1], wanted + half))
		return false;
	flags_from(s, ZF, location->loc, location->size);
	for (unsigned int i = 0; i < 2; i++) {
		flags_from(s, ZF, expected[i].loc, half);
		if (!memcmp(found, wanted, location->size)) {
			flow_copy(s->out, location->loc + i * half, x86_loc(i ? CX : BX), half);
		} else {
			flow_copy(s->out, expected[i].loc, location->loc + i * half, half);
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

	if (b->loc == TAINT_ZERO)
		flow_masked(s->out, a->loc, a->loc, a->size, b->value, decisive);
	else
		flow_gated(s->out, a->loc, a->size,
			   (struct bits){ a->loc, x86_value(s, a, values[0]) ? values[0] : NULL,
					  decisive },
			   (struct bits){ b->loc, x86_value(s, b, values[1]) ? values[1] : NULL,
					  decisive });
	return end_logic(s);
}

/* xor, and andn, which has a destination of its own. */
static bool bytewise(const struct x86_step *s)
{
	for (unsigned int i = s->count - 2; i < s->count && !cancels(s); i++)
		flow_bytewise(s->out, s->operands[0].loc, s->operands[i].loc, s->operands[0].size);
	return end_logic(s);
}

static bool invert(const struct x86_step *s)
{
	flow_bytewise(s->out, s->operands[0].loc, s->operands[0].loc, s->operands[0].size);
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
	uint64_t from = s->operands[s->detail >= WITHOUT_FLAGS].loc, other = s->operands[1].loc;
	unsigned int how = s->detail % WITHOUT_FLAGS, size = to->size, bits = size * 8;

	if (how <= SHIFT_ROTATE || !amount) {
		flow_shifted(s->out, kind, to->loc, from, size, MIN(how, SHIFT_ROTATE), amount);
	} else if (how == ROTATE_LEFT) {
		flow_shifted(s->out, kind, to->loc, from, size, SHIFT_ROTATE, bits - amount % bits);
	} else if (how == THROUGH_CARRY || amount > bits) {
		flow_mix(s->out, to->loc, size, from, size);
		flow_mix(s->out, to->loc, size, how == THROUGH_CARRY ? TAINT_FLAGS + FLAG_C : other,
			 how == THROUGH_CARRY ? 1 : size);
	} else {
		flow_shifted(s->out, kind, to->loc, from, size,
			     how == DOUBLE_LEFT ? SHIFT_LEFT : SHIFT_RIGHT, amount);
		flow_shifted(s->out, kind, to->loc, other, size,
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
		by.loc = TAINT_ZERO;
	else
		x86_value(s, &by, &amount);
	amount %= to->size == 8 ? 64 : 32;
	shift_bits(s, by.loc == TAINT_ZERO ? FLOW_COPY : FLOW_BYTEWISE, amount);
	flow_mix(s->out, to->loc, to->size, by.loc, 1);
	if (s->detail < WITHOUT_FLAGS) {
		for (unsigned int i = 0; i < s->count && amount; i++)
			flags_from(s, flags, s->operands[i].loc, s->operands[i].size);
		flags_from(s, flags, by.loc, 1);
		flags_from(s, flags, TAINT_FLAGS + FLAG_C, s->detail == THROUGH_CARRY);
		flags_may_stay(s, flags & (amount ? OF | AF : ALL));
	}
	return x86_end(s, to);
}

/* All flags are undefined, but for those in @defined. */
static void flags_from_all(const struct x86_step *s, unsigned int first, unsigned int defined)
{
	for (unsigned int i = first; i < s->count; i++)
		flags_from(s, ALL, s->operands[i].loc, s->operands[i].size);
	flags_may_stay(s, ALL & ~defined);
}

/* Whether @other is a zero, so that its product with @factor does not depend on @factor. */
static bool is_absorbed(const struct x86_step *s, const struct x86_operand *factor,
			const struct x86_operand *other)
{
	uint64_t zero = 0, value = 0;

	if (factor->size > 8 || other->size > 8 || !x86_value(s, other, &zero) || zero)
		return false;
	return other->loc == TAINT_ZERO || (x86_value(s, factor, &value) && value);
}

/* The one-operand mul and imul, or div and idiv if the detail is set. */
static bool accumulator(const struct x86_step *s)
{
	const struct x86_operand *by = &s->operands[0];
	struct x86_operand low = x86_register(AX, by->size), high = x86_register(DX, by->size);
	const struct x86_operand *inputs[] = { by, &low, &high };

	if (by->size == 1)
		high.loc = low.loc + 1;
	for (unsigned int i = 0; i < (s->detail ? 3 : 2); i++) {
		if (!s->detail && is_absorbed(s, inputs[i], inputs[!i]))
			continue;
		flow(s->out, s->detail ? FLOW_MIX : FLOW_CARRY, low.loc, by->size, inputs[i]->loc,
		     by->size);
		flow_mix(s->out, high.loc, by->size, inputs[i]->loc, by->size);
		flags_from(s, ALL, inputs[i]->loc, by->size);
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
			flow(s->out, FLOW_CARRY, to->loc, to->size, factors[i].loc, to->size);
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
				flow_mix(s->out, to->loc, to->size, factors[i].loc, to->size);
		x86_end(s, to);
	}
	return true;
}

static bool test_bit(const struct x86_step *s)
{
	struct x86_operand word = s->operands[0], *in = &word;
	const struct x86_operand *which = &s->operands[1];
	const bool reaches_out = in->loc >= TAINT_MEMORY && which->loc != TAINT_ZERO;
	const unsigned int unused = 64 - 8 * which->size;
	uint64_t number = 0, byte;

	x86_value(s, which, &number);
	/* In memory, a register's number is signed and may name a bit of another word. */
	if (reaches_out)
		in->loc = memory_loc(
			in->loc - TAINT_MEMORY +
			(((int64_t)(number << unused) >> unused >> 3) & -(int64_t)in->size));
	byte = in->loc + number / 8 % in->size;
	flags_from(s, ALL & ~ZF, byte, 1);
	flags_from(s, ALL & ~ZF, which->loc, reaches_out ? which->size : 1);
	flags_may_stay(s, ALL & ~(CF | ZF));
	if (in->loc != s->operands[0].loc) {
		flow(s->out, FLOW_ADDRESS, TAINT_FLAGS + FLAG_C, 1, in->base, s->address_size);
		flow(s->out, FLOW_ADDRESS, TAINT_FLAGS + FLAG_C, 1, in->index, s->address_size);
	}
	if (s->detail & ONLY_FLAGS)
		return true;
	flow_bytewise(s->out, in->loc, in->loc, in->size);
	flow_mix(s->out, in->loc, in->size, which->loc, reaches_out ? which->size : 1);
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
		flow_zero_count(s->out, to->loc, from->loc, from->size, value,
				s->detail & COUNTS_LEADING);
	} else if (s->detail & MAY_LEAVE) {
		flow_bytewise(s->out, to->loc, to->loc, to->size == 4 ? 8 : to->size);
		flow_mix(s->out, to->loc, to->size == 4 ? 8 : to->size, from->loc, from->size);
	} else {
		flow_mix(s->out, to->loc, 1, from->loc, from->size);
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
	if (s->detail & READS_DESTINATION && to->loc == to[1].loc && to[1].size == 4)
		return x86_end(s, to);
	for (unsigned int i = !(s->detail & READS_DESTINATION); i < s->count; i++)
		flow_mix(s->out, to->loc, to->size, s->operands[i].loc, s->operands[i].size);
	if (s->detail & SETS_FLAGS)
		flags_from_all(s, 1, CF | ZF);
	return x86_end(s, to);
}

/* adcx and adox. The detail is the flag. */
static bool add_by_flag(const struct x86_step *s)
{
	const struct x86_operand *to = &s->operands[0];

	for (unsigned int i = 0; i < 3; i++) {
		uint64_t from = i < 2 ? s->operands[i].loc : TAINT_FLAGS + s->detail;

		flow(s->out, FLOW_CARRY, to->loc, to->size, from, i < 2 ? to->size : 1);
		flags_from(s, 1U << s->detail, from, i < 2 ? to->size : 1);
	}
	return x86_end(s, to);
}

/* The detail is how many bytes of ax it uses. */
static bool decimal(const struct x86_step *s)
{
	flow_mix(s->out, x86_loc(AX), s->detail, x86_loc(AX), s->detail);
	flags_from(s, ALL, x86_loc(AX), s->detail);
	for (unsigned int flag = FLAG_C; flag <= FLAG_HALF_CARRY;
	     flag += FLAG_HALF_CARRY - FLAG_C) {
		flow_mix(s->out, x86_loc(AX), s->detail, TAINT_FLAGS + flag, 1);
		flags_from(s, ALL, TAINT_FLAGS + flag, 1);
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
