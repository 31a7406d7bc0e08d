/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Shared by the handlers of vector instructions. A word is one 64-bit half of a register, and
 * @size is the manual's field: a lane has 8 << size bits.
 */
#ifndef TIPTOE_A64_VEC_H
#define TIPTOE_A64_VEC_H

#include "a64_run.h"
#include "isa/common/isa_lanes.h"

/* For what takes a function as an argument, so that the call is direct. */
#define A64_TEMPLATE static inline __attribute__((__always_inline__))

/* Defines a handler as a template and its further arguments. */
#define A64_VEC_HANDLER(name, template, ...)             \
	static bool name(struct a64_cpu *cpu, u32 code)  \
	{                                                \
		return template(cpu, code, __VA_ARGS__); \
	}

/* The arrangements that an instruction allows. */
enum a64_shape {
	A64_8B = 1 << 0,
	A64_16B = 1 << 1,
	A64_4H = 1 << 2,
	A64_8H = 1 << 3,
	A64_2S = 1 << 4,
	A64_4S = 1 << 5,
	A64_1D = 1 << 6,
	A64_2D = 1 << 7,
	A64_SCALAR_B = 1 << 8,
	A64_SCALAR_H = 1 << 9,
	A64_SCALAR_S = 1 << 10,
	A64_SCALAR_D = 1 << 11,

	A64_B = A64_8B | A64_16B,
	A64_H = A64_4H | A64_8H,
	A64_S = A64_2S | A64_4S,
	A64_D = A64_1D | A64_2D,
	A64_BHS = A64_B | A64_H | A64_S,
	A64_BHSD = A64_BHS | A64_2D,
	A64_BHSD_OR_SCALAR = A64_BHSD | A64_SCALAR_D,
	A64_ANY_VECTOR = A64_BHS | A64_D,
	A64_ANY_SHAPE = 0xfff,
};

/* A table of these ends with a mask of 0. The first row that matches decides. */
struct a64_form {
	u32 mask;
	u32 pattern;
	u32 shapes;
	u32 features; /* beyond those that its table needs */
	a64_handler handler; /* NULL makes an exception to later rows */
};

/* The mask and pattern of a row. Each covers the vector and the scalar encoding. */
#define A64_THREE_SAME(u, opcode) 0xaf20fc00, (0x0e200400 | (u) << 29 | (opcode) << 11)
#define A64_TWO_MISC(u, opcode) 0xaf3ffc00, (0x0e200800 | (u) << 29 | (opcode) << 12)
#define A64_ACROSS(u, opcode) 0xaf3ffc00, (0x0e300800 | (u) << 29 | (opcode) << 12)
#define A64_BY_ELEMENT(u, opcode) 0xaf00f400, (0x0f000000 | (u) << 29 | (opcode) << 12)

extern const struct a64_form a64_copy_forms[];
extern const struct a64_form a64_move_forms[];
extern const struct a64_form a64_integer_forms[];
extern const struct a64_form a64_shift_forms[];
extern const struct a64_form a64_crypto_forms[];
extern const struct a64_form a64_scalar_float_forms[];
extern const struct a64_form a64_vector_float_forms[];
extern const struct a64_form a64_sve_forms[];

static inline u32 a64_size(u32 code)
{
	return a64_bits(code, 23, 22);
}

/* The size that a copy has in imm5. */
static inline u32 a64_copy_size(u32 code)
{
	return __builtin_ctz(code >> 16 | 8);
}

/* The size that a shift has in immh. */
static inline u32 a64_shift_size(u32 code)
{
	return 31 - __builtin_clz(a64_bits(code, 22, 19) | 1);
}

static inline bool a64_is_scalar(u32 code)
{
	return a64_bit(code, 28);
}

/* Whether it works on both words. A scalar instruction has Q set, but does not. */
static inline bool a64_is_full(u32 code)
{
	return a64_matches(code, 0x50000000, 0x40000000);
}

static inline const u64 *a64_vd(const struct a64_cpu *cpu, u32 code)
{
	return a64_get_v(cpu, a64_rt(code));
}

static inline const u64 *a64_vn(const struct a64_cpu *cpu, u32 code)
{
	return a64_get_v(cpu, a64_rn(code));
}

static inline const u64 *a64_vm(const struct a64_cpu *cpu, u32 code)
{
	return a64_get_v(cpu, a64_rm(code));
}

/* These three write Vd and return true, as a handler's last step. */
static inline bool a64_put_words(struct a64_cpu *cpu, u32 code, u64 low, u64 high)
{
	a64_set_v(cpu, a64_rt(code), low, high);
	return true;
}

static inline bool a64_put_vector(struct a64_cpu *cpu, u32 code, u64 low, u64 high)
{
	return a64_put_words(cpu, code, low, a64_is_full(code) ? high : 0);
}

static inline bool a64_put_narrow(struct a64_cpu *cpu, u32 code, u64 word)
{
	bool upper = a64_is_full(code);

	return a64_put_words(cpu, code, upper ? a64_vd(cpu, code)[0] : word, upper ? word : 0);
}

/* The operand of a by-element instruction, in every lane. */
static inline u64 a64_element(const struct a64_cpu *cpu, u32 code, u32 size)
{
	u32 hlm = a64_bit(code, 11) << 2 | a64_bits(code, 21, 20);
	const u64 *m = a64_get_v(cpu, a64_rm(code) & (size == 1 ? 15 : 31));

	return isa_replicate(isa_lane(m, hlm << 1 >> size, size), size);
}

/* Expands the eight bits that fmov has room for. */
static inline u64 a64_float_immediate(u32 imm, bool is_double)
{
	u64 sign = imm >> 7, rest = imm & 0x3f;

	if (is_double)
		return sign << 63 | ((imm & 0x40 ? 0x3fc0 : 0x4000) | rest) << 48;
	return sign << 31 | ((imm & 0x40 ? 0x7c0 : 0x800) | rest) << 19;
}

#endif
