/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* A64's part of the log's format. */
#ifndef TIPTOE_A64_MISS_H
#define TIPTOE_A64_MISS_H

#include "a64.h"
#include "isa/common/isa_miss.h"

#define A64_LONGEST_RUN 2048

/* A run logs SVE's registers when it first needs them. */
_Static_assert(sizeof(((struct a64_sve *)0)->bytes) == ISA_WIDE_BYTES, "they fill their cache");

static inline u32 a64_code_slot(u64 pc)
{
	return pc / 4 % ISA_CODE_CACHE;
}

/* A signature depends on a secret, so it counts as a word that is loaded from this address. */
static inline u64 a64_signature_address(bool key_b, u64 pointer, u64 modifier)
{
	return ((pointer + key_b) * 0x9e3779b97f4a7c15ULL + modifier) * 0xd6e8feb86659fd93ULL >>
	       40 << 3;
}

#endif
