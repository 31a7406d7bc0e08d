// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Moves and arithmetic. */
#include "x64_core.h"

#define CMC 0xf5
#define CLD 0xfc
#define BY_RESULT (X64_SF | X64_ZF | X64_AF | X64_PF)

bool x64_set_flag(struct x64_cpu *cpu, const struct x64_op *op)
{
	const u64 rflags = x64_rflags(cpu), flag = op->detail >= CLD ? X64_DF : X64_CF;

	x64_set_rflags(cpu, op->detail == CMC ? rflags ^ flag :
						(rflags & ~flag) | (op->detail & 1) * flag);
	return true;
}

/* For an instruction that does not read r/m. */
static bool put(struct x64_cpu *cpu, const struct x64_op *op, u64 value)
{
	if (op->flags & X64_TO_MEMORY)
		return x64_store(cpu, x64_address(cpu, op), op->size, &value);
	x64_set(cpu, op->result, op->width, value);
	return true;
}

bool x64_store_mxcsr(struct x64_cpu *cpu, const struct x64_op *op)
{
	return put(cpu, op, cpu->mxcsr);
}

bool x64_move(struct x64_cpu *cpu, const struct x64_op *op)
{
	u64 value;

	return x64_get_rm(cpu, op, &value) &&
	       put(cpu, op, op->detail ? x64_signed(value, x64_spare_bits(op->size)) : value);
}

bool x64_store_register(struct x64_cpu *cpu, const struct x64_op *op)
{
	return put(cpu, op, x64_get_other(cpu, op));
}

bool x64_take_address(struct x64_cpu *cpu, const struct x64_op *op)
{
	return put(cpu, op, x64_offset(cpu, op));
}

bool x64_spread_sign(struct x64_cpu *cpu, const struct x64_op *op)
{
	x64_set(cpu, X64_DX, op->size, -(cpu->regs[X64_AX] >> (8 * op->size - 1) & 1));
	return true;
}

bool x64_swap_bytes(struct x64_cpu *cpu, const struct x64_op *op)
{
	u64 value = x64_get_other(cpu, op);

	return (op->flags & X64_TO_MEMORY || x64_get_rm(cpu, op, &value)) &&
	       put(cpu, op, __builtin_bswap64(value) >> x64_spare_bits(op->size));
}

static bool logic(struct x64_cpu *cpu, const struct x64_op *op, u64 result)
{
	const struct x64_flags flags = x64_flags_of(result, x64_spare_bits(op->size), 0, 0);
	const u32 rule = x64_rule(cpu, X64_OF_LOGIC);

	return rule && x64_put_with_flags(cpu, op, result,
					  rule & X64_SECOND_BITS(X64_AF) ?
						  x64_by_rule(cpu, rule, X64_AF, flags) :
						  flags);
}

/* adcx and adox take their carry from @flag, and change no other. */
static bool add_through(struct x64_cpu *cpu, const struct x64_op *op, u64 a, u64 b, u32 flag)
{
	const u32 status = x64_status_of(cpu->flags);
	struct x64_flags flags;
	const u64 sum = x64_add(&flags, a, b, !!(status & flag), 0, x64_spare_bits(op->size));

	return x64_put_with_flags(cpu, op, sum,
				  x64_flags_from((status & ~flag) | (flags.carries >> 63) * flag));
}

bool x64_arithmetic(struct x64_cpu *cpu, const struct x64_op *op)
{
	const u32 spare = x64_spare_bits(op->size), operation = op->detail;
	u64 a, b = x64_get_other(cpu, op), carry = 0, result;
	struct x64_flags flags;

	if (!x64_get_rm(cpu, op, &a))
		return false;
	if (op->flags & X64_SWAPPED || operation == X64_NEG) {
		result = a;
		a = b;
		b = result;
	}
	if (operation == X64_AND || operation == X64_OR || operation == X64_XOR)
		return logic(cpu, op,
			     operation == X64_AND ? a & b :
			     operation == X64_OR  ? a | b :
						    a ^ b);
	if (operation == X64_NOT)
		return x64_put_result(cpu, op, ~a);
	if (operation >= X64_ADCX)
		return add_through(cpu, op, a, b, operation == X64_ADCX ? X64_CF : X64_OF);
	if (operation == X64_ADC || operation == X64_SBB)
		carry = cpu->flags.carries >> 63;
	else if (operation == X64_INC || operation == X64_DEC)
		b = 1;
	result = x64_add(
		&flags, a, b, carry,
		operation == X64_ADD || operation == X64_ADC || operation == X64_INC ? 0 : ~0ULL,
		spare);
	if (operation == X64_INC || operation == X64_DEC)
		x64_keep_carry(&flags, cpu->flags.carries);
	return x64_put_with_flags(cpu, op, result, flags);
}

bool x64_exchange(struct x64_cpu *cpu, const struct x64_op *op)
{
	struct x64_flags flags = cpu->flags;
	u64 old, new = x64_get_other(cpu, op);

	if (!x64_get_rm(cpu, op, &old))
		return false;
	if (op->detail)
		new = x64_add(&flags, old, new, 0, 0, x64_spare_bits(op->size));
	if (!x64_put_with_flags(cpu, op, new, flags))
		return false;
	x64_set(cpu, op->reg, op->size, old);
	return true;
}

/* One that fails writes back what it found. A trace does not show that. */
bool x64_compare_exchange(struct x64_cpu *cpu, const struct x64_op *op)
{
	struct x64_flags flags;
	u32 load_words;
	u64 old;

	if (!x64_get_rm(cpu, op, &old))
		return false;
	load_words = cpu->access_words;
	x64_add(&flags, cpu->regs[X64_AX], old, 0, ~0ULL, x64_spare_bits(op->size));
	if (!x64_store_locked(cpu, flags.result ? old : x64_get_other(cpu, op)))
		return false;
	if (flags.result) {
		cpu->access_words = load_words;
		x64_set(cpu, X64_AX, op->size, old);
	}
	cpu->flags = flags;
	return true;
}

bool x64_move_if(struct x64_cpu *cpu, const struct x64_op *op)
{
	u64 value;

	return x64_get_rm(cpu, op, &value) &&
	       put(cpu, op, x64_holds(cpu->flags, op->detail) ? value : cpu->regs[op->reg]);
}

bool x64_set_if(struct x64_cpu *cpu, const struct x64_op *op)
{
	return put(cpu, op, x64_holds(cpu->flags, op->detail));
}

struct product {
	u64 low, high;
	struct x64_flags flags;
};

/* Of operands that are zero-extended. */
static struct product multiply(u64 a, u64 b, u32 size, bool is_signed)
{
	const u32 spare = x64_spare_bits(size);
	const unsigned __int128 whole = (unsigned __int128)(a << spare) * b;
	struct product product = { .low = a * b, .high = whole >> 64 };
	bool overflows = product.high;

	if (is_signed) {
		product.high -= (a << spare >> 63) * b + (b << spare >> 63) * a;
		overflows = (product.high + (product.low << spare >> 63)) << spare;
	}
	product.flags = x64_flags_of(product.low, spare, overflows, overflows);
	return product;
}

bool x64_multiply(struct x64_cpu *cpu, const struct x64_op *op)
{
	const u32 rule = x64_rule(cpu, X64_OF_PRODUCT);
	struct product product;
	u64 value;

	if (!rule || !x64_get_rm(cpu, op, &value))
		return false;
	product = multiply(value, x64_get_other(cpu, op), op->size, true);
	return x64_put_with_flags(cpu, op, product.low,
				  x64_by_rule(cpu, rule, BY_RESULT, product.flags));
}

static u32 high_register(const struct x64_op *op)
{
	return op->size == 1 ? X64_SECOND_BYTE | X64_AX : X64_DX;
}

static u64 get_sized(const struct x64_cpu *cpu, const struct x64_op *op, u32 reg)
{
	return x64_unsigned(x64_get(cpu, reg), x64_spare_bits(op->size));
}

bool x64_multiply_wide(struct x64_cpu *cpu, const struct x64_op *op)
{
	const u32 rule = x64_rule(cpu, X64_OF_WIDE_PRODUCT);
	struct product product;
	u64 value;

	if (!rule || !x64_get_rm(cpu, op, &value))
		return false;
	product = multiply(value, get_sized(cpu, op, X64_AX), op->size, op->detail);
	x64_set(cpu, X64_AX, op->size, product.low);
	x64_set(cpu, high_register(op), op->size, product.high);
	cpu->flags = x64_by_rule(cpu, rule, BY_RESULT, product.flags);
	return true;
}

bool x64_multiply_flagless(struct x64_cpu *cpu, const struct x64_op *op)
{
	struct product product;
	u64 value;

	if (!x64_get_rm(cpu, op, &value))
		return false;
	product = multiply(value, get_sized(cpu, op, X64_DX), op->size, false);
	x64_set(cpu, op->reg, op->size, product.low);
	return put(cpu, op, product.high);
}

/* Leaves the quotient in @low and the remainder in @high, which is less than @divisor. */
static void divide(u64 *high, u64 *low, u64 divisor, u32 size)
{
	if (size < 8 || !*high) {
		const u64 dividend = size < 8 ? *high << 8 * size | *low : *low;

		*low = dividend / divisor;
		*high = dividend % divisor;
		return;
	}
	/* The kernel has no division of 128 bits. */
	for (u32 i = 0; i < 64; i++) {
		const u64 rest = *high << 1 | *low >> 63, fits = *high >> 63 | (rest >= divisor);

		*high = rest - (divisor & -fits);
		*low = *low << 1 | fits;
	}
}

bool x64_divide(struct x64_cpu *cpu, const struct x64_op *op)
{
	const u32 rule = x64_rule(cpu, X64_OF_QUOTIENT);
	const u64 mask = isa_ones(8 * op->size), sign = op->detail ? mask / 2 + 1 : 0;
	u64 low = get_sized(cpu, op, X64_AX), high = get_sized(cpu, op, high_register(op)), divisor;
	const bool is_negative = high & sign;
	bool differs;

	if (!rule || !x64_get_rm(cpu, op, &divisor))
		return false;
	differs = is_negative != !!(divisor & sign);
	divisor = divisor & sign ? -divisor & mask : divisor;
	if (is_negative) {
		high = (~high + !low) & mask;
		low = -low & mask;
	}
	if (high >= divisor)
		return false;
	divide(&high, &low, divisor, op->size);
	if (sign && low >= sign + differs)
		return false;
	x64_set(cpu, X64_AX, op->size, differs ? -low : low);
	x64_set(cpu, high_register(op), op->size, is_negative ? -high : high);
	cpu->flags = x64_by_rule(cpu, rule, X64_STATUS, cpu->flags);
	return true;
}
