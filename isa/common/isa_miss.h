/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * What a replay cannot compute. The recorder and the replay keep the same two caches, and a load or
 * a fetch that differs from its cache is logged. All of this is part of the log's format.
 */
#ifndef TIPTOE_ISA_MISS_H
#define TIPTOE_ISA_MISS_H

#include "isa_types.h"

/* Raise it if a replay of what has ever been logged would now give another result. */
#define ISA_REVISION 2

#define ISA_DATA_CACHE (1 << 18)
#define ISA_CODE_CACHE (1 << 15)
#define ISA_LONG_CODE_CACHE (1 << 17) /* has a place for each byte, so it spans as much code */
#define ISA_WIDE_BYTES 8736
#define ISA_LARGEST_MISS 2048

/* It has no tags, so it is right whoever else wrote the memory. */
struct isa_values {
	u8 data[ISA_DATA_CACHE + 8]; /* by address; a word that is used in part may hang over */
	u8 wide[ISA_WIDE_BYTES]; /* the parts of vector registers that a trace does not have */
};

/* A change to a cache, before an instruction of a run or after its last. */
struct isa_miss {
	u16 index;
	u16 size; /* 0 for code of four bytes */
	u32 at; /* in struct isa_values; or that code; or ISA_LONG_CODE */
	u64 value[]; /* padded to whole words; or the code's address, and a struct isa_long_code */
};

#define ISA_LONG_CODE 0xffffff /* past all values */

/* Of an architecture whose instructions vary in length. */
struct isa_long_code {
	u8 bytes[15]; /* padded with zeros */
	u8 size;
};

static inline const struct isa_miss *isa_miss_after(const struct isa_miss *miss)
{
	return (const void *)(miss->value + ((miss->size ?: 1) + 7) / 8);
}

static inline bool isa_miss_is_code(const struct isa_miss *miss)
{
	return !miss->size || miss->at == ISA_LONG_CODE;
}

/* NULL for any other kind of miss. */
static inline const struct isa_long_code *isa_miss_long_code(const struct isa_miss *miss)
{
	return miss->size && miss->at == ISA_LONG_CODE ? (const void *)(miss->value + 1) : NULL;
}

#endif
