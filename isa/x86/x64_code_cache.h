/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * The loops' decoded instructions. They lie in the order of their first runs, and so in few pages.
 * Neighbours there that are neighbours in the code too form a chain: one comparison of the target's
 * bytes holds for them all. A chain may be entered anywhere, and ends at a branch.
 */
#ifndef TIPTOE_X64_CODE_CACHE_H
#define TIPTOE_X64_CODE_CACHE_H

#include "isa/common/isa_log.h"
#include "x64_cpu.h"

#define X64_KEPT_CODE (31 << 10) /* so that a struct x64_cache fits in 2 MiB */

/* With op.is_chained, it has a place in a chain, and its tag is as new as the one before. */
struct x64_cached_code {
	u64 code[2]; /* with whatever followed it */
	u64 tag; /* a replay has no tags; these make each new address a miss, so it gets a name */
	struct x64_op op;
};

/* Starts zeroed. */
struct x64_code_cache {
	u16 places[ISA_LONG_CODE_CACHE]; /* by address, as a replay has them */
	u64 count;
	u8 offsets[X64_KEPT_CODE + 1]; /* in its chain; 0 for the first */
	struct x64_cached_code kept[X64_KEPT_CODE + 1]; /* the last stays empty */
};

ISA_INLINE struct x64_cached_code *x64_cached_at(struct x64_code_cache *cache, u64 pc)
{
	return &cache->kept[cache->places[pc % ISA_LONG_CODE_CACHE]];
}

ISA_INLINE u64 x64_cached_pc(const struct x64_cached_code *cached)
{
	return cached->tag % ISA_SALT_STEP;
}

/* The next visit is a miss. */
ISA_INLINE void x64_forget_code(struct x64_cached_code *cached)
{
	*cached = (struct x64_cached_code){};
}

/* After a miss. @code has @size bytes, and then zeros. NULL if the instruction is longer. */
struct x64_cached_code *x64_cache_code(const struct x64_cpu *cpu, struct x64_code_cache *cache,
				       u64 tag, const u64 code[2], u32 size);

#endif
