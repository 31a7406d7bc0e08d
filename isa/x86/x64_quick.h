/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * The commonest instructions, inlined in the loops: under emulation a handler's call and return cost
 * more than its work. One that fails has changed nothing, and x64_execute() is to be tried.
 * An op's form is a path through tests of single bits, because a switch would be an indirect branch.
 */
#ifndef TIPTOE_X64_QUICK_H
#define TIPTOE_X64_QUICK_H

#include "isa/common/isa_log.h"
#include "isa/common/isa_lanes.h"
#include "x64_shift.h"

/* Each line is one level. A lower bit means something else on each path. */
enum x64_form {
	X64_COMPUTES = 0x80, /* a register, from r/m */
	X64_LOADS = 0x40,
	X64_HAS_OTHER = 0x20, /* or else it moves; then @reg is the bits that the result lacks */
	X64_IS_USUAL = 0x10,
	X64_ADDS = 0x08, /* or else it is logic */
	X64_KEEPS_CARRY = 0x04,
	X64_NEGATES_OTHER = 0x02,
	X64_NEGATES_RM = 0x01,
	X64_TAKES_DIFFERING = 0x02, /* of logic, which bits of the operands */
	X64_TAKES_SHARED = 0x01,
	X64_SHIFTS = 0x08, /* by @immediate; the low three bits are an enum x64_shift */
	X64_CHOOSES = 0x04, /* by the states in @immediate; or else it multiplies */
	X64_SETS_BYTE = 0x01,
	X64_KEEPS_RESULT = 0x01, /* of a product's flags */

	X64_BRANCHES = 0x40, /* directly, by the states in @immediate */
	X64_HAS_ADDRESS = 0x20,
	X64_WRITES = 0x10, /* or else it is lea */
	X64_ADDS_TO_MEMORY = 0x08,
	X64_USES_STACK = 0x10,
	X64_POPS = 0x08,
	X64_LEAVES = 0x04, /* call or ret */

	X64_JUMPS_INDIRECTLY = 0x08,
	X64_THROUGH_MEMORY = 0x04,

	X64_USES_SP = 0x01, /* no quick form, and tiptoe_x86_sp_use() has something to say */
};

/* In a shift's displacement, with X64_HALF_CARRY and how its rule finds OF. */
#define X64_SHIFT_IS_FLAGLESS 1

ISA_INLINE u32 x64_uses_stack(u32 form)
{
	return form / X64_USES_STACK == 1;
}

ISA_INLINE bool x64_may_set_flags(u32 form)
{
	/* X64_HAS_ADDRESS is the same bit. */
	return form & X64_HAS_OTHER && form & (X64_COMPUTES | X64_ADDS_TO_MEMORY);
}

/* Sets the form, and may change @op to another that does the same. */
void x64_choose_form(struct x64_op *op, const u8 *code, const struct x64_model *model);

enum x64_mode {
	X64_LOGS, /* accesses go through @values; a load that misses it may fail */
	X64_FOLLOWS, /* writes are appended at cpu->cursor */
	X64_REPLAYS, /* all memory is ordinary, and all accesses are listed */
};

enum x64_outcome {
	X64_FAILED,
	X64_WENT_ON,
	X64_WROTE,
	X64_STAYED, /* a branch was not taken */
	X64_BRANCHED,
	X64_LEFT, /* by a call, a return or an indirect jump */
};

/* What a loop keeps in registers. */
struct x64_quick {
	struct x64_cpu *cpu;
	enum x64_mode mode;
	struct isa_values *values;
	struct x64_flags flags;
	u64 pc; /* while an instruction runs, that of the next */
	s64 minus_left; /* of the run's instructions, with this one; only in the module's loops */
};

/* Of a head that has been loaded whole. */
#define X64_FIELD(head, name) ((u32)(u8)((head) >> 8 * __builtin_offsetof(struct x64_op, name)))

ISA_INLINE bool quick_reaches(const struct x64_quick *quick, u64 addr, u32 size)
{
	return quick->mode == X64_REPLAYS || x64_is_in_known_page(quick->cpu, addr, size);
}

/* Any mapping of a page may write its code, so only the offsets tell that a store misses a chain. */
ISA_INLINE bool quick_may_store(const struct x64_quick *quick, u64 addr, u32 size)
{
	const u64 is_near = (addr + size - quick->pc) % X64_PAGE < 2 * X64_CHAIN_BYTES;
	u64 fails;

	if (quick->mode == X64_REPLAYS)
		return true;
	fails = x64_unknown_page(quick->cpu, addr, size) | is_near;
	ISA_HIDE(fails);
	return ISA_LIKELY(!fails);
}

ISA_INLINE bool quick_load_of(const struct x64_quick *quick, u64 addr, u32 size, u64 *value)
{
	if (quick->mode == X64_LOGS) {
		*value = isa_cached_value(quick->values, addr, size);
		return ISA_LIKELY(!x64_compare(quick->cpu, addr, size, *value));
	}
	if (ISA_RARELY(!x64_read(quick->cpu, addr, size, value)))
		return false;
	if (quick->mode == X64_REPLAYS)
		*x64_add_access(quick->cpu, false, addr, size) = *value;
	return true;
}

ISA_INLINE bool quick_read(const struct x64_quick *quick, u64 addr, u32 size, u64 *value)
{
	return x64_read(quick->cpu, addr, size, value);
}

ISA_INLINE bool quick_store_of(const struct x64_quick *quick, u64 addr, u32 size, u64 value)
{
	struct x64_cpu *cpu = quick->cpu;

	value = x64_unsigned(value, x64_spare_bits(size));
	if (ISA_RARELY(!x64_write(cpu, addr, size, value)))
		return false;
	if (quick->mode == X64_LOGS) {
		isa_log_write(quick->values, addr, size, value);
	} else if (quick->mode == X64_REPLAYS) {
		*x64_add_access(cpu, true, addr, size) = value;
	} else {
		u64 *access = cpu->cursor;

		cpu->cursor = access + 3;
		access[0] = addr;
		access[1] = size | 1ULL << 32;
		access[2] = value;
	}
	return true;
}

/* Each size is tested once, and then is a constant. */
#define X64_BY_SIZE(size, access, quick, addr, value) \
	((size)&8 ? access(quick, addr, 8, value) :   \
	 (size)&4 ? access(quick, addr, 4, value) :   \
	 (size)&1 ? access(quick, addr, 1, value) :   \
		    access(quick, addr, 2, value))

/* After a load has failed, for an instruction that nothing else can fail. */
ISA_INLINE bool quick_miss(const struct x64_quick *quick, u64 addr, u32 size, u64 *value)
{
	struct x64_cpu *cpu = quick->cpu;
	isa_any_word *cached;

	if (quick->mode != X64_LOGS || ISA_RARELY((void *)cpu->cursor > cpu->looping.run->full) ||
	    ISA_RARELY(!X64_BY_SIZE(size, quick_read, quick, addr, value)))
		return false;
	cached = isa_cached_word(quick->values, addr);
	*cached ^= x64_unsigned(*cached, x64_spare_bits(size)) ^ *value;
	cpu->cursor[0] = (u32)(cpu->looping.limit + quick->minus_left) | size << 16 |
			 addr % ISA_DATA_CACHE << 32;
	cpu->cursor[1] = *value;
	cpu->cursor += 2;
	return true;
}

ISA_INLINE u64 quick_address(const struct x64_cpu *cpu, const struct x64_op *op, u64 head)
{
	return cpu->regs[X64_FIELD(head, base)] +
	       (cpu->regs[X64_FIELD(head, index)] << (head >> 56 & 63)) + op->displacement;
}

ISA_INLINE u64 quick_other(const struct x64_cpu *cpu, const struct x64_op *op, u64 head)
{
	return cpu->regs[X64_FIELD(head, reg)] + op->immediate;
}

ISA_INLINE u64 quick_mask(u64 head, u32 bit)
{
	return -(head / bit & 1);
}

ISA_INLINE u64 quick_usual(struct x64_flags *flags, u64 head, u64 value, u64 other, u32 spare)
{
	const u64 old = flags->carries, swaps = quick_mask(head, X64_NEGATES_OTHER);
	const u64 change = (value ^ other) & swaps;

	if (!(head & X64_ADDS)) {
		value = (value & other & quick_mask(head, X64_TAKES_SHARED)) |
			((value ^ other) & quick_mask(head, X64_TAKES_DIFFERING));
		*flags = x64_flags_of(value, spare, 0, 0);
		return value;
	}
	value = x64_add(flags, value ^ change, other ^ change, 0,
			swaps | quick_mask(head, X64_NEGATES_RM), spare);
	x64_keep_carry(flags, isa_select(quick_mask(head, X64_KEEPS_CARRY), old, flags->carries));
	return value;
}

ISA_INLINE u64 quick_shift(struct x64_flags *flags, const struct x64_op *op, u64 head, u64 value,
			   u32 spare)
{
	const u64 details = op->displacement;
	const bool by_first_step = details & X64_BY_FIRST_STEP;
	const u32 count = op->immediate;

	value = x64_unsigned(value, spare);
	if (details & X64_SHIFT_IS_FLAGLESS)
		return value >> count | value << (64 - spare - count);
	if (head & X64_ROR)
		return x64_rotated(flags, value, count, spare, true, details);
	if (!(head & X64_SAR))
		value = head & X64_SHR ?
				x64_shifted(flags, value, count, spare, X64_SHR, by_first_step) :
				x64_shifted(flags, value, count, spare, X64_SHL, by_first_step);
	else if (head & X64_SHR)
		return x64_rotated(flags, value, count, spare, false, details);
	else
		value = x64_shifted(flags, value, count, spare, X64_SAR, false);
	flags->carries |= details & X64_HALF_CARRY;
	return value;
}

ISA_INLINE u64 quick_product(struct x64_flags *flags, u64 head, u64 value, u64 other, u32 spare)
{
	s64 product;
	const u64 overflows = __builtin_mul_overflow((s64)(value << spare),
						     (s64)x64_signed(other, spare), &product);
	const u64 keeps = quick_mask(head, X64_KEEPS_RESULT);

	flags->result = isa_select(keeps, flags->result, product >> spare);
	flags->carries = (flags->carries & keeps & ~(X64_CARRY | X64_CARRY_BELOW)) | overflows
											     << 63;
	return product >> spare;
}

ISA_INLINE enum x64_outcome quick_compute(struct x64_quick *quick, const struct x64_op *op,
					  u64 head)
{
	struct x64_cpu *cpu = quick->cpu;
	const u32 size = X64_FIELD(head, size);
	u32 spare = x64_spare_bits(size);
	u64 value;

	if (head & X64_LOADS) {
		const u64 addr = quick_address(cpu, op, head);

		if (!quick_reaches(quick, addr, size) ||
		    (!X64_BY_SIZE(size, quick_load_of, quick, addr, &value) &&
		     !quick_miss(quick, addr, size, &value)))
			return X64_FAILED;
	} else {
		value = cpu->regs[X64_FIELD(head, base)];
	}
	if (!(head & X64_HAS_OTHER)) {
		value = x64_signed(value, spare);
		spare = X64_FIELD(head, reg);
	} else if (head & X64_IS_USUAL) {
		value = quick_usual(&quick->flags, head, value, quick_other(cpu, op, head), spare);
	} else if (head & X64_SHIFTS) {
		value = quick_shift(&quick->flags, op, head, value, spare);
	} else if (!(head & X64_CHOOSES)) {
		value = quick_product(&quick->flags, head, value, quick_other(cpu, op, head),
				      spare);
	} else if (head & X64_SETS_BYTE) {
		value = (value & ~0xffULL) | x64_is_among(quick->flags, op->immediate);
		spare = 0;
	} else {
		value = isa_select(-x64_is_among(quick->flags, op->immediate), value,
				   cpu->regs[X64_FIELD(head, reg)]);
	}
	cpu->regs[X64_FIELD(head, result)] = x64_unsigned(value, spare);
	return X64_WENT_ON;
}

ISA_INLINE enum x64_outcome quick_with_address(struct x64_quick *quick, const struct x64_op *op,
					       u64 head)
{
	struct x64_cpu *cpu = quick->cpu;
	const u32 size = X64_FIELD(head, size), spare = x64_spare_bits(size);
	const u64 addr = quick_address(cpu, op, head);
	struct x64_flags flags = quick->flags;
	u64 value, old;

	if (!(head & X64_WRITES)) {
		cpu->regs[X64_FIELD(head, result)] = x64_unsigned(addr, spare);
		return X64_WENT_ON;
	}
	if (!quick_may_store(quick, addr, size))
		return X64_FAILED;
	value = quick_other(cpu, op, head);
	if (ISA_UNLIKELY(head & X64_ADDS_TO_MEMORY)) {
		if (!(size & 8 ? quick_load_of(quick, addr, 8, &old) :
				 quick_load_of(quick, addr, 4, &old)))
			return X64_FAILED;
		value = x64_add(&flags, old, value, 0, quick_mask(head, X64_NEGATES_RM), spare);
	}
	if (!X64_BY_SIZE(size, quick_store_of, quick, addr, value))
		return X64_FAILED;
	quick->flags = flags;
	return X64_WROTE;
}

ISA_INLINE enum x64_outcome quick_with_stack(struct x64_quick *quick, const struct x64_op *op,
					     u64 head)
{
	struct x64_cpu *cpu = quick->cpu;
	const u64 sp = cpu->regs[X64_SP];
	u64 value;

	if (head & X64_POPS) {
		if (!quick_reaches(quick, sp, 8) || !quick_load_of(quick, sp, 8, &value) ||
		    (head & X64_LEAVES && !x64_can_branch_to(value)))
			return X64_FAILED;
		cpu->regs[X64_SP] = sp + 8;
		if (head & X64_LEAVES) {
			quick->pc = value;
			return X64_LEFT;
		}
		cpu->regs[X64_FIELD(head, result)] = value;
		return X64_WENT_ON;
	}
	value = cpu->regs[X64_FIELD(head, base)] + (quick->pc & quick_mask(head, X64_LEAVES));
	if (!quick_may_store(quick, sp - 8, 8) || !quick_store_of(quick, sp - 8, 8, value))
		return X64_FAILED;
	cpu->regs[X64_SP] = sp - 8;
	if (!(head & X64_LEAVES))
		return X64_WROTE;
	x64_note_branch_slot(cpu, 0);
	quick->pc = op->displacement;
	return X64_LEFT;
}

ISA_INLINE enum x64_outcome quick_jump(struct x64_quick *quick, const struct x64_op *op, u64 head)
{
	u64 target = quick->cpu->regs[X64_FIELD(head, base)], slot = 0;

	if (head & X64_THROUGH_MEMORY) {
		slot = quick_address(quick->cpu, op, head);
		if (!quick_reaches(quick, slot, 8) || !quick_load_of(quick, slot, 8, &target))
			return X64_FAILED;
	}
	if (!x64_can_branch_to(target))
		return X64_FAILED;
	x64_note_branch_slot(quick->cpu, slot);
	quick->pc = target;
	return X64_LEFT;
}

/* Runs @op, and moves pc even if it fails. It writes no other register but the op's result and sp. */
ISA_INLINE enum x64_outcome x64_run_quickly(struct x64_quick *quick, const struct x64_op *op,
					    u64 head)
{
	quick->pc += X64_FIELD(head, length);
	if (head & X64_COMPUTES)
		return quick_compute(quick, op, head);
	if (head & X64_BRANCHES) {
		if (!x64_is_among(quick->flags, op->immediate))
			return X64_STAYED;
		quick->pc = op->displacement;
		return X64_BRANCHED;
	}
	if (head & X64_HAS_ADDRESS)
		return quick_with_address(quick, op, head);
	if (head & X64_USES_STACK)
		return quick_with_stack(quick, op, head);
	return head & X64_JUMPS_INDIRECTLY ? quick_jump(quick, op, head) : X64_FAILED;
}

#endif
