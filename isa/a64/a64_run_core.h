/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Shared by the interpreter's core. Its common handlers call nothing, except as their last act: a
 * kernel function that does must sign and check its return address, which can double its cost.
 */
#ifndef TIPTOE_A64_RUN_CORE_H
#define TIPTOE_A64_RUN_CORE_H

#include "a64_run.h"

#define A64_PAGE 4096ULL /* the smallest */
#define A64_TAG_MASK (0xffULL << 56)

#define A64_BTYPE_JUMP_OR_CALL 1
#define A64_BTYPE_CALL 2
#define A64_BTYPE_JUMP 3

/* The memory interface is six inline functions, so it costs nothing. A build may bring its own. */
#ifdef A64_MEMORY_HEADER
#include A64_MEMORY_HEADER
#else
/* As in the kernel: handlers share one signature, and tables leave out trailing zeros. */
#pragma GCC diagnostic ignored "-Wunused-parameter"
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

ISA_INLINE u8 *a64_byte_at(const struct a64_cpu *cpu, u64 addr)
{
	return (u8 *)((uintptr_t)cpu->memory + (addr & ~(cpu->ignored_bits | A64_TAG_MASK)));
}

/* Across the end of a page, where memory may wrap around. */
static __attribute__((__noinline__, __cold__, __unused__)) u64
a64_move_bytes(const struct a64_cpu *cpu, bool write, u64 addr, u32 size, u64 value)
{
	for (u32 i = 0; i < size; i++) {
		if (write)
			*a64_byte_at(cpu, addr + i) = value >> 8 * i;
		else
			value |= (u64)*a64_byte_at(cpu, addr + i) << 8 * i;
	}
	return value;
}

/* On a host, whatever a64_machine's is_ordinary() accepts is plain memory. */
ISA_INLINE bool a64_read(const struct a64_cpu *cpu, u64 addr, u32 size, u64 *value)
{
	u64 word = 0;

	if (__builtin_expect(addr % A64_PAGE + size <= A64_PAGE, 1))
		isa_copy_element(&word, a64_byte_at(cpu, addr), size);
	else
		word = a64_move_bytes(cpu, false, addr, size, 0);
	*value = word;
	return true;
}

ISA_INLINE bool a64_write(const struct a64_cpu *cpu, u64 addr, u32 size, u64 value)
{
	if (__builtin_expect(addr % A64_PAGE + size <= A64_PAGE, 1))
		isa_copy_element(a64_byte_at(cpu, addr), &value, size);
	else
		a64_move_bytes(cpu, true, addr, size, value);
	return true;
}

ISA_INLINE bool a64_read_whole_pair(const struct a64_cpu *cpu, u64 addr, u64 *low, u64 *high)
{
	return a64_read(cpu, addr, 8, low) && a64_read(cpu, addr + 8, 8, high);
}

ISA_INLINE bool a64_write_whole_pair(const struct a64_cpu *cpu, u64 addr, u64 low, u64 high)
{
	return a64_write(cpu, addr, 8, low) && a64_write(cpu, addr + 8, 8, high);
}

/* No other thread shares that memory. */
#define a64_order_threads() ((void)0)
#define a64_order_everything() ((void)0)
#endif

/* A table of these ends with an empty one. The first that fits decides. */
struct a64_core_form {
	u32 mask;
	u32 pattern;
	a64_handler handler;
	u64 needs;
};

static inline a64_handler a64_find_core_form(const struct a64_core_form *form, u32 code,
					     u64 features)
{
	while (!a64_matches(code, form->mask, form->pattern) || form->needs & ~features)
		form++;
	return form->handler;
}

a64_handler a64_decode_immediate(u32 code);
a64_handler a64_decode_register(u32 code, u64 features);
a64_handler a64_decode_control(u32 code, u64 features);
a64_handler a64_decode_memory(u32 code, u64 features);
a64_handler a64_decode_structure(u32 code);
a64_handler a64_decode_mops(u32 code, u64 features);
a64_handler a64_decode_spill(u32 code, u64 features);
a64_handler a64_decode_ordered(u32 code, u64 features);

/* Whether an indirect branch of type @btype may land on @code in a guarded page. */
bool a64_is_landing_pad(u32 code, u32 btype);

/* Makes the pages of at most A64_PAGE bytes known, if they are ordinary memory. */
bool a64_learn_pages(struct a64_cpu *cpu, u64 addr, u32 size);
bool a64_learn_pages_and_retry(struct a64_cpu *cpu, u32 code, u64 addr, u32 size);

ISA_INLINE bool a64_meet_new_page(struct a64_cpu *cpu, u32 code, u64 addr, u32 size)
{
	return !A64_FOLLOWS && a64_learn_pages_and_retry(cpu, code, addr, size);
}

/* Never 0, which marks an empty slot. */
ISA_INLINE u64 a64_page_key(u64 addr)
{
	return (addr & ~A64_TAG_MASK) | (A64_PAGE - 1);
}

ISA_INLINE u64 *a64_page_slot(struct a64_cpu *cpu, u64 addr)
{
	return &cpu->known_pages[addr / A64_PAGE % A64_KNOWN_PAGES];
}

ISA_INLINE bool a64_pages_are_known(struct a64_cpu *cpu, u64 addr, u32 size)
{
	u64 last = addr + size - 1;

	if (A64_REPLAYS)
		return true;
	/* Neighbours have different slots, so this also refuses an access to two pages. */
	if (A64_FOLLOWS)
		return __builtin_expect(*a64_page_slot(cpu, addr) == a64_page_key(last), 1);
	return __builtin_expect(!((*a64_page_slot(cpu, addr) ^ a64_page_key(addr)) |
				  (*a64_page_slot(cpu, last) ^ a64_page_key(last))),
				1);
}

ISA_INLINE u64 *a64_next_access(struct a64_cpu *cpu)
{
	return A64_FOLLOWS ? cpu->writes : cpu->accesses + cpu->access_words;
}

/* Adds an access to the running instruction's, and returns the words for its value. */
ISA_INLINE u64 *a64_add_access(struct a64_cpu *cpu, bool write, u64 addr, u32 size)
{
	u64 *access = a64_next_access(cpu);
	u32 words = 2 + (size + 7) / 8;

	access[0] = addr;
	access[1] = size | (u64)write << 32;
	if (A64_FOLLOWS)
		cpu->writes = access + words;
	else
		cpu->access_words += words;
	return access + 2;
}

/* Readies @cpu for the instruction at its pc. */
ISA_INLINE void a64_begin(struct a64_cpu *cpu)
{
	cpu->next_pc = cpu->regs.pc + 4;
	cpu->btype = 0;
	cpu->changed_gprs = 0;
	cpu->changed_vectors = 0;
	cpu->access_words = 0;
}

#endif
