/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * The recorder's side of the cache of values. An access is a word for its address, one for its size
 * with bit 32 set for a write, and its value padded to whole words.
 */
#ifndef TIPTOE_ISA_LOG_H
#define TIPTOE_ISA_LOG_H

#include "isa_miss.h"

/* No code is this high, so adding it to a cache's salt empties the cache of code, until that wraps. */
#define ISA_SALT_STEP (1ULL << 52)

ISA_INLINE isa_any_word *isa_cached_word(struct isa_values *values, u64 addr)
{
	return (isa_any_word *)(values->data + addr % ISA_DATA_CACHE);
}

/*
 * For inlined handlers, within a page. They leave a miss to the ordinary one. @size is 1, 2, 4 or 8;
 * a whole word in its place would often be misaligned, which is slow under emulation.
 */
ISA_INLINE u64 isa_cached_value(struct isa_values *values, u64 addr, u32 size)
{
	const void *place = isa_cached_word(values, addr);

	return size & 8 ? *(const isa_any_word *)place :
	       size & 4 ? *(const isa_any_u32 *)place :
	       size & 1 ? *(const u8 *)place :
			  *(const isa_any_u16 *)place;
}

ISA_INLINE bool isa_log_has(struct isa_values *values, u64 addr, u32 size, u64 value)
{
	return __builtin_expect(isa_cached_value(values, addr, size) == value, 1);
}

ISA_INLINE void isa_log_write(struct isa_values *values, u64 addr, u32 size, u64 value)
{
	void *place = isa_cached_word(values, addr);

	if (size & 8)
		*(isa_any_word *)place = value;
	else if (size & 4)
		*(isa_any_u32 *)place = value;
	else if (size & 1)
		*(u8 *)place = value;
	else
		*(isa_any_u16 *)place = value;
}

ISA_INLINE bool isa_log_has_two(struct isa_values *values, u64 addr, const u64 *value)
{
	const isa_any_word *words = isa_cached_word(values, addr);

	return __builtin_expect(!((words[0] ^ value[0]) | (words[1] ^ value[1])), 1);
}

ISA_INLINE void isa_log_write_two(struct isa_values *values, u64 addr, const u64 *value)
{
	isa_any_word *words = isa_cached_word(values, addr);

	words[0] = value[0];
	words[1] = value[1];
}

/* Copies @size bytes to the cache, and returns whether it had others. It may read 7 more. */
ISA_INLINE bool isa_update(struct isa_values *values, u32 at, u32 size, const void *bytes)
{
	isa_any_word *to = (void *)values + at;
	const isa_any_word *from = bytes;
	u64 changes = 0, last;

	for (; size > 8; size -= 8) {
		changes |= *to ^ *from;
		*to++ = *from++;
	}
	last = (*to ^ *from) & isa_ones(8 * size);
	*to ^= last;
	return changes | last;
}

/* These append at @cursor, and return where they end. */

ISA_INLINE u64 *isa_log_bytes(u64 *cursor, u32 index, u32 at, u32 size, const void *bytes)
{
	const isa_any_word *from = bytes;

	*cursor++ = index | size << 16 | (u64)at << 32;
	for (; size > 8; size -= 8)
		*cursor++ = *from++;
	*cursor++ = *from & isa_ones(8 * size);
	return cursor;
}

ISA_INLINE u64 *isa_log_accesses(struct isa_values *values, u64 *cursor, u32 index,
				 const u64 *access, const u64 *end)
{
	for (; access < end; access += 2 + ((u32)access[1] + 7) / 8) {
		const u8 *bytes = (const u8 *)(access + 2);
		u32 at = access[0] % ISA_DATA_CACHE, left = access[1];

		do {
			u32 size = left < ISA_DATA_CACHE - at ? left : ISA_DATA_CACHE - at;

			if (isa_update(values, at, size, bytes) && !(access[1] >> 32))
				cursor = isa_log_bytes(cursor, index, at, size, bytes);
			bytes += size;
			left -= size;
			at = 0;
		} while (left);
	}
	return cursor;
}

ISA_INLINE u64 *isa_copy_writes(u64 *cursor, const u64 *access, const u64 *end)
{
	for (u32 words; access < end; access += words) {
		words = 2 + ((u32)access[1] + 7) / 8;
		for (u32 i = 0; access[1] >> 32 && i < words; i++)
			*cursor++ = access[i];
	}
	return cursor;
}

#endif
