/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Loads and stores of one or two whole registers, general or vector, for inlining. */
#ifndef TIPTOE_A64_RUN_MEMORY_H
#define TIPTOE_A64_RUN_MEMORY_H

#include "a64_log.h"

/* Where an access goes, and what its base register becomes. */
struct a64_address {
	u64 addr;
	u64 base;
	bool writeback;
};

/* The two-bit field of the immediate forms: 1 adds @offset afterwards, and 3 first. */
ISA_INLINE struct a64_address indexed(const struct a64_cpu *cpu, u32 code, u32 indexing, u64 offset)
{
	u64 base = cpu->regs.x[a64_rn(code)];

	return (struct a64_address){ indexing == 1 ? base : base + offset, base + offset,
				     indexing & 1 };
}

ISA_INLINE bool finish(struct a64_cpu *cpu, u32 code, struct a64_address where)
{
	if (where.writeback)
		a64_set_x_or_sp(cpu, a64_rn(code), where.base);
	return true;
}

ISA_INLINE bool read_two(const struct a64_cpu *cpu, u64 addr, u64 *words)
{
	return a64_read(cpu, addr, 8, &words[0]) && a64_read(cpu, addr + 8, 8, &words[1]);
}

ISA_INLINE bool write_two(const struct a64_cpu *cpu, u64 addr, const u64 *words)
{
	return a64_write(cpu, addr, 8, words[0]) && a64_write(cpu, addr + 8, 8, words[1]);
}

/* @count is 2 or 4. */
ISA_INLINE bool read_words(const struct a64_cpu *cpu, u64 addr, u32 count, u64 *words)
{
	return read_two(cpu, addr, words) && (count == 2 || read_two(cpu, addr + 16, words + 2));
}

ISA_INLINE bool write_words(const struct a64_cpu *cpu, u64 addr, u32 count, const u64 *words)
{
	return a64_stores_together(cpu, addr, 8 * count) && write_two(cpu, addr, words) &&
	       (count == 2 || write_two(cpu, addr + 16, words + 2));
}

/* @operation is 0 to store, 1 to load, and 2 or 3 to extend the sign to 64 or 32 bits. */
ISA_INLINE bool move_general(struct a64_cpu *cpu, u32 code, struct a64_address where, u32 scale,
			     u32 operation)
{
	u32 size = 1U << scale;
	u64 value;

	if (!a64_pages_are_known(cpu, where.addr, size))
		return a64_meet_new_page(cpu, code, where.addr, size);
	if (!operation) {
		value = a64_get_x(cpu, a64_rt(code)) & isa_ones(8 * size);
		if (!a64_write(cpu, where.addr, size, value))
			return false;
		if (A64_LOGS)
			isa_log_write(&cpu->cache->values, where.addr, size, value);
		else
			*a64_add_access(cpu, true, where.addr, size) = value;
		return finish(cpu, code, where);
	}
	if (!a64_read(cpu, where.addr, size, &value) ||
	    (A64_LOGS && !isa_log_has(&cpu->cache->values, where.addr, size, value)))
		return false;
	if (!A64_FOLLOWS)
		*a64_add_access(cpu, false, where.addr, size) = value;
	if (operation > 1)
		value = isa_sign_extend(value, 8 * size) & isa_ones(operation == 2 ? 64 : 32);
	a64_set_x_or_sp(cpu, a64_rt(code), value);
	return finish(cpu, code, where);
}

ISA_INLINE bool move_vector(struct a64_cpu *cpu, u32 code, struct a64_address where, u32 scale,
			    bool load)
{
	const u64 *vector = a64_get_v(cpu, a64_rt(code));
	u32 size = 1U << scale;
	u64 *value;

	if (!a64_pages_are_known(cpu, where.addr, size))
		return a64_meet_new_page(cpu, code, where.addr, size);
	value = a64_add_access(cpu, !load, where.addr, size);
	if (load) {
		value[1] = 0;
		if (size == 16 ? !read_words(cpu, where.addr, 2, value) :
				 !a64_read(cpu, where.addr, size, value))
			return false;
		a64_set_v(cpu, a64_rt(code), value[0], value[1]);
		return finish(cpu, code, where);
	}
	value[0] = vector[0] & isa_ones(size == 16 ? 64 : 8 * size);
	value[1] = vector[1];
	return (size == 16 ? write_words(cpu, where.addr, 2, value) :
			     a64_write(cpu, where.addr, size, *value)) &&
	       finish(cpu, code, where);
}

ISA_INLINE u32 scale_of(u32 code, bool vector)
{
	return a64_bits(code, 31, 30) | (vector && a64_bit(code, 23)) << 2;
}

ISA_INLINE bool move_one(struct a64_cpu *cpu, u32 code, bool vector, u32 indexing, u64 offset)
{
	struct a64_address where = indexed(cpu, code, indexing, offset);

	if (!a64_base_is_usable(cpu, a64_rn(code)))
		return false;
	if (vector)
		return move_vector(cpu, code, where, scale_of(code, true), a64_bit(code, 22));
	return move_general(cpu, code, where, scale_of(code, false), a64_bits(code, 23, 22));
}

ISA_INLINE u64 scaled_offset(u32 code, bool vector)
{
	return a64_bits(code, 21, 10) << scale_of(code, vector);
}

ISA_INLINE u64 register_offset(const struct a64_cpu *cpu, u32 code, bool vector)
{
	u64 index = a64_get_x(cpu, a64_rm(code));

	if (!a64_bit(code, 13))
		index = a64_bit(code, 15) ? isa_sign_extend(index, 32) : (u32)index;
	return index << a64_bit(code, 12) * scale_of(code, vector);
}

ISA_INLINE bool by_scaled(struct a64_cpu *cpu, u32 code, bool vector)
{
	return move_one(cpu, code, vector, 0, scaled_offset(code, vector));
}

ISA_INLINE bool by_unscaled(struct a64_cpu *cpu, u32 code, bool vector)
{
	return move_one(cpu, code, vector, a64_bits(code, 11, 10), a64_signed_bits(code, 20, 12));
}

ISA_INLINE bool by_register(struct a64_cpu *cpu, u32 code, bool vector)
{
	return move_one(cpu, code, vector, 0, register_offset(cpu, code, vector));
}

/* Those three in one, which is less code. */
ISA_INLINE bool by_any_offset(struct a64_cpu *cpu, u32 code, bool vector)
{
	u64 offset = a64_signed_bits(code, 20, 12);
	u32 indexing = 0;

	if (a64_bit(code, 24))
		offset = scaled_offset(code, vector);
	else if (a64_bit(code, 21))
		offset = register_offset(cpu, code, vector);
	else
		indexing = a64_bits(code, 11, 10);
	return move_one(cpu, code, vector, indexing, offset);
}

ISA_INLINE bool by_literal(struct a64_cpu *cpu, u32 code, bool vector)
{
	struct a64_address where = { cpu->regs.pc + 4 * a64_signed_bits(code, 23, 5) };
	u32 type = a64_bits(code, 31, 30);

	if (vector)
		return move_vector(cpu, code, where, 2 + type, true);
	return move_general(cpu, code, where, 2 + (type & 1), 1 + (type >> 1));
}

/* With LSE2, two aligned general registers are one atomic access, which is slow for the kernel. */
ISA_INLINE bool is_whole_pair(const struct a64_cpu *cpu, u64 addr, u32 size, bool vector)
{
	return !A64_REPLAYS && size == 8 && !vector &&
	       addr - cpu->unshared_start >= cpu->unshared_size && cpu->features & A64_HAS_USCAT &&
	       !(addr & 15);
}

/* Two elements of @size bytes. */
ISA_INLINE bool read_pair(const struct a64_cpu *cpu, u64 addr, u32 size, bool vector, u64 *value)
{
	if (is_whole_pair(cpu, addr, size, vector))
		return !A64_FOLLOWS && a64_read_whole_pair(cpu, addr, &value[0], &value[1]);
	if (size > 4)
		return size == 8 ? read_words(cpu, addr, 2, value) :
				   read_words(cpu, addr, 4, value);
	if ((addr & 7) != 4 || (cpu->features & A64_HAS_USCAT && (addr & 15) == 4))
		return a64_read(cpu, addr, 8, value);
	if (!a64_read(cpu, addr, 4, &value[0]) || !a64_read(cpu, addr + 4, 4, &value[1]))
		return false;
	value[0] |= value[1] << 32;
	return true;
}

ISA_INLINE bool write_pair(const struct a64_cpu *cpu, u64 addr, u32 size, bool vector,
			   const u64 *value)
{
	if (is_whole_pair(cpu, addr, size, vector))
		return !A64_FOLLOWS && a64_write_whole_pair(cpu, addr, value[0], value[1]);
	if (size > 4)
		return size == 8 ? write_words(cpu, addr, 2, value) :
				   write_words(cpu, addr, 4, value);
	if ((addr & 7) != 4 || (cpu->features & A64_HAS_USCAT && (addr & 15) == 4))
		return a64_write(cpu, addr, 8, *value);
	return a64_stores_together(cpu, addr, 8) && a64_write(cpu, addr, 4, *value) &&
	       a64_write(cpu, addr + 4, 4, *value >> 32);
}

ISA_INLINE void pack_pair(const struct a64_cpu *cpu, u32 code, u32 size, bool vector, u64 *value)
{
	u32 rt = a64_rt(code), rt2 = a64_rt2(code);
	u64 first = vector ? a64_get_v(cpu, rt)[0] : a64_get_x(cpu, rt);
	u64 second = vector ? a64_get_v(cpu, rt2)[0] : a64_get_x(cpu, rt2);

	value[0] = size == 4 ? (u32)first | second << 32 : first;
	value[1] = second;
	if (size == 16) {
		value[1] = a64_get_v(cpu, rt)[1];
		value[2] = second;
		value[3] = a64_get_v(cpu, rt2)[1];
	}
}

ISA_INLINE void unpack_pair(struct a64_cpu *cpu, u32 code, u32 size, bool vector, const u64 *value)
{
	u64 first = size == 4 ? (u32)value[0] : value[0];
	u64 second = size == 4 ? value[0] >> 32 : value[size / 8];

	if (vector) {
		a64_set_v(cpu, a64_rt(code), first, size == 16 ? value[1] : 0);
		a64_set_v(cpu, a64_rt2(code), second, size == 16 ? value[3] : 0);
		return;
	}
	if (a64_bit(code, 30)) { /* ldpsw */
		first = isa_sign_extend(first, 32);
		second = isa_sign_extend(second, 32);
	}
	a64_set_x_or_sp(cpu, a64_rt(code), first);
	a64_set_x_or_sp(cpu, a64_rt2(code), second);
}

ISA_INLINE bool pair(struct a64_cpu *cpu, u32 code, bool vector)
{
	u32 size = 4U << (vector ? a64_bits(code, 31, 30) : a64_bit(code, 31));
	struct a64_address where =
		indexed(cpu, code, a64_bits(code, 24, 23), a64_signed_bits(code, 21, 15) * size);
	bool load = a64_bit(code, 22);
	/* The inlined forms have only pairs of X registers. */
	u64 two[2], *value = A64_LOGS ? two : a64_next_access(cpu) + 2;

	if (!a64_base_is_usable(cpu, a64_rn(code)))
		return false;
	if (!a64_pages_are_known(cpu, where.addr, 2 * size))
		return a64_meet_new_page(cpu, code, where.addr, 2 * size);
	if (load) {
		if (!read_pair(cpu, where.addr, size, vector, value) ||
		    (A64_LOGS && !isa_log_has_two(&cpu->cache->values, where.addr, value)))
			return false;
		unpack_pair(cpu, code, size, vector, value);
	} else {
		pack_pair(cpu, code, size, vector, value);
		if (!write_pair(cpu, where.addr, size, vector, value))
			return false;
	}
	if (A64_LOGS && !load)
		isa_log_write_two(&cpu->cache->values, where.addr, value);
	else if (!A64_FOLLOWS || !load)
		a64_add_access(cpu, !load, where.addr, 2 * size);
	return finish(cpu, code, where);
}

#endif
