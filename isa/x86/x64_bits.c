// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Shifts, and instructions that test, count and gather bits. */
#include "isa/common/isa_crypto.h"
#include "x64_shift.h"

/* The probe does not try memory, and some processors treat it differently. */
static bool is_probed(const struct x64_op *op, u32 count)
{
	return count < 8U * op->size && (count <= 1 || !(op->flags & X64_TO_MEMORY));
}

bool x64_shift(struct x64_cpu *cpu, const struct x64_op *op)
{
	const u32 count = x64_get_other(cpu, op) & x64_count_mask(op->size);
	const u32 rule = x64_rule(cpu, x64_shift_class(op)), spare = x64_spare_bits(op->size);
	const u32 undefined = (count > 1 ? X64_OF : 0) | (op->detail < X64_ROL ? X64_AF : 0);
	struct x64_flags flags = cpu->flags;
	u64 value;

	if (!rule || !is_probed(op, count) || !x64_get_rm(cpu, op, &value))
		return false;
	if (!count)
		return x64_put_result(cpu, op, value);
	if (op->detail < X64_ROL)
		value = x64_shifted(&flags, value, count, spare, op->detail,
				    rule & X64_BY_FIRST_STEP);
	else
		value = x64_rotated(&flags, value, count, spare, op->detail == X64_ROR, rule);
	return x64_put_with_flags(cpu, op, value, x64_by_rule(cpu, rule, undefined, flags));
}

bool x64_shift_flagless(struct x64_cpu *cpu, const struct x64_op *op)
{
	const u32 count = x64_get_other(cpu, op) & x64_count_mask(op->size);
	const u32 spare = x64_spare_bits(op->size);
	struct x64_flags unused = {};
	u64 value;

	if (!x64_get_rm(cpu, op, &value))
		return false;
	if (count && op->detail == X64_ROR)
		value = x64_rotated(&unused, value, count, spare, true, 0);
	else if (count)
		value = x64_shifted(&unused, value, count, spare, op->detail, false);
	return x64_put_result(cpu, op, value);
}

static u64 shift_in(u64 value, u64 filling, u32 count, u32 bits, bool is_right)
{
	if (!count)
		return value;
	return is_right ? value >> count | filling << (bits - count) :
			  value << count | filling >> (bits - count);
}

bool x64_shift_double(struct x64_cpu *cpu, const struct x64_op *op)
{
	const u32 rule = x64_rule(cpu, X64_OF_DOUBLE_SHIFT), spare = x64_spare_bits(op->size);
	const u32 count = (op->detail & X64_BY_CL ? cpu->regs[X64_CX] : (u64)op->immediate) &
			  x64_count_mask(op->size);
	const u32 bits = 64 - spare, step = rule & X64_BY_FIRST_STEP ? 1 : count;
	const u64 filling = x64_unsigned(cpu->regs[op->reg], spare);
	const bool is_right = op->detail & X64_SHR;
	u64 value, result, change;

	if (!rule || !is_probed(op, count) || !x64_get_rm(cpu, op, &value))
		return false;
	if (!count)
		return x64_put_result(cpu, op, value);
	result = shift_in(value, filling, count, bits, is_right);
	change = shift_in(value, rule & X64_BY_ALL_STEPS && !spare ? 0 : filling, step - 1, bits,
			  is_right) ^
		 shift_in(value, filling, step, bits, is_right);
	return x64_put_with_flags(
		cpu, op, result,
		x64_by_rule(cpu, rule, (count > 1 ? X64_OF : 0) | X64_AF,
			    x64_flags_of(result, spare,
					 value >> (is_right ? count - 1 : bits - count) & 1,
					 change << spare >> 63)));
}

bool x64_bit(struct x64_cpu *cpu, const struct x64_op *op)
{
	const u32 rule = x64_rule(cpu, X64_OF_BIT_TEST), bits = 8 * op->size;
	const u64 number = x64_signed(x64_get_other(cpu, op), 64 - bits);
	const u64 bit = 1ULL << (number & (bits - 1));
	struct x64_op moved = *op;
	u64 value, result;

	/* A register counts bits from the operand on, in either direction. */
	if (op->reg != X64_ZERO)
		moved.displacement += (s64)(number & -(u64)bits) >> 3;
	if (!rule || !x64_get_rm(cpu, &moved, &value))
		return false;
	result = op->detail == X64_SET_BIT   ? value | bit :
		 op->detail == X64_RESET_BIT ? value & ~bit :
					       value ^ bit;
	return x64_put_with_flags(
		cpu, op, result,
		x64_apply_rule(rule, X64_STATUS & ~(X64_CF | X64_ZF),
			       (x64_status_of(cpu->flags) & ~X64_CF) | (value & bit ? X64_CF : 0),
			       cpu->flags));
}

/* Of zero, the destination stays whole. */
static bool scan(struct x64_cpu *cpu, const struct x64_op *op, u64 value)
{
	const u32 rule = x64_rule(cpu, value ? X64_OF_SCAN : X64_OF_SCAN_OF_ZERO);
	const u64 found = !value		? 0 :
			  op->detail == X64_BSF ? __builtin_ctzll(value) :
						  63 - __builtin_clzll(value);
	const u32 status = x64_status_of(x64_flags_of(rule & X64_BY_FIRST_STEP ? value : found,
						      x64_spare_bits(op->size), 0, 0));

	if (!rule)
		return false;
	if (value)
		x64_set(cpu, op->result, op->width, found);
	cpu->flags = x64_apply_rule(rule, X64_STATUS & ~X64_ZF,
				    (status & ~X64_ZF) | !value * X64_ZF, cpu->flags);
	return true;
}

static bool put_by_rule(struct x64_cpu *cpu, const struct x64_op *op, enum x64_class class,
			u64 result, bool carry)
{
	const u32 rule = x64_rule(cpu, class);
	const u32 undefined = X64_AF | X64_PF |
			      (class == X64_OF_ZERO_COUNT || class == X64_OF_FIELD ? X64_SF : 0) |
			      (class == X64_OF_ZERO_COUNT ? X64_OF : 0);

	return rule && x64_put_with_flags(cpu, op, result,
					  x64_by_rule(cpu, rule, undefined,
						      x64_flags_of(result, x64_spare_bits(op->size),
								   carry, 0)));
}

static u64 low_bits(u64 value, u32 count)
{
	return count < 64 ? value & ((1ULL << count) - 1) : value;
}

static u64 scatter_or_gather(u64 value, u64 mask, bool gathers)
{
	u64 result = 0;

	for (u64 packed = 1; mask; mask &= mask - 1, packed <<= 1) {
		const u64 spread = mask & -mask;

		if (value & (gathers ? spread : packed))
			result |= gathers ? packed : spread;
	}
	return result;
}

bool x64_bits(struct x64_cpu *cpu, const struct x64_op *op)
{
	const u32 bits = 8 * op->size;
	const u64 other = x64_get_other(cpu, op);
	u64 value;

	if (!x64_get_rm(cpu, op, &value))
		return false;
	switch (op->detail) {
	case X64_TZCNT:
		return put_by_rule(cpu, op, X64_OF_ZERO_COUNT,
				   value ? (u32)__builtin_ctzll(value) : bits, !value);
	case X64_LZCNT:
		return put_by_rule(cpu, op, X64_OF_ZERO_COUNT,
				   bits - (value ? 64 - __builtin_clzll(value) : 0), !value);
	case X64_POPCNT:
		return x64_put_with_flags(cpu, op,
					  isa_bits_in_bytes(value) * isa_lane_ones(0) >> 56,
					  x64_flags_from(value ? 0 : X64_ZF));
	case X64_ANDN:
		return put_by_rule(cpu, op, X64_OF_AND_NOT, value & ~other, false);
	case X64_BLSR:
		return put_by_rule(cpu, op, X64_OF_MASKING, value & (value - 1), !value);
	case X64_BLSMSK:
		return put_by_rule(cpu, op, X64_OF_MASKING, value ^ (value - 1), !value);
	case X64_BLSI:
		return put_by_rule(cpu, op, X64_OF_MASKING, value & -value, value);
	case X64_BZHI:
		return put_by_rule(cpu, op, X64_OF_MASKING, low_bits(value, (u8)other),
				   (u8)other >= bits);
	case X64_BEXTR:
		return put_by_rule(
			cpu, op, X64_OF_FIELD,
			(u8)other < bits ? low_bits(value >> (u8)other, (u8)(other >> 8)) : 0,
			false);
	case X64_PDEP:
	case X64_PEXT:
		return x64_put_result(cpu, op,
				      scatter_or_gather(other, value, op->detail == X64_PEXT));
	case X64_CRC32:
		x64_set(cpu, op->result, 4, isa_crc32(cpu->regs[op->reg], value, bits, true));
		return true;
	default:
		return scan(cpu, op, value);
	}
}
