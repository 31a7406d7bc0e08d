/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * The commonest integer handlers, here so that a loop can inline them. They never fail, branch or
 * touch memory. Bit 31 of every encoding chooses between 32 and 64 bits.
 */
#ifndef TIPTOE_A64_RUN_ALU_H
#define TIPTOE_A64_RUN_ALU_H

#include "a64_run_core.h"

ISA_INLINE u32 width_of(u32 code)
{
	return 32 << a64_bit(code, 31);
}

ISA_INLINE u64 narrow(u32 code, u64 value)
{
	return value & ((u64)((s64)(s32)code >> 31) | 0xffffffff);
}

ISA_INLINE u64 first_operand(const struct a64_cpu *cpu, u32 code)
{
	return narrow(code, a64_get_x(cpu, a64_rn(code)));
}

ISA_INLINE u64 second_operand(const struct a64_cpu *cpu, u32 code)
{
	return narrow(code, a64_get_x(cpu, a64_rm(code)));
}

ISA_INLINE bool set_result(struct a64_cpu *cpu, u32 code, u64 value)
{
	a64_set_x(cpu, a64_rt(code), narrow(code, value));
	return true;
}

ISA_INLINE bool set_result_or_sp(struct a64_cpu *cpu, u32 code, u64 value)
{
	a64_set_x_or_sp(cpu, a64_rt(code), narrow(code, value));
	return true;
}

/* @value has no bits above @width, and @amount is less than it. The result may have. */
ISA_INLINE u64 rotate_right(u64 value, u32 amount, u32 width)
{
	return value >> amount | value << ((width - amount) & 63);
}

ISA_INLINE u64 shift(u32 code, u64 value, u32 type, u32 amount)
{
	if (!(type & 2))
		return type & 1 ? value >> amount : value << amount;
	if (type & 1)
		return rotate_right(value, amount, width_of(code));
	return (s64)isa_sign_extend(value, width_of(code)) >> amount;
}

ISA_INLINE u64 shifted_operand(const struct a64_cpu *cpu, u32 code)
{
	return shift(code, second_operand(cpu, code), a64_bits(code, 23, 22),
		     a64_bits(code, 15, 10));
}

/* With the operands at the top of a word, one rule serves both widths. */
ISA_INLINE u32 flags_of_sum(u32 code, u64 a, u64 b, u64 sum)
{
	u32 up = 64 - width_of(code);
	u64 carries = ((a & b) | ((a | b) & ~sum)) << up, overflows = (~(a ^ b) & (a ^ sum)) << up;

	sum <<= up;
	return (sum >> 63) * A64_N | !sum * A64_Z | (carries >> 63) * A64_C |
	       (overflows >> 63) * A64_V;
}

/* Bit 30 subtracts, by adding the inverse and a carry. Bit 29 sets the flags. */
ISA_INLINE u64 add_with_carry(struct a64_cpu *cpu, u32 code, u64 a, u64 b, bool carry)
{
	u64 addend = b ^ -(u64)a64_bit(code, 30), sum = a + addend + carry;

	if (a64_bit(code, 29))
		cpu->nzcv = flags_of_sum(code, a, addend, sum);
	return sum;
}

ISA_INLINE u64 add(struct a64_cpu *cpu, u32 code, u64 a, u64 b)
{
	return add_with_carry(cpu, code, a, b, a64_bit(code, 30));
}

ISA_INLINE bool add_to_register_or_sp(struct a64_cpu *cpu, u32 code, u64 operand)
{
	u64 sum = add(cpu, code, cpu->regs.x[a64_rn(code)], operand);

	return a64_bit(code, 29) ? set_result(cpu, code, sum) : set_result_or_sp(cpu, code, sum);
}

ISA_INLINE bool add_immediate(struct a64_cpu *cpu, u32 code)
{
	return add_to_register_or_sp(cpu, code, a64_bits(code, 21, 10) << 12 * a64_bit(code, 22));
}

ISA_INLINE bool add_extended(struct a64_cpu *cpu, u32 code)
{
	u64 value = a64_get_x(cpu, a64_rm(code));
	u32 bits = 8 << a64_bits(code, 14, 13);

	value = a64_bit(code, 15) ? isa_sign_extend(value, bits) : value & isa_ones(bits);
	return add_to_register_or_sp(cpu, code, value << a64_bits(code, 12, 10));
}

ISA_INLINE bool add_shifted(struct a64_cpu *cpu, u32 code)
{
	return set_result(cpu, code,
			  add(cpu, code, first_operand(cpu, code), shifted_operand(cpu, code)));
}

ISA_INLINE bool add_carry(struct a64_cpu *cpu, u32 code)
{
	return set_result(cpu, code,
			  add_with_carry(cpu, code, first_operand(cpu, code),
					 second_operand(cpu, code), cpu->nzcv & A64_C));
}

ISA_INLINE bool compare_conditionally(struct a64_cpu *cpu, u32 code)
{
	if (a64_cond_holds(a64_bits(code, 15, 12), cpu->nzcv))
		add(cpu, code, first_operand(cpu, code),
		    a64_bit(code, 11) ? a64_rm(code) : second_operand(cpu, code));
	else
		cpu->nzcv = a64_bits(code, 3, 0);
	return true;
}

/* and, orr, eor, ands */
ISA_INLINE u64 logic(struct a64_cpu *cpu, u32 code, u64 operand)
{
	u64 value = first_operand(cpu, code);
	u32 operation = a64_bits(code, 30, 29);

	if (operation == 1)
		return value | operand;
	if (operation == 2)
		return value ^ operand;
	value &= operand;
	if (operation == 3)
		cpu->nzcv = (value >> (width_of(code) - 1)) * A64_N | !value * A64_Z;
	return value;
}

ISA_INLINE bool logic_shifted(struct a64_cpu *cpu, u32 code)
{
	u64 operand = shifted_operand(cpu, code) ^ -(u64)a64_bit(code, 21);

	return set_result(cpu, code, logic(cpu, code, operand));
}

ISA_INLINE bool move_register(struct a64_cpu *cpu, u32 code)
{
	return set_result(cpu, code, a64_get_x(cpu, a64_rm(code)));
}

/* A logical immediate is a rotated run of ones, repeated. Returns log2 of its period. */
ISA_INLINE u32 pattern_scale(u32 code)
{
	return 31 - __builtin_clz(a64_bits(code, 22, 22) << 6 | a64_bits(~code, 15, 10) | 1);
}

ISA_INLINE bool logic_immediate(struct a64_cpu *cpu, u32 code)
{
	static const u64 repeat[] = {
		0, ~0ULL / 0x3, ~0ULL / 0xf, ~0ULL / 0xff, ~0ULL / 0xffff, ~0ULL / 0xffffffff, 1
	};
	u32 scale = pattern_scale(code), last = (1U << scale) - 1;
	u64 pattern = isa_ones((a64_bits(code, 15, 10) & last) + 1) * repeat[scale];
	u64 value = logic(cpu, code, rotate_right(pattern, a64_bits(code, 21, 16), 64));

	if (a64_bits(code, 30, 29) == 3)
		return set_result(cpu, code, value);
	return set_result_or_sp(cpu, code, value);
}

ISA_INLINE bool address(struct a64_cpu *cpu, u32 code)
{
	u64 offset = a64_signed_bits(code, 23, 5) << 2 | a64_bits(code, 30, 29);
	u32 page_shift = 12 * a64_bit(code, 31);

	a64_set_x(cpu, a64_rt(code), ((cpu->regs.pc >> page_shift) + offset) << page_shift);
	return true;
}

/* movn, movz, movk */
ISA_INLINE bool move_wide(struct a64_cpu *cpu, u32 code)
{
	u32 position = 16 * a64_bits(code, 22, 21);
	u64 value = (u64)a64_bits(code, 20, 5) << position;

	if (a64_bit(code, 29))
		value |= a64_get_x(cpu, a64_rt(code)) & ~(0xffffULL << position);
	return set_result(cpu, code, a64_bit(code, 30) ? value : ~value);
}

/* sbfm, bfm, ubfm: a field either comes down to bit 0, or goes up from it. */
ISA_INLINE bool bitfield(struct a64_cpu *cpu, u32 code)
{
	u32 rotation = a64_bits(code, 21, 16), top = a64_bits(code, 15, 10);
	u32 from = top >= rotation ? rotation : 0, bits = top - from + 1;
	u32 to = top >= rotation ? 0 : width_of(code) - rotation;
	u64 field = first_operand(cpu, code) >> from & isa_ones(bits), kept = 0;

	if (a64_bit(code, 29))
		kept = a64_get_x(cpu, a64_rt(code)) & ~(isa_ones(bits) << to);
	else if (!a64_bit(code, 30))
		field = isa_sign_extend(field, bits);
	return set_result(cpu, code, field << to | kept);
}

ISA_INLINE bool extract(struct a64_cpu *cpu, u32 code)
{
	u32 low = a64_bits(code, 15, 10);
	u64 upper = first_operand(cpu, code) << 1 << (width_of(code) - 1 - low);

	return set_result(cpu, code, upper | second_operand(cpu, code) >> low);
}

/* csel, csinc, csinv, csneg */
ISA_INLINE bool select_conditionally(struct a64_cpu *cpu, u32 code)
{
	u64 other = (second_operand(cpu, code) ^ -(u64)a64_bit(code, 30)) + a64_bit(code, 10);
	u64 chosen = first_operand(cpu, code);

	return set_result(cpu, code,
			  a64_cond_holds(a64_bits(code, 15, 12), cpu->nzcv) ? chosen : other);
}

#endif
