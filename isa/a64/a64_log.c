// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "a64_log.h"

#define Z_COUNT 32
#define V_BYTES 16
#define PREDICATE_COUNT 17

A64_INLINE struct a64_miss *add_miss(struct a64_cpu *cpu, u32 size, u32 at)
{
	struct a64_miss *miss = (void *)cpu->writes;

	*miss = (struct a64_miss){ cpu->first_index + cpu->regs.pc / 4, size, at };
	cpu->writes = (u64 *)a64_miss_after(miss);
	return miss;
}

void a64_log_code(struct a64_cpu *cpu, u64 entry)
{
	cpu->cache->code[a64_code_slot(cpu->regs.pc)] =
		(struct a64_cached_code){ entry, cpu->regs.pc ^ cpu->cache->salt };
	add_miss(cpu, 0, entry)->value[0] = cpu->regs.pc;
}

/* Copies @size bytes to the cache, and returns whether it had others. It may read 7 more. */
A64_INLINE bool update(struct a64_cpu *cpu, u32 at, u32 size, const void *bytes)
{
	a64_any_word *to = (void *)&cpu->cache->values + at;
	const a64_any_word *from = bytes;
	u64 changes = 0, last;

	for (; size > 8; size -= 8) {
		changes |= *to ^ *from;
		*to++ = *from++;
	}
	last = (*to ^ *from) & a64_ones(8 * size);
	*to ^= last;
	return changes | last;
}

A64_INLINE void log_bytes(struct a64_cpu *cpu, u32 at, u32 size, const void *bytes)
{
	struct a64_miss *miss = add_miss(cpu, size, at);
	const a64_any_word *from = bytes;
	u64 *to = miss->value;

	for (; size > 8; size -= 8)
		*to++ = *from++;
	*to = *from & a64_ones(8 * size);
}

void a64_log_accesses(struct a64_cpu *cpu)
{
	const u64 *access = cpu->accesses, *end = access + cpu->access_words;

	for (; access < end; access += 2 + ((u32)access[1] + 7) / 8) {
		const u8 *bytes = (const u8 *)(access + 2);
		u32 at = access[0] % A64_DATA_CACHE, left = access[1];

		do {
			u32 size = left < A64_DATA_CACHE - at ? left : A64_DATA_CACHE - at;

			if (update(cpu, at, size, bytes) && !(access[1] >> 32))
				log_bytes(cpu, at, size, bytes);
			bytes += size;
			left -= size;
			at = 0;
		} while (left);
	}
}

static void log_sve_part(struct a64_cpu *cpu, const struct a64_sve *sve, u32 start, u32 size)
{
	u32 at = __builtin_offsetof(struct a64_values, sve) + start;

	if (size && (update(cpu, at, size, sve->bytes + start) ||
		     cpu->cache->unsure_lengths >> sve->vl / V_BYTES & 1))
		log_bytes(cpu, at, size, sve->bytes + start);
}

/* A replay has the low 128 bits of each Z register already. */
bool a64_log_sve(struct a64_cpu *cpu, const struct a64_sve *sve)
{
	const u32 vl = sve->vl;

	if ((void *)cpu->writes + (size_t)(Z_COUNT + 3) * vl > cpu->full)
		return false;
	for (u32 i = 0; i < Z_COUNT; i++)
		log_sve_part(cpu, sve, i * vl + V_BYTES, vl - V_BYTES);
	log_sve_part(cpu, sve, Z_COUNT * vl, PREDICATE_COUNT * (vl / 8));
	cpu->cache->unsure_lengths &= ~(1ULL << vl / V_BYTES);
	return true;
}

/* An instruction that fails has logged no load. No code is at an odd address. */
void a64_log_take_back(struct a64_cpu *cpu)
{
	cpu->cache->code[a64_code_slot(cpu->regs.pc)].tag = 1;
	if (cpu->sve)
		cpu->cache->unsure_lengths = ~0ULL;
}
