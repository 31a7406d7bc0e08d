// SPDX-License-Identifier: MIT
/* Advanced SIMD arithmetic, on vectors and on scalars. A result's lane comes from its inputs'. */
#include "analysis/semantics/arm64_flows.h"

#define SET(opcode) (1U << (opcode))

/* An operation's lanes. A narrow operand of a "2" form is the upper half of its register. */
struct shape {
	unsigned int lane; /* of the result */
	unsigned int count;
	enum flow_kind kind;
	uint64_t to;
};

static bool is_scalar(const struct decoding *d)
{
	return bit(d, 28);
}

static unsigned int upper_half(const struct decoding *d)
{
	return !is_scalar(d) && bit(d, 30) ? 8 : 0;
}

static struct shape same(const struct decoding *d, unsigned int lane)
{
	return (struct shape){ lane, is_scalar(d) ? 1 : (8U << bit(d, 30)) / lane, FLOW_MIX,
			       v_at(d, RD) };
}

/* These two take the size of the narrow lanes. */
static struct shape widening(const struct decoding *d, unsigned int lane)
{
	return (struct shape){ 2 * lane, is_scalar(d) ? 1 : 8 / lane, FLOW_MIX, v_at(d, RD) };
}

static struct shape narrowing(const struct decoding *d, unsigned int lane)
{
	flow_copy(d->out, v_at(d, RD), v_at(d, RD), upper_half(d));
	return (struct shape){ lane, is_scalar(d) ? 1 : 8 / lane, FLOW_MIX,
			       v_at(d, RD) + upper_half(d) };
}

static bool takes(const struct decoding *d, struct shape shape, struct flow_lanes from)
{
	flow_lanes(d->out, shape.kind, packed(shape.to, shape.lane), from, shape.count);
	return true;
}

static bool takes_whole(const struct decoding *d, struct shape shape, enum operand from)
{
	return takes(d, shape, packed(v_at(d, from), shape.lane));
}

static bool takes_narrow(const struct decoding *d, struct shape shape, enum operand from)
{
	return takes(d, shape, packed(v_at(d, from) + upper_half(d), shape.lane / 2));
}

static bool takes_wide(const struct decoding *d, struct shape shape, enum operand from)
{
	return takes(d, shape, packed(v_at(d, from), shape.lane * 2));
}

static bool binary(const struct decoding *d, struct shape shape, bool accumulates)
{
	if (accumulates)
		takes_whole(d, shape, RD);
	takes_whole(d, shape, RN);
	return takes_whole(d, shape, RM);
}

static bool pairwise(const struct decoding *d, struct shape shape)
{
	shape.count /= 2;
	takes_wide(d, shape, RN);
	shape.to += shape.count * shape.lane;
	return takes_wide(d, shape, RM);
}

static bool three_floats(const struct decoding *d, unsigned int lane)
{
	unsigned int opcode = field(d, 13, 11);
	bool u = bit(d, 29);

	if (opcode == (u ? 1 : 5)) /* fmlal and fmlsl */
		return false;
	if (u && (opcode == 0 || opcode == 6 || (opcode == 2 && !bit(d, 23))))
		return pairwise(d, same(d, lane));
	return binary(d, same(d, lane), opcode == 1);
}

static bool three_same(const struct decoding *d)
{
	unsigned int opcode = field(d, 15, 11);
	struct shape shape = same(d, 1U << field(d, 23, 22));

	if (opcode >= 24)
		return three_floats(d, 4U << bit(d, 22));
	if (opcode == 20 || opcode == 21 || opcode == 23)
		return pairwise(d, shape);
	if (opcode == 16 || opcode == 18 || opcode == 19) /* add, mla, mul */
		shape.kind = FLOW_CARRY;
	return binary(d, shape, opcode == 15 || opcode == 18);
}

static bool three_extra(const struct decoding *d)
{
	unsigned int opcode = field(d, 14, 11), size = field(d, 23, 22);

	if (opcode < 2 && bit(d, 29)) /* sqrdmlah, sqrdmlsh */
		return binary(d, same(d, 1U << size), true);
	if (opcode < 4) /* dot products */
		return opcode >= 2 && binary(d, same(d, 4), true);
	if (opcode < 6) /* matrices */
		return binary(d, same(d, 16), true);
	if (bit(d, 29) && (opcode < 13 || opcode == 14)) /* complex numbers */
		return binary(d, same(d, 2U << size), opcode < 12);
	return false;
}

static bool three_different(const struct decoding *d)
{
	unsigned int opcode = field(d, 15, 12), lane = 1U << field(d, 23, 22);
	struct shape shape = widening(d, lane);

	if (opcode == 4 || opcode == 6) {
		shape = narrowing(d, lane);
		takes_wide(d, shape, RN);
		return takes_wide(d, shape, RM);
	}
	if (SET(opcode) & (0xf | SET(8) | SET(10) | SET(12) | SET(14)))
		shape.kind = FLOW_CARRY;
	if (opcode == 5 || opcode / 4 == 2)
		takes_whole(d, shape, RD);
	(opcode == 1 || opcode == 3 ? takes_whole : takes_narrow)(d, shape, RN);
	return takes_narrow(d, shape, RM);
}

static bool two_registers(const struct decoding *d)
{
	unsigned int opcode = field(d, 16, 12), lane = 1U << field(d, 23, 22);

	switch (opcode) {
	case 2:
	case 6: /* sums of pairs */
		lane *= 2;
		break;
	case 5: /* cnt, not, rbit */
		lane = 1;
		break;
	case 18:
	case 20:
		return takes_wide(d, narrowing(d, lane), RN);
	case 22:
		return takes_wide(d, narrowing(d, 2U << bit(d, 22)), RN);
	case 23:
		return !bit(d, 29) && takes_narrow(d, widening(d, 2U << bit(d, 22)), RN);
	case 12 ... 15:
	case 24 ... 31:
		lane = 4U << bit(d, 22);
		break;
	default:
		break;
	}
	if (opcode == 3 || opcode == 6)
		takes_whole(d, same(d, lane), RD);
	return takes_whole(d, same(d, lane), RN);
}

/* Across a vector, or a scalar from a pair. */
static bool reduce(const struct decoding *d)
{
	unsigned int opcode = field(d, 16, 12), lane = 1U << field(d, 23, 22);

	if (opcode >= 12 && opcode <= 15)
		lane = bit(d, 29) ? 4U << bit(d, 22) : 2;
	flow_mix(d->out, v_at(d, RD), opcode == 3 ? 2 * lane : lane, v_at(d, RN),
		 is_scalar(d) ? 2 * lane : 8U << bit(d, 30));
	return true;
}

static bool shift(const struct decoding *d)
{
	unsigned int opcode = field(d, 15, 11), lane = 1U << (31 - __builtin_clz(field(d, 22, 19)));

	if (opcode / 4 == 4)
		return takes_wide(d, narrowing(d, lane), RN);
	if (opcode == 2 || opcode == 6)
		takes_whole(d, same(d, lane), RD);
	/* usra, srshr and srsra by a lane's whole width leave nothing of it. */
	if (field(d, 22, 16) == lane * 8 && (bit(d, 29) ? opcode == 2 : (opcode | 2) == 6))
		return true;
	return takes_whole(d, same(d, lane), RN);
}

static bool by_element(const struct decoding *d)
{
	/* By U and opcode. */
	static const uint32_t floats = SET(1) | SET(5) | SET(9) | SET(25);
	static const uint32_t longs =
		SET(2) | SET(3) | SET(6) | SET(7) | SET(10) | SET(11) | SET(18) | SET(22) | SET(26);
	static const uint32_t others = SET(8) | SET(12) | SET(13) | SET(14) | SET(16) | SET(20) |
				       SET(29) | SET(30) | SET(31);
	static const uint32_t fresh = 0x3f00 | SET(25) | SET(26);
	uint32_t operation = SET(bit(d, 29) << 4 | field(d, 15, 12));
	unsigned int size = field(d, 23, 22), lane = size < 2 ? 2 : 1U << size;
	unsigned int at = (bit(d, 11) << 3 | field(d, 21, 20) << 1) & -lane;
	uint64_t m = vector_loc(field(d, lane == 2 ? 19 : 20, 16));
	struct shape shape = operation & longs ? widening(d, lane) : same(d, lane);

	if (!(operation & (floats | longs | others)) || (operation & floats ? size == 1 : !size))
		return false;
	if (!(operation & fresh))
		takes_whole(d, shape, RD);
	(operation & longs ? takes_narrow : takes_whole)(d, shape, RN);
	return takes(d, shape, repeated(m + at, lane));
}

bool arm64_simd(const struct decoding *d)
{
	if (bit(d, 24) && !bit(d, 10))
		return by_element(d);
	if (bit(d, 24))
		return !bit(d, 23) && field(d, 22, 19) && shift(d);
	if (!bit(d, 21) && matches(d, 0x0040c400, 0x00400400))
		return three_floats(d, 2);
	if (!bit(d, 21))
		return matches(d, 0x8400, 0x8400) && three_extra(d);
	if (bit(d, 10))
		return three_same(d);
	if (!bit(d, 11))
		return three_different(d);
	if (field(d, 22, 17) == 0x3c) /* half precision */
		return takes_whole(d, same(d, 2), RN);
	if (field(d, 20, 17) == 8)
		return reduce(d);
	return !field(d, 20, 17) && two_registers(d);
}
