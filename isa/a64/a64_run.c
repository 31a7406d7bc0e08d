// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The top of the interpreter's decode tree, and accesses of any size. */
#include "a64_run_core.h"

a64_handler a64_decode(u32 code, u64 features)
{
	u32 group = a64_bits(code, 28, 25);

	if ((group & 0xe) == 0x8)
		return a64_decode_immediate(code);
	if ((group & 0xe) == 0xa)
		return a64_decode_control(code, features);
	if ((group & 0x5) == 0x4)
		return a64_decode_memory(code, features);
	if ((group & 0x7) == 0x5)
		return a64_decode_register(code, features);
	if ((group & 0x7) == 0x7 || group == 0x2)
		return a64_decode_spill(code, features) ?: a64_decode_vector(code, features);
	return NULL;
}

static bool learn_page(struct a64_cpu *cpu, u64 addr)
{
	if (a64_pages_are_known(cpu, addr, 1))
		return true;
	if (!cpu->machine->is_ordinary(cpu, addr & ~A64_TAG_MASK))
		return false;
	*a64_page_slot(cpu, addr) = a64_page_key(addr);
	return true;
}

bool a64_learn_pages(struct a64_cpu *cpu, u64 addr, u32 size)
{
	return learn_page(cpu, addr) && learn_page(cpu, addr + size - 1);
}

bool a64_learn_pages_and_retry(struct a64_cpu *cpu, u32 code, u64 addr, u32 size)
{
	return a64_learn_pages(cpu, addr, size) && a64_decode(code, cpu->features)(cpu, code);
}

ISA_INLINE bool can_access(struct a64_cpu *cpu, u64 addr, u32 size)
{
	return size && size <= A64_MAX_ACCESS_BYTES &&
	       cpu->access_words + 2 + (size + 7) / 8 <= A64_ACCESS_WORDS &&
	       (a64_pages_are_known(cpu, addr, size) || a64_learn_pages(cpu, addr, size));
}

/* Moves a word, or fewer bytes, in pieces that are aligned, so that no aligned element is torn. */
ISA_INLINE bool move_word(const struct a64_cpu *cpu, bool write, u64 addr, u32 size, u64 *word)
{
	for (u32 at = 0, piece; at < size; at += piece) {
		u64 bounds = (addr + at) | 1U << (31 - __builtin_clz(size - at)), part;

		piece = bounds & -bounds;
		if (write ? !a64_write(cpu, addr + at, piece, *word >> 8 * at) :
			    !a64_read(cpu, addr + at, piece, &part))
			return false;
		if (!write)
			*word |= part << 8 * at;
	}
	return true;
}

/* Elements are no larger than the alignment of @addr, so words may be cut where that allows. */
bool a64_load(struct a64_cpu *cpu, u64 addr, u32 size, void *value)
{
	u64 *word;

	if (!can_access(cpu, addr, size))
		return false;
	word = a64_add_access(cpu, false, addr, size);
	for (u8 *to = value; size; word++, addr += 8, to += 8) {
		u32 bytes = size < 8 ? size : 8;

		*word = 0;
		if (!move_word(cpu, false, addr, bytes, word))
			return false;
		if (bytes == 8)
			__builtin_memcpy(to, word, 8);
		else
			memcpy(to, word, bytes);
		size -= bytes;
	}
	return true;
}

bool a64_store(struct a64_cpu *cpu, u64 addr, u32 size, const void *value)
{
	u64 *word;

	if (!a64_stores_together(cpu, addr, size) || !can_access(cpu, addr, size))
		return false;
	word = a64_add_access(cpu, true, addr, size);
	for (const u8 *from = value; size; word++, addr += 8, from += 8) {
		u32 bytes = size < 8 ? size : 8;

		*word = 0;
		if (bytes == 8)
			__builtin_memcpy(word, from, 8);
		else
			memcpy(word, from, bytes);
		if (!move_word(cpu, true, addr, bytes, word))
			return false;
		size -= bytes;
	}
	return true;
}
