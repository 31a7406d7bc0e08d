/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The recorder's side of the caches in a64_miss.h. Misses are appended at cpu->writes. */
#ifndef TIPTOE_A64_LOG_H
#define TIPTOE_A64_LOG_H

#include "a64_miss.h"
#include "a64_run_core.h"

/* The most that one instruction logs, but for a64_log_sve(). */
#define A64_MISS_ROOM (A64_MAX_ACCESS_BYTES + 64)

/* No code is this high, so adding it to a cache's salt empties the cache of code, until that wraps. */
#define A64_SALT_STEP (1ULL << 52)

/* Starts zeroed. */
struct a64_cache {
	struct a64_values values; /* first, for the shortest code */
	u64 salt; /* is in each tag of code */
	struct a64_cached_code {
		u64 entry;
		u64 tag; /* a replay has no tags; these make each new address a miss, so it gets a name */
	} code[A64_CODE_CACHE];
	u64 unsure_lengths; /* a bit for each vector length whose registers a replay may lack */
};

void a64_log_code(struct a64_cpu *cpu, u64 entry);
/* For the instruction that has just run. */
void a64_log_accesses(struct a64_cpu *cpu);
/* When a run first needs these registers. False if there is no room. */
bool a64_log_sve(struct a64_cpu *cpu, const struct a64_sve *sve);
/* For a run without an instruction, whose misses are not kept. */
void a64_log_take_back(struct a64_cpu *cpu);

typedef u64 a64_any_word __attribute__((__aligned__(1), __may_alias__));
typedef u32 a64_any_u32 __attribute__((__aligned__(1), __may_alias__));
typedef u16 a64_any_u16 __attribute__((__aligned__(1), __may_alias__));

A64_INLINE a64_any_word *a64_cached_word(struct a64_cpu *cpu, u64 addr)
{
	return (a64_any_word *)(cpu->cache->values.data + addr % A64_DATA_CACHE);
}

/*
 * For inlined handlers, within a page. They leave a miss to the ordinary one. @size is 1, 2, 4 or 8;
 * a whole word in its place would often be misaligned, which is slow under emulation.
 */
A64_INLINE bool a64_log_has(struct a64_cpu *cpu, u64 addr, u32 size, u64 value)
{
	const void *place = a64_cached_word(cpu, addr);
	const u64 cached = size & 8 ? *(const a64_any_word *)place :
			   size & 4 ? *(const a64_any_u32 *)place :
			   size & 1 ? *(const u8 *)place :
				      *(const a64_any_u16 *)place;

	return __builtin_expect(cached == value, 1);
}

A64_INLINE void a64_log_write(struct a64_cpu *cpu, u64 addr, u32 size, u64 value)
{
	void *place = a64_cached_word(cpu, addr);

	if (size & 8)
		*(a64_any_word *)place = value;
	else if (size & 4)
		*(a64_any_u32 *)place = value;
	else if (size & 1)
		*(u8 *)place = value;
	else
		*(a64_any_u16 *)place = value;
}

A64_INLINE bool a64_log_has_two(struct a64_cpu *cpu, u64 addr, const u64 *value)
{
	const a64_any_word *words = a64_cached_word(cpu, addr);

	return __builtin_expect(!((words[0] ^ value[0]) | (words[1] ^ value[1])), 1);
}

A64_INLINE void a64_log_write_two(struct a64_cpu *cpu, u64 addr, const u64 *value)
{
	a64_any_word *words = a64_cached_word(cpu, addr);

	words[0] = value[0];
	words[1] = value[1];
}

#endif
