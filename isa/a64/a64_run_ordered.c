// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Acquire, release, load-exclusive and the LSE atomics. Each is fully ordered, which is at least what
 * it promises. Store-exclusives are emulated outside the interpreter, as they are when stepping.
 */
#include "a64_run_core.h"

#define MAX_TRIES 16

ISA_INLINE u32 size_of(u32 code)
{
	return 1U << a64_bits(code, 31, 30);
}

/* Whether a misaligned one faults depends on the CPU. */
static bool can_access(struct a64_cpu *cpu, u32 code, u64 addr, u32 size)
{
	return !(addr & (size - 1)) && a64_base_is_usable(cpu, a64_rn(code)) &&
	       (a64_pages_are_known(cpu, addr, size) || a64_learn_pages(cpu, addr, size));
}

/* @operation is 0 to store, 1 to load, and 2 or 3 to extend the sign to 64 or 32 bits. */
static bool move_ordered(struct a64_cpu *cpu, u32 code, u64 offset, u32 operation)
{
	u64 addr = cpu->regs.x[a64_rn(code)] + offset;
	u32 size = size_of(code);
	u64 value = a64_get_x(cpu, a64_rt(code)) & isa_ones(8 * size);

	if (!can_access(cpu, code, addr, size))
		return false;
	a64_order_threads();
	if (operation ? !a64_read(cpu, addr, size, &value) : !a64_write(cpu, addr, size, value))
		return false;
	a64_order_threads();
	*a64_add_access(cpu, !operation, addr, size) = value;
	if (operation > 1)
		value = isa_sign_extend(value, 8 * size) & isa_ones(operation == 2 ? 64 : 32);
	if (operation)
		a64_set_x(cpu, a64_rt(code), value);
	return true;
}

static bool load_acquire(struct a64_cpu *cpu, u32 code)
{
	return move_ordered(cpu, code, 0, 1);
}

static bool store_release(struct a64_cpu *cpu, u32 code)
{
	return move_ordered(cpu, code, 0, 0);
}

/* ldapur, stlur */
static bool ordered_unscaled(struct a64_cpu *cpu, u32 code)
{
	return move_ordered(cpu, code, a64_signed_bits(code, 20, 12), a64_bits(code, 23, 22));
}

/* Two registers of @width bytes each, from memory order. */
static void set_pair(struct a64_cpu *cpu, u32 first, u32 second, u32 width, const u64 value[2])
{
	a64_set_x(cpu, first, value[0] & isa_ones(8 * width));
	a64_set_x(cpu, second, width == 8 ? value[1] : value[0] >> 32);
}

static bool load_exclusive(struct a64_cpu *cpu, u32 code)
{
	u64 addr = cpu->regs.x[a64_rn(code)], value[2] = {};
	u32 size = size_of(code) << a64_bit(code, 21);

	if (!can_access(cpu, code, addr, size))
		return false;
	cpu->machine->before_exclusive(cpu, addr);
	a64_order_threads();
	if (!a64_load(cpu, addr, size, value))
		return false;
	a64_order_threads();
	if (a64_bit(code, 21))
		set_pair(cpu, a64_rt(code), a64_rt2(code), size / 2, value);
	else
		a64_set_x(cpu, a64_rt(code), value[0]);
	a64_load_exclusive(code, &cpu->regs, &cpu->regs, cpu->monitor);
	cpu->monitor->addr = addr;
	return true;
}

static void add_access(struct a64_cpu *cpu, bool write, u64 addr, u32 size, const u64 value[2])
{
	u64 *words = a64_add_access(cpu, write, addr, size);

	words[0] = value[0];
	words[1] = value[1];
}

/* ld<op> and swp. The first, plain load also checks the memory tag. */
static bool read_modify_write(struct a64_cpu *cpu, u32 code)
{
	u64 addr = cpu->regs.x[a64_rn(code)], old[2] = {}, new[2] = {};
	u32 size = size_of(code);
	int stored = 0;

	if (!can_access(cpu, code, addr, size) || !a64_read(cpu, addr, size, old))
		return false;
	for (int i = 0; !stored && i < MAX_TRIES; i++) {
		new[0] = a64_atomic_result(code, old[0], a64_get_x(cpu, a64_rm(code)));
		stored = cpu->machine->compare_and_swap(cpu, addr, size, old, new);
	}
	if (stored <= 0)
		return false;
	add_access(cpu, false, addr, size, old);
	add_access(cpu, true, addr, size, new);
	a64_set_x(cpu, a64_rt(code), old[0]);
	return true;
}

/* One register, or an even one and the next, in memory order. */
static void get_operand(const struct a64_cpu *cpu, u32 reg, u32 size, bool pair, u64 value[2])
{
	u64 first = a64_get_x(cpu, reg), second = pair ? a64_get_x(cpu, reg | 1) : 0;

	value[0] = size == 16 ? first : (first & isa_ones(8 * size >> pair)) | second << 32;
	value[1] = size == 16 ? second : 0;
}

static bool compare_and_swap(struct a64_cpu *cpu, u32 code)
{
	u64 addr = cpu->regs.x[a64_rn(code)], expected[2], old[2], new[2];
	bool pair = !a64_bit(code, 23);
	u32 size = pair ? 8U << a64_bit(code, 30) : size_of(code), rs = a64_rm(code);
	int stored;

	if (!can_access(cpu, code, addr, size) || !a64_read(cpu, addr, 1, old))
		return false;
	get_operand(cpu, rs, size, pair, expected);
	get_operand(cpu, a64_rt(code), size, pair, new);
	memcpy(old, expected, sizeof(old));
	stored = cpu->machine->compare_and_swap(cpu, addr, size, old, new);
	/* Without a store, 16 bytes may have been read in halves. */
	if (stored < 0 || (!stored && (size == 16 || old[0] == expected[0])))
		return false;
	add_access(cpu, false, addr, size, old);
	if (stored)
		add_access(cpu, true, addr, size, new);
	if (pair)
		set_pair(cpu, rs, rs | 1, size / 2, old);
	else
		a64_set_x(cpu, rs, old[0]);
	return true;
}

/* As for plain loads, a result that goes to the zero register is left to the hardware. */
a64_handler a64_decode_ordered(u32 code, u64 features)
{
	static const struct a64_core_form forms[] = {
		{ 0x3ffffc00, 0x089ffc00, store_release },
		{ 0x3fe00c00, 0x19000000, ordered_unscaled, A64_HAS_ILRCPC },
		{ 0x3f208c00, 0x38200000, read_modify_write, A64_HAS_ATOMICS },
		{ 0x3f20fc00, 0x38208000, read_modify_write, A64_HAS_ATOMICS },
		{ 0x3fbf7c00, 0x08bf7c00, NULL },
		{ 0x3fa07c00, 0x08a07c00, compare_and_swap, A64_HAS_ATOMICS },
		{ 0xbfbf7c00, 0x083e7c00, NULL },
		{ 0xbfa17c01, 0x08207c00, compare_and_swap, A64_HAS_ATOMICS },
		/* The rest load Rt. */
		{ 0x0000001f, 0x0000001f, NULL },
		{ 0x3ffffc00, 0x08dffc00, load_acquire },
		{ 0x3ffffc00, 0x38bfc000, load_acquire, A64_HAS_LRCPC },
		{ 0x3fff7c00, 0x085f7c00, load_exclusive },
		{ 0xbfff7c00, 0x887f7c00, NULL },
		{ 0xbfff0000, 0x887f0000, load_exclusive },
		{ 0x3fe00c00, 0x19400000, ordered_unscaled, A64_HAS_ILRCPC },
		{ 0xbfa00c00, 0x19800000, ordered_unscaled, A64_HAS_ILRCPC },
		{ 0xffe00c00, 0x99800000, ordered_unscaled, A64_HAS_ILRCPC },
		{},
	};

	if (a64_matches(code, 0xbfff0000, 0x887f0000) && a64_rt(code) == a64_rt2(code))
		return NULL;
	return a64_find_core_form(forms, code, features);
}
