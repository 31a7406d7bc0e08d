// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Exclusives and LSE atomics. */
#include "a64_decode.h"

enum operation {
	OP_ADD,
	OP_CLEAR,
	OP_EOR,
	OP_SET,
	OP_SMAX,
	OP_SMIN,
	OP_UMAX,
	OP_UMIN,
	OP_SWAP
};

/* One or two general registers that make up a value in memory. */
struct operand {
	u32 reg[2];
	u32 count;
	u32 width; /* bytes in each */
};

static u64 width_mask(u32 width)
{
	return ~0ULL >> (64 - 8 * width);
}

static u32 size_of(const struct operand *operand)
{
	return operand->count * operand->width;
}

static bool uses(const struct operand *operand, u32 reg)
{
	return operand->reg[0] == reg || (operand->count == 2 && operand->reg[1] == reg);
}

static void pack(const struct operand *operand, u64 first, u64 second, u64 value[2])
{
	value[0] = first & width_mask(operand->width);
	value[1] = 0;
	if (operand->count == 2 && operand->width == 8)
		value[1] = second;
	else if (operand->count == 2)
		value[0] |= second << 32;
}

static void fetch(const struct operand *operand, const struct a64_regs *regs, u64 value[2])
{
	pack(operand, a64_x(regs, operand->reg[0]), a64_x(regs, operand->reg[1]), value);
}

static struct operand single_operand(u32 code, u32 reg)
{
	return (struct operand){ { reg, reg }, 1, 1U << a64_bits(code, 31, 30) };
}

static struct operand exclusive_operand(u32 code)
{
	struct operand operand = single_operand(code, a64_rt(code));

	if (a64_bit(code, 21)) {
		operand.reg[1] = a64_rt2(code);
		operand.count = 2;
	}
	return operand;
}

static void describe(u32 code, const struct operand *operand, const struct a64_regs *before,
		     const struct a64_regs *holder, struct a64_atomic *atomic)
{
	atomic->addr = before->x[a64_rn(code)];
	atomic->size = size_of(operand);
	atomic->status_reg = A64_ZR;
	fetch(operand, holder, atomic->value);
	pack(operand, ~0ULL, ~0ULL, atomic->known);
}

void a64_load_exclusive(u32 code, const struct a64_regs *before, const struct a64_regs *after,
			struct a64_atomic *load)
{
	const struct operand data = exclusive_operand(code);
	u64 kept = data.count == 2 && data.reg[0] == data.reg[1] ? 0 : ~0ULL;

	describe(code, &data, before, after, load);
	pack(&data, data.reg[0] == A64_ZR ? 0 : kept, data.reg[1] == A64_ZR ? 0 : kept,
	     load->known);
	load->value[0] &= load->known[0];
	load->value[1] &= load->known[1];
}

static bool status_is_base(u32 code)
{
	return a64_rm(code) == a64_rn(code) && a64_rn(code) != A64_ZR;
}

bool a64_atomic_operands(u32 code, const struct a64_regs *regs, struct a64_atomic *atomic)
{
	bool exclusive = a64_is_exclusive(code);
	const struct operand data =
		exclusive ? exclusive_operand(code) : single_operand(code, a64_rm(code));

	describe(code, &data, regs, regs, atomic);
	if (exclusive) {
		atomic->status_reg = a64_rm(code);
		if (uses(&data, atomic->status_reg) || status_is_base(code))
			return false;
	}
	if (a64_rn(code) == A64_ZR)
		return !(atomic->addr & 15);
	/* Some CPUs allow any exclusive within 16 bytes, and its load has shown whether this one does. */
	if (exclusive)
		return (atomic->addr & 15) + atomic->size <= 16;
	return !(atomic->addr & (atomic->size - 1));
}

bool a64_exclusive(const struct a64_step *step)
{
	const struct operand data = exclusive_operand(step->code);
	bool write = !a64_bit(step->code, 22), known;
	u32 status_reg = a64_rm(step->code);
	u64 value[2];

	if (write) {
		if (status_reg == A64_ZR || status_is_base(step->code))
			return false;
		if (step->after->regs->x[status_reg])
			return true;
		known = !uses(&data, status_reg);
	} else {
		known = !uses(&data, A64_ZR) && (data.count == 1 || data.reg[0] != data.reg[1]);
	}
	fetch(&data, a64_holder(step, write)->regs, value);
	a64_report(step, write, a64_base(step), size_of(&data), known ? value : NULL);
	return true;
}

static struct operand compare_operand(u32 code, u32 reg)
{
	if (a64_bit(code, 23))
		return single_operand(code, reg);
	return (struct operand){ { reg, reg | 1 }, 2, 4U << a64_bit(code, 30) };
}

bool a64_compare_and_swap(const struct a64_step *step)
{
	u32 code = step->code;
	const struct operand compared = compare_operand(code, a64_rm(code));
	const struct operand stored = compare_operand(code, a64_rt(code));
	u32 size = size_of(&stored);
	u64 expected[2], value[2];

	if (a64_rt2(code) != A64_ZR || (stored.count == 2 && ((a64_rm(code) | a64_rt(code)) & 1)))
		return false;
	if (uses(&compared, A64_ZR)) {
		/* Without the old value, nothing tells whether it stored. */
		a64_report(step, false, a64_base(step), size, NULL);
		return false;
	}
	fetch(&compared, step->before->regs, expected);
	fetch(&compared, step->after->regs, value);
	a64_report(step, false, a64_base(step), size, value);
	if (value[0] == expected[0] && value[1] == expected[1]) {
		fetch(&stored, step->before->regs, value);
		a64_report(step, true, a64_base(step), size, value);
	}
	return true;
}

static u64 combine(enum operation operation, u64 old, u64 operand, u32 width)
{
	bool less = old < operand;
	bool signed_less =
		(s64)isa_sign_extend(old, 8 * width) < (s64)isa_sign_extend(operand, 8 * width);

	switch (operation) {
	case OP_ADD:
		return old + operand;
	case OP_CLEAR:
		return old & ~operand;
	case OP_EOR:
		return old ^ operand;
	case OP_SET:
		return old | operand;
	case OP_SMAX:
		return signed_less ? operand : old;
	case OP_SMIN:
		return signed_less ? old : operand;
	case OP_UMAX:
		return less ? operand : old;
	case OP_UMIN:
		return less ? old : operand;
	default:
		return operand;
	}
}

u64 a64_atomic_result(u32 code, u64 old, u64 operand)
{
	u32 width = 1U << a64_bits(code, 31, 30);
	u64 mask = width_mask(width);

	return combine(a64_bits(code, 15, 12), old & mask, operand & mask, width) & mask;
}

bool a64_read_modify_write(const struct a64_step *step)
{
	u32 code = step->code, size = 1U << a64_bits(code, 31, 30);
	u64 old = a64_x(step->after->regs, a64_rt(code));
	u64 result = a64_atomic_result(code, old, a64_x(step->before->regs, a64_rm(code)));
	bool kept = a64_rt(code) != A64_ZR;

	a64_report(step, false, a64_base(step), size, kept ? &old : NULL);
	a64_report(step, true, a64_base(step), size,
		   kept || a64_bits(code, 15, 12) == OP_SWAP ? &result : NULL);
	return true;
}

/* ldclrp, ldsetp and swpp, whose two registers hold the operand and then the old value. */
bool a64_read_modify_write_pair(const struct a64_step *step)
{
	const struct operand data = { { a64_rt(step->code), a64_rm(step->code) }, 2, 8 };
	enum operation operation = a64_bits(step->code, 15, 12);
	bool known = data.reg[0] != data.reg[1];
	u64 old[2], value[2];

	if ((operation != OP_CLEAR && operation != OP_SET && operation != OP_SWAP) ||
	    uses(&data, A64_ZR))
		return false;
	fetch(&data, step->after->regs, old);
	fetch(&data, step->before->regs, value);
	for (u32 i = 0; i < 2; i++)
		value[i] = combine(operation, old[i], value[i], 8);
	a64_report(step, false, a64_base(step), 16, known ? old : NULL);
	a64_report(step, true, a64_base(step), 16, known ? value : NULL);
	return true;
}
