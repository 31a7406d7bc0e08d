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
	u64 salt; /* is in each tag of code */
	struct a64_cached_code {
		u64 entry;
		u64 tag; /* a replay has no tags; these make each new address a miss, so it gets a name */
	} code[A64_CODE_CACHE];
	struct a64_values values;
	u64 unsure_lengths; /* a bit for each vector length whose registers a replay may lack */
};

void a64_log_code(struct a64_cpu *cpu, u64 entry);
/* For the instruction that has just run. */
void a64_log_accesses(struct a64_cpu *cpu);
/* When a run first needs these registers. False if there is no room. */
bool a64_log_sve(struct a64_cpu *cpu, const struct a64_sve *sve);
/* For a run without an instruction, whose misses are not kept. */
void a64_log_take_back(struct a64_cpu *cpu);

/* For an inlined handler, within one page. False if there is no room. */
bool a64_log_words(struct a64_cpu *cpu, u64 addr, u32 size, u64 first, u64 second);

typedef u64 a64_any_word __attribute__((__aligned__(1), __may_alias__));

A64_INLINE a64_any_word *a64_cached_word(struct a64_cpu *cpu, u64 addr)
{
	return (a64_any_word *)(cpu->cache->values.data + addr % A64_DATA_CACHE);
}

/* @size is at most 8. */
A64_INLINE bool a64_log_read(struct a64_cpu *cpu, u64 addr, u32 size, u64 value)
{
	return __builtin_expect((*a64_cached_word(cpu, addr) & a64_ones(8 * size)) == value, 1) ||
	       a64_log_words(cpu, addr, size, value, 0);
}

A64_INLINE void a64_log_write(struct a64_cpu *cpu, u64 addr, u32 size, u64 value)
{
	a64_any_word *word = a64_cached_word(cpu, addr);

	*word = (*word & ~a64_ones(8 * size)) | value;
}

A64_INLINE bool a64_log_read_two(struct a64_cpu *cpu, u64 addr, const u64 *value)
{
	const a64_any_word *words = a64_cached_word(cpu, addr);

	return __builtin_expect(!((words[0] ^ value[0]) | (words[1] ^ value[1])), 1) ||
	       a64_log_words(cpu, addr, 16, value[0], value[1]);
}

A64_INLINE void a64_log_write_two(struct a64_cpu *cpu, u64 addr, const u64 *value)
{
	a64_any_word *words = a64_cached_word(cpu, addr);

	words[0] = value[0];
	words[1] = value[1];
}

#endif
