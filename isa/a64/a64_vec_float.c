// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Floating-point instructions in single and double precision, scalar and vector. */
#include "a64_vec.h"
#include "isa/common/isa_ieee.h"

#define FPSR_INEXACT (1 << 4)

/* One lane of the result. @a is the addend, which a vector instruction has in Vd. */
typedef u64 (*operation)(struct isa_fpu *fpu, u32 code, u64 n, u64 m, u64 a);

static inline u32 float_size(u32 code)
{
	return 2 + a64_bit(code, 22);
}

static inline u64 scalar_in(const struct a64_cpu *cpu, u32 code, u32 reg)
{
	return a64_get_v(cpu, reg)[0] & isa_lane_mask(float_size(code));
}

static inline struct isa_fpu begin(const struct a64_cpu *cpu, u32 code)
{
	return (struct isa_fpu){ .is_double = a64_bit(code, 22), .refused = cpu->fpcr != 0 };
}

/* Returns whether the result stands. If so, the handler must go on to write it. */
static inline bool commit(struct a64_cpu *cpu, const struct isa_fpu *fpu)
{
	if (fpu->refused)
		return false;
	cpu->fpsr |= fpu->inexact ? FPSR_INEXACT : 0;
	return true;
}

/* Of two zeros, the positive one is the greater. */
static inline u64 extreme(struct isa_fpu *fpu, u64 n, u64 m, bool greatest)
{
	s64 n_rank = isa_float_rank(fpu, n), m_rank = isa_float_rank(fpu, m);

	if (n_rank == m_rank)
		return greatest ? n & m : n | m;
	return (n_rank > m_rank) == greatest ? n : m;
}

static inline u64 round_quietly(struct isa_fpu *fpu, u64 n, enum isa_rounding rounding)
{
	u64 result = isa_float_round(fpu, n, rounding);

	fpu->inexact = false;
	return result;
}

/* The type of an integer that is in a vector register. */
static inline struct isa_fixed lane_type(u32 code)
{
	return (struct isa_fixed){ .is_signed = !a64_bit(code, 29),
				   .is_64_bit = a64_bit(code, 22) };
}

static inline enum isa_rounding lane_rounding(u32 code)
{
	return a64_bit(code, 12) << 1 | a64_bit(code, 23);
}

#define SIGN isa_float_sign(fpu)
#define SIGN_IF(condition) ((condition) ? SIGN : 0)
#define RANK(number) isa_float_rank(fpu, number)
#define ALL_IF(condition) ((condition) ? isa_lane_mask(float_size(code)) : 0)
#define OPERATION(name, expression)                                                \
	static inline u64 name(struct isa_fpu *fpu, u32 code, u64 n, u64 m, u64 a) \
	{                                                                          \
		(void)code, (void)m, (void)a;                                      \
		return expression;                                                 \
	}

OPERATION(sum, isa_float_add(fpu, n, m))
OPERATION(difference, isa_float_add(fpu, n, m ^ SIGN))
OPERATION(distance, isa_float_add(fpu, n, m ^ SIGN) & ~SIGN)
OPERATION(product, isa_float_multiply(fpu, n, m))
OPERATION(negated_product, isa_float_multiply(fpu, n, m) ^ SIGN)
OPERATION(quotient, isa_float_divide(fpu, n, m))
OPERATION(maximum, extreme(fpu, n, m, true))
OPERATION(minimum, extreme(fpu, n, m, false))
OPERATION(plus_product, isa_float_multiply_add(fpu, n, m, a))
OPERATION(minus_product, isa_float_multiply_add(fpu, n ^ SIGN, m, a))
OPERATION(fused, isa_float_multiply_add(fpu, n ^ SIGN_IF(a64_bit(code, 21) != a64_bit(code, 15)), m,
					a ^ SIGN_IF(a64_bit(code, 21))))
OPERATION(absolute, (n & ~SIGN))
OPERATION(negated, (n ^ SIGN))
OPERATION(root, isa_float_square_root(fpu, n))
OPERATION(converted, isa_float_convert(fpu, n))
OPERATION(rounded_as_coded, round_quietly(fpu, n, a64_bits(code, 17, 15)))
OPERATION(rounded_lane, round_quietly(fpu, n, lane_rounding(code)))
OPERATION(rounded_to_even, round_quietly(fpu, n, ISA_TIES_TO_EVEN))
OPERATION(rounded_with_flag, isa_float_round(fpu, n, ISA_TIES_TO_EVEN))
OPERATION(from_integer, isa_float_from_fixed(fpu, n, lane_type(code)))
OPERATION(to_integer, isa_float_to_fixed(fpu, n, lane_type(code), lane_rounding(code)))
OPERATION(equal, ALL_IF(RANK(n) == RANK(m)))
OPERATION(greater_or_equal, ALL_IF(RANK(n) >= RANK(m)))
OPERATION(greater, ALL_IF(RANK(n) > RANK(m)))

A64_TEMPLATE bool scalar(struct a64_cpu *cpu, u32 code, operation op)
{
	struct isa_fpu fpu = begin(cpu, code);
	u64 result = op(&fpu, code, scalar_in(cpu, code, a64_rn(code)),
			scalar_in(cpu, code, a64_rm(code)), scalar_in(cpu, code, a64_rt2(code)));

	return commit(cpu, &fpu) && a64_put_words(cpu, code, result, 0);
}

A64_VEC_HANDLER(fadd, scalar, sum)
A64_VEC_HANDLER(fsub, scalar, difference)
A64_VEC_HANDLER(fmul, scalar, product)
A64_VEC_HANDLER(fnmul, scalar, negated_product)
A64_VEC_HANDLER(fdiv, scalar, quotient)
A64_VEC_HANDLER(scalar_fmax, scalar, maximum)
A64_VEC_HANDLER(scalar_fmin, scalar, minimum)
A64_VEC_HANDLER(fmadd, scalar, fused)
A64_VEC_HANDLER(scalar_fabs, scalar, absolute)
A64_VEC_HANDLER(fneg, scalar, negated)
A64_VEC_HANDLER(fsqrt, scalar, root)
A64_VEC_HANDLER(fcvt, scalar, converted)
A64_VEC_HANDLER(frint, scalar, rounded_as_coded)
A64_VEC_HANDLER(frinti, scalar, rounded_to_even)
A64_VEC_HANDLER(frintx, scalar, rounded_with_flag)

static bool fmov_register(struct a64_cpu *cpu, u32 code)
{
	return a64_put_words(cpu, code, scalar_in(cpu, code, a64_rn(code)), 0);
}

static bool fmov_immediate(struct a64_cpu *cpu, u32 code)
{
	return a64_put_words(cpu, code,
			     a64_float_immediate(a64_bits(code, 20, 13), a64_bit(code, 22)), 0);
}

static bool fmov_to_general(struct a64_cpu *cpu, u32 code)
{
	a64_set_x(cpu, a64_rt(code), scalar_in(cpu, code, a64_rn(code)));
	return true;
}

static bool fmov_from_general(struct a64_cpu *cpu, u32 code)
{
	return a64_put_words(cpu, code,
			     a64_get_x(cpu, a64_rn(code)) & isa_lane_mask(float_size(code)), 0);
}

static bool fmov_from_high(struct a64_cpu *cpu, u32 code)
{
	a64_set_x(cpu, a64_rt(code), a64_vn(cpu, code)[1]);
	return true;
}

static bool fmov_to_high(struct a64_cpu *cpu, u32 code)
{
	return a64_put_words(cpu, code, a64_vd(cpu, code)[0], a64_get_x(cpu, a64_rn(code)));
}

static bool fcsel(struct a64_cpu *cpu, u32 code)
{
	u32 reg = a64_cond_holds(a64_bits(code, 15, 12), cpu->nzcv) ? a64_rn(code) : a64_rm(code);

	return a64_put_words(cpu, code, scalar_in(cpu, code, reg), 0);
}

static inline bool compare(struct a64_cpu *cpu, u32 code, u64 other)
{
	struct isa_fpu fpu = begin(cpu, code);
	s64 n = isa_float_rank(&fpu, scalar_in(cpu, code, a64_rn(code)));
	s64 m = isa_float_rank(&fpu, other);

	if (fpu.refused)
		return false;
	cpu->nzcv = (n < m ? A64_N : A64_C) | (n == m ? A64_Z : 0);
	return true;
}

static bool fcmp(struct a64_cpu *cpu, u32 code)
{
	return compare(cpu, code, a64_bit(code, 3) ? 0 : scalar_in(cpu, code, a64_rm(code)));
}

static bool fccmp(struct a64_cpu *cpu, u32 code)
{
	if (a64_cond_holds(a64_bits(code, 15, 12), cpu->nzcv))
		return compare(cpu, code, scalar_in(cpu, code, a64_rm(code)));
	cpu->nzcv = a64_bits(code, 3, 0);
	return true;
}

/* The type of a number that is in a general register. */
static inline struct isa_fixed general_type(u32 code)
{
	return (struct isa_fixed){
		.is_signed = !a64_bit(code, 16),
		.is_64_bit = a64_bit(code, 31),
		.fraction_bits = a64_bit(code, 21) ? 0 : 64 - a64_bits(code, 15, 10),
	};
}

static bool cvtf(struct a64_cpu *cpu, u32 code)
{
	struct isa_fpu fpu = begin(cpu, code);
	u64 result = isa_float_from_fixed(&fpu, a64_get_x(cpu, a64_rn(code)), general_type(code));

	return commit(cpu, &fpu) && a64_put_words(cpu, code, result, 0);
}

static bool fcvt_to_general(struct a64_cpu *cpu, u32 code)
{
	enum isa_rounding rounding = a64_bit(code, 18) ? ISA_TIES_AWAY : a64_bits(code, 20, 19);
	struct isa_fpu fpu = begin(cpu, code);
	u64 result = isa_float_to_fixed(&fpu, scalar_in(cpu, code, a64_rn(code)),
					general_type(code), rounding);

	if (!commit(cpu, &fpu))
		return false;
	a64_set_x(cpu, a64_rt(code), result);
	return true;
}

/* Each mask takes in bit 23, which leaves out half precision. */
#define ONE_SOURCE(opcode) 0xffbffc00, (0x1e204000 | (opcode) << 15)
#define TWO_SOURCES(opcode) 0xffa0fc00, (0x1e200800 | (opcode) << 12)

const struct a64_form a64_scalar_float_forms[] = {
	{ 0xfffffc00, 0x9e660000, A64_ANY_SHAPE, 0, fmov_to_general },
	{ 0xfffffc00, 0x1e260000, A64_ANY_SHAPE, 0, fmov_to_general },
	{ 0xfffffc00, 0x9e670000, A64_ANY_SHAPE, 0, fmov_from_general },
	{ 0xfffffc00, 0x1e270000, A64_ANY_SHAPE, 0, fmov_from_general },
	{ 0xfffffc00, 0x9eae0000, A64_ANY_SHAPE, 0, fmov_from_high },
	{ 0xfffffc00, 0x9eaf0000, A64_ANY_SHAPE, 0, fmov_to_high },
	{ 0xffa01fe0, 0x1e201000, A64_ANY_SHAPE, 0, fmov_immediate },
	{ 0xffa0fc0f, 0x1e202000, A64_ANY_SHAPE, 0, fcmp },
	{ 0xffbffc0f, 0x1e202008, A64_ANY_SHAPE, 0, fcmp }, /* with zero */
	{ 0xffa00c00, 0x1e200400, A64_ANY_SHAPE, 0, fccmp },
	{ 0xffa00c00, 0x1e200c00, A64_ANY_SHAPE, 0, fcsel },
	{ 0xff800000, 0x1f000000, A64_ANY_SHAPE, 0, fmadd },

	{ TWO_SOURCES(0), A64_ANY_SHAPE, 0, fmul },
	{ TWO_SOURCES(1), A64_ANY_SHAPE, 0, fdiv },
	{ TWO_SOURCES(2), A64_ANY_SHAPE, 0, fadd },
	{ TWO_SOURCES(3), A64_ANY_SHAPE, 0, fsub },
	{ TWO_SOURCES(4), A64_ANY_SHAPE, 0, scalar_fmax },
	{ TWO_SOURCES(5), A64_ANY_SHAPE, 0, scalar_fmin },
	{ TWO_SOURCES(6), A64_ANY_SHAPE, 0, scalar_fmax }, /* fmaxnm differs only for NaNs */
	{ TWO_SOURCES(7), A64_ANY_SHAPE, 0, scalar_fmin },
	{ TWO_SOURCES(8), A64_ANY_SHAPE, 0, fnmul },

	{ ONE_SOURCE(0), A64_ANY_SHAPE, 0, fmov_register },
	{ ONE_SOURCE(1), A64_ANY_SHAPE, 0, scalar_fabs },
	{ ONE_SOURCE(2), A64_ANY_SHAPE, 0, fneg },
	{ ONE_SOURCE(3), A64_ANY_SHAPE, 0, fsqrt },
	{ 0xfffffc00, 0x1e22c000, A64_ANY_SHAPE, 0, fcvt },
	{ 0xfffffc00, 0x1e624000, A64_ANY_SHAPE, 0, fcvt },
	{ 0xffbe7c00, 0x1e244000, A64_ANY_SHAPE, 0, frint }, /* n, p, m and z */
	{ ONE_SOURCE(12), A64_ANY_SHAPE, 0, frint }, /* a */
	{ ONE_SOURCE(14), A64_ANY_SHAPE, 0, frintx },
	{ ONE_SOURCE(15), A64_ANY_SHAPE, 0, frinti },

	{ 0x7fbefc00, 0x1e220000, A64_ANY_SHAPE, 0, cvtf },
	{ 0x7fa6fc00, 0x1e200000, A64_ANY_SHAPE, 0, fcvt_to_general }, /* n, p, m and z */
	{ 0x7fbefc00, 0x1e240000, A64_ANY_SHAPE, 0, fcvt_to_general }, /* a */
	/* Fixed point. A W register cannot have more than 32 bits of fraction. */
	{ 0xff208000, 0x1e000000, A64_ANY_SHAPE, 0, NULL },
	{ 0x7fbe0000, 0x1e020000, A64_ANY_SHAPE, 0, cvtf },
	{ 0x7fbe0000, 0x1e180000, A64_ANY_SHAPE, 0, fcvt_to_general },
	{},
};

static bool lanes_of(struct a64_cpu *cpu, u32 code, operation op, const u64 *n, const u64 *m)
{
	u32 size = float_size(code), bits = 8 << size;
	u32 count = a64_is_scalar(code) ? 1 : (64U << a64_is_full(code)) / bits;
	struct isa_fpu fpu = begin(cpu, code);
	u64 words[2] = { 0, 0 };

	for (u32 i = 0; i < count; i++) {
		u64 lane = op(&fpu, code, isa_lane(n, i, size), isa_lane(m, i, size),
			      isa_lane(a64_vd(cpu, code), i, size));

		words[i * bits / 64] |= lane << i * bits % 64;
	}
	return commit(cpu, &fpu) && a64_put_words(cpu, code, words[0], words[1]);
}

A64_TEMPLATE bool lanes(struct a64_cpu *cpu, u32 code, operation op)
{
	return lanes_of(cpu, code, op, a64_vn(cpu, code), a64_vm(cpu, code));
}

A64_VEC_HANDLER(fadd_lanes, lanes, sum)
A64_VEC_HANDLER(fsub_lanes, lanes, difference)
A64_VEC_HANDLER(fabd_lanes, lanes, distance)
A64_VEC_HANDLER(fmul_lanes, lanes, product)
A64_VEC_HANDLER(fdiv_lanes, lanes, quotient)
A64_VEC_HANDLER(fmla_lanes, lanes, plus_product)
A64_VEC_HANDLER(fmls_lanes, lanes, minus_product)
A64_VEC_HANDLER(fmax_lanes, lanes, maximum)
A64_VEC_HANDLER(fmin_lanes, lanes, minimum)
A64_VEC_HANDLER(fcmeq_lanes, lanes, equal)
A64_VEC_HANDLER(fcmge_lanes, lanes, greater_or_equal)
A64_VEC_HANDLER(fcmgt_lanes, lanes, greater)
A64_VEC_HANDLER(fabs_lanes, lanes, absolute)
A64_VEC_HANDLER(fneg_lanes, lanes, negated)
A64_VEC_HANDLER(fsqrt_lanes, lanes, root)
A64_VEC_HANDLER(frint_lanes, lanes, rounded_lane)
A64_VEC_HANDLER(cvtf_lanes, lanes, from_integer)
A64_VEC_HANDLER(fcvt_lanes, lanes, to_integer)

static bool by_element(struct a64_cpu *cpu, u32 code, operation op)
{
	u64 word = a64_element(cpu, code, float_size(code));
	const u64 m[2] = { word, word };

	return lanes_of(cpu, code, op, a64_vn(cpu, code), m);
}

A64_VEC_HANDLER(fmul_element, by_element, product)
A64_VEC_HANDLER(fmla_element, by_element, plus_product)
A64_VEC_HANDLER(fmls_element, by_element, minus_product)

/* The precision is bit 22 alone. Bit 23 is part of the opcode, so it selects between these sets. */
#define VECTOR_0 (A64_B | A64_8H)
#define VECTOR_1 (A64_S | A64_2D)
#define EITHER_0 (VECTOR_0 | A64_SCALAR_B | A64_SCALAR_H)
#define EITHER_1 (VECTOR_1 | A64_SCALAR_S | A64_SCALAR_D)

const struct a64_form a64_vector_float_forms[] = {
	{ A64_THREE_SAME(0, 0x18), VECTOR_0, 0, fmax_lanes },
	{ A64_THREE_SAME(0, 0x18), VECTOR_1, 0, fmin_lanes },
	{ A64_THREE_SAME(0, 0x19), VECTOR_0, 0, fmla_lanes },
	{ A64_THREE_SAME(0, 0x19), VECTOR_1, 0, fmls_lanes },
	{ A64_THREE_SAME(0, 0x1a), VECTOR_0, 0, fadd_lanes },
	{ A64_THREE_SAME(0, 0x1a), VECTOR_1, 0, fsub_lanes },
	{ A64_THREE_SAME(1, 0x1a), EITHER_1, 0, fabd_lanes },
	{ A64_THREE_SAME(1, 0x1b), VECTOR_0, 0, fmul_lanes },
	{ A64_THREE_SAME(0, 0x1c), EITHER_0, 0, fcmeq_lanes },
	{ A64_THREE_SAME(1, 0x1c), EITHER_0, 0, fcmge_lanes },
	{ A64_THREE_SAME(1, 0x1c), EITHER_1, 0, fcmgt_lanes },
	{ A64_THREE_SAME(0, 0x1e), VECTOR_0, 0, fmax_lanes },
	{ A64_THREE_SAME(0, 0x1e), VECTOR_1, 0, fmin_lanes },
	{ A64_THREE_SAME(1, 0x1f), VECTOR_0, 0, fdiv_lanes },

	{ A64_TWO_MISC(0, 0x0f), VECTOR_1, 0, fabs_lanes },
	{ A64_TWO_MISC(1, 0x0f), VECTOR_1, 0, fneg_lanes },
	{ A64_TWO_MISC(0, 0x18), VECTOR_0 | VECTOR_1, 0, frint_lanes },
	{ A64_TWO_MISC(0, 0x19), VECTOR_0 | VECTOR_1, 0, frint_lanes },
	{ A64_TWO_MISC(0, 0x1a), EITHER_0 | EITHER_1, 0, fcvt_lanes },
	{ A64_TWO_MISC(1, 0x1a), EITHER_0 | EITHER_1, 0, fcvt_lanes },
	{ A64_TWO_MISC(0, 0x1b), EITHER_0 | EITHER_1, 0, fcvt_lanes },
	{ A64_TWO_MISC(1, 0x1b), EITHER_0 | EITHER_1, 0, fcvt_lanes },
	{ A64_TWO_MISC(0, 0x1d), EITHER_0, 0, cvtf_lanes },
	{ A64_TWO_MISC(1, 0x1d), EITHER_0, 0, cvtf_lanes },
	{ A64_TWO_MISC(1, 0x1f), VECTOR_1, 0, fsqrt_lanes },

	{ 0x8fe00400, 0x0fe00000, A64_ANY_SHAPE, 0, NULL }, /* the index of a double has no L */
	{ A64_BY_ELEMENT(0, 0x1), EITHER_1, 0, fmla_element },
	{ A64_BY_ELEMENT(0, 0x5), EITHER_1, 0, fmls_element },
	{ A64_BY_ELEMENT(0, 0x9), EITHER_1, 0, fmul_element },
	{},
};
