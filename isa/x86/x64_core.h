/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Shared by the interpreter's handlers: registers, memory and the rules for undefined flags. */
#ifndef TIPTOE_X64_CORE_H
#define TIPTOE_X64_CORE_H

#include "x64_cpu.h"

/* The memory interface is inline, so it costs nothing. A build may bring its own. */
#ifdef X64_MEMORY_HEADER
#include X64_MEMORY_HEADER
#else
/* As in the kernel: handlers share one signature. */
#pragma GCC diagnostic ignored "-Wunused-parameter"

ISA_INLINE u8 *x64_byte_at(const struct x64_cpu *cpu, u64 addr)
{
	return (u8 *)((uintptr_t)cpu->memory + (addr & ~cpu->ignored_bits));
}

/* On a host, whatever is_ordinary() accepts is plain memory. It may wrap around after a page. */
ISA_INLINE bool x64_read(const struct x64_cpu *cpu, u64 addr, u32 size, u64 *value)
{
	*value = 0;
	if (ISA_LIKELY(addr % X64_PAGE + size <= X64_PAGE))
		isa_copy_element(value, x64_byte_at(cpu, addr), size);
	else
		for (u32 i = 0; i < size; i++)
			*value |= (u64)*x64_byte_at(cpu, addr + i) << 8 * i;
	return true;
}

ISA_INLINE bool x64_write(const struct x64_cpu *cpu, u64 addr, u32 size, u64 value)
{
	if (ISA_LIKELY(addr % X64_PAGE + size <= X64_PAGE))
		isa_copy_element(x64_byte_at(cpu, addr), &value, size);
	else
		for (u32 i = 0; i < size; i++)
			*x64_byte_at(cpu, addr + i) = value >> 8 * i;
	return true;
}

ISA_INLINE u64 x64_compare(const struct x64_cpu *cpu, u64 addr, u32 size, u64 expected)
{
	u64 value;

	x64_read(cpu, addr, size, &value);
	return value ^ expected;
}

ISA_INLINE bool x64_read_pair(struct x64_cpu *cpu, u64 addr, u64 *value)
{
	return x64_read(cpu, addr, 8, value) && x64_read(cpu, addr + 8, 8, value + 1);
}

ISA_INLINE bool x64_write_pair(struct x64_cpu *cpu, u64 addr, const u64 *value)
{
	return x64_write(cpu, addr, 8, value[0]) && x64_write(cpu, addr + 8, 8, value[1]);
}

/* No other thread shares that memory. */
ISA_INLINE int x64_compare_and_swap(const struct x64_cpu *cpu, u64 addr, u32 size, u64 old, u64 new)
{
	return x64_write(cpu, addr, size, new);
}

#define x64_fence() ((void)0)
#endif

x64_handler x64_set_flag, x64_store_mxcsr, x64_move, x64_store_register, x64_take_address,
	x64_spread_sign, x64_swap_bytes, x64_arithmetic, x64_exchange, x64_compare_exchange,
	x64_move_if, x64_set_if, x64_multiply, x64_multiply_wide, x64_divide, x64_multiply_flagless;
x64_handler x64_shift, x64_shift_flagless, x64_shift_double, x64_bit, x64_bits;
x64_handler x64_push, x64_pop, x64_leave, x64_jump_if, x64_jump, x64_call, x64_return;
x64_handler x64_string, x64_zero_uppers, x64_vector;

/* Never 0, which marks an empty slot. */
ISA_INLINE u64 x64_page_key(u64 addr)
{
	return addr | (X64_PAGE - 1);
}

/* Neighbours have different slots, so this also refuses an access to two pages. */
ISA_INLINE u64 x64_unknown_page(const struct x64_cpu *cpu, u64 addr, u32 size)
{
	return cpu->known_pages[addr / X64_PAGE % X64_KNOWN_PAGES] ^ x64_page_key(addr + size - 1);
}

ISA_INLINE bool x64_is_in_known_page(const struct x64_cpu *cpu, u64 addr, u32 size)
{
	return ISA_LIKELY(!x64_unknown_page(cpu, addr, size));
}

/* Adds an access to the running instruction's, and returns the words for its value. */
ISA_INLINE u64 *x64_add_access(struct x64_cpu *cpu, bool write, u64 addr, u32 size)
{
	u64 *access = cpu->accesses + cpu->access_words;

	access[0] = addr;
	access[1] = size | (u64)write << 32;
	cpu->access_words += 2 + (size + 7) / 8;
	return access + 2;
}

/*
 * Each makes and records one access, with the target's rights, or fails. Its size is a power of two
 * up to 32, or else whole words within a page. A store that fails has stored nothing, unless
 * another CPU has taken the page away halfway; the hardware then stores the same bytes again.
 */
const u64 *x64_load(struct x64_cpu *cpu, u64 addr, u32 size);
bool x64_store(struct x64_cpu *cpu, u64 addr, u32 size, const u64 *value);
/* Where the instruction has just loaded from, and only if that has not changed. */
bool x64_store_locked(struct x64_cpu *cpu, u64 value);

ISA_INLINE u64 x64_offset(const struct x64_cpu *cpu, const struct x64_op *op)
{
	return cpu->regs[op->base] + (cpu->regs[op->index] << op->shift) + op->displacement;
}

ISA_INLINE u64 x64_address(const struct x64_cpu *cpu, const struct x64_op *op)
{
	return x64_offset(cpu, op) + cpu->regs[op->flags & X64_IN_FS ? X64_FS_BASE : X64_ZERO];
}

/* It may have anything above its size. */
ISA_INLINE u64 x64_get(const struct x64_cpu *cpu, u32 reg)
{
	return cpu->regs[reg % X64_SECOND_BYTE] >> reg / X64_SECOND_BYTE * 8;
}

ISA_INLINE void x64_set(struct x64_cpu *cpu, u32 reg, u32 size, u64 value)
{
	const u32 slot = reg % X64_SECOND_BYTE, shift = reg / X64_SECOND_BYTE * 8;
	const u64 mask = isa_ones(8 * size) << shift;

	cpu->regs[slot] = (size < 4 ? cpu->regs[slot] & ~mask : 0) | (value << shift & mask);
	cpu->written_gprs |= 1U << slot;
}

/* The two operands, each zero-extended from the op's size. */
ISA_INLINE bool x64_get_rm(struct x64_cpu *cpu, const struct x64_op *op, u64 *value)
{
	const u64 *loaded;

	if (!(op->flags & X64_IN_MEMORY)) {
		*value = x64_unsigned(x64_get(cpu, op->base), x64_spare_bits(op->size));
		return true;
	}
	loaded = x64_load(cpu, x64_address(cpu, op), op->size);
	*value = loaded ? *loaded : 0;
	return loaded;
}

ISA_INLINE u64 x64_get_other(const struct x64_cpu *cpu, const struct x64_op *op)
{
	return x64_unsigned(x64_get(cpu, op->reg) + op->immediate, x64_spare_bits(op->size));
}

/* After x64_get_rm(). */
ISA_INLINE bool x64_put_result(struct x64_cpu *cpu, const struct x64_op *op, u64 value)
{
	if (op->flags & X64_LOCKED)
		return x64_store_locked(cpu, value);
	if (op->flags & X64_TO_MEMORY)
		return x64_store(cpu, cpu->accesses[0], op->size, &value);
	x64_set(cpu, op->result, op->width, value);
	return true;
}

ISA_INLINE bool x64_put_with_flags(struct x64_cpu *cpu, const struct x64_op *op, u64 value,
				   struct x64_flags flags)
{
	if (!x64_put_result(cpu, op, value))
		return false;
	cpu->flags = flags;
	return true;
}

/* Returns 0 if the class is left to the hardware. */
ISA_INLINE u32 x64_rule(struct x64_cpu *cpu, enum x64_class class)
{
	const u32 rule = cpu->model.rules[class];

	cpu->consulted = class;
	return rule & X64_RULE_IS_KNOWN ? rule : 0;
}

ISA_INLINE struct x64_flags x64_by_rule(const struct x64_cpu *cpu, u32 rule, u32 undefined,
					struct x64_flags computed)
{
	return x64_apply_rule(rule, undefined, x64_status_of(computed), cpu->flags);
}

ISA_INLINE bool x64_can_branch_to(u64 target)
{
	return ISA_LIKELY(!(target >> X64_ADDRESS_BITS));
}

ISA_INLINE void x64_note_branch_slot(struct x64_cpu *cpu, u64 slot)
{
	cpu->branch_slots[1] = cpu->branch_slots[0];
	cpu->branch_slots[0] = slot;
}

#endif
