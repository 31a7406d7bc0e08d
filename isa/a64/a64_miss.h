/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * What a replay cannot compute. The recorder and the replay keep the same two caches, and a load or
 * a fetch that differs from its cache is logged. All of this is part of the log's format.
 */
#ifndef TIPTOE_A64_MISS_H
#define TIPTOE_A64_MISS_H

#include "a64.h"

/* Raise it if an instruction that the interpreter has ever run would now give another result. */
#define A64_REVISION 1

#define A64_DATA_CACHE (1 << 18)
#define A64_CODE_CACHE (1 << 15)
#define A64_LONGEST_RUN 2048

/* It has no tags, so it is right whoever else wrote the memory. */
struct a64_values {
	u8 data[A64_DATA_CACHE + 8]; /* by address; a word that is used in part may hang over */
	u8 sve[sizeof(((struct a64_sve *)0)->bytes)]; /* as the last run that used them began */
};

/* A change to a cache, before an instruction of a run or after its last. */
struct a64_miss {
	u16 index;
	u16 size; /* 0 for code */
	u32 at; /* in struct a64_values; or the code */
	u64 value[]; /* padded to whole words; or the code's address */
};

static inline const struct a64_miss *a64_miss_after(const struct a64_miss *miss)
{
	return (const void *)(miss->value + ((miss->size ?: 1) + 7) / 8);
}

static inline u32 a64_code_slot(u64 pc)
{
	return pc / 4 % A64_CODE_CACHE;
}

/* A signature depends on a secret, so it counts as a word that is loaded from this address. */
static inline u64 a64_signature_address(bool key_b, u64 pointer, u64 modifier)
{
	return ((pointer + key_b) * 0x9e3779b97f4a7c15ULL + modifier) * 0xd6e8feb86659fd93ULL >>
	       40 << 3;
}

#endif
