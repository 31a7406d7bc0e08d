// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "x64_core.h"

#define PAIR 16

static __attribute__((__noinline__)) bool learn_pages(struct x64_cpu *cpu, u64 addr, u32 size)
{
	for (u32 i = 0; i < 2; i++, addr += size - 1) {
		if (x64_is_in_known_page(cpu, addr, 1))
			continue;
		if (addr >> X64_ADDRESS_BITS || !cpu->machine->is_ordinary(cpu, addr))
			return false;
		cpu->known_pages[addr / X64_PAGE % X64_KNOWN_PAGES] = x64_page_key(addr);
	}
	return true;
}

ISA_INLINE bool is_ordinary(struct x64_cpu *cpu, u64 addr, u32 size)
{
	return x64_is_in_known_page(cpu, addr, size) || learn_pages(cpu, addr, size);
}

/* An aligned pair is atomic on a processor that has AVX. */
ISA_INLINE bool is_whole_pair(u64 addr, u32 size)
{
	return size == PAIR && !(addr % PAIR);
}

const u64 *x64_load(struct x64_cpu *cpu, u64 addr, u32 size)
{
	u64 *value = x64_add_access(cpu, false, addr, size);

	if (!is_ordinary(cpu, addr, size))
		return NULL;
	if (size <= 8)
		return x64_read(cpu, addr, size, value) ? value : NULL;
	if (is_whole_pair(addr, size))
		return x64_read_pair(cpu, addr, value) ? value : NULL;
	for (u32 at = 0; at < size; at += 8)
		if (!x64_read(cpu, addr + at, 8, value + at / 8))
			return NULL;
	return value;
}

/* The first of several stores shows that the first page takes them; this shows it of the second. */
static __attribute__((__noinline__)) bool can_write_byte(struct x64_cpu *cpu, u64 addr)
{
	u64 byte;

	return x64_read(cpu, addr, 1, &byte) && x64_compare_and_swap(cpu, addr, 1, byte, byte) >= 0;
}

bool x64_store(struct x64_cpu *cpu, u64 addr, u32 size, const u64 *value)
{
	u64 *copy = x64_add_access(cpu, true, addr, size);

	if (!is_ordinary(cpu, addr, size))
		return false;
	if (size <= 8) {
		*copy = x64_unsigned(*value, x64_spare_bits(size));
		return x64_write(cpu, addr, size, *copy);
	}
	if (is_whole_pair(addr, size)) {
		copy[0] = value[0];
		copy[1] = value[1];
		return x64_write_pair(cpu, addr, copy);
	}
	if (ISA_RARELY(addr % X64_PAGE + size > X64_PAGE) && !can_write_byte(cpu, addr + size - 1))
		return false;
	for (u32 at = 0; at < size; at += 8)
		if (!x64_write(cpu, addr + at, 8, copy[at / 8] = value[at / 8]))
			return false;
	return true;
}

/* A misaligned one might be a split lock, which must never be the kernel's. */
bool x64_store_locked(struct x64_cpu *cpu, u64 value)
{
	const u64 addr = cpu->accesses[0], old = cpu->accesses[2];
	const u32 size = cpu->accesses[1];
	int stored;

	if (addr & (size - 1))
		return false;
	value = x64_unsigned(value, x64_spare_bits(size));
	*x64_add_access(cpu, true, addr, size) = value;
	stored = x64_compare_and_swap(cpu, addr, size, old, value);
	cpu->was_overtaken = !stored;
	return stored > 0;
}
