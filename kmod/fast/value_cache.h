/* SPDX-License-Identifier: GPL-2.0-only */
/* The caches that a replay of the interpreter's runs keeps too: see isa/common/isa_miss.h. */
#ifndef TIPTOE_VALUE_CACHE_H
#define TIPTOE_VALUE_CACHE_H

#include "fast/interpreter.h"

struct tiptoe_address_space;

struct tiptoe_value_cache {
	u32 runs, instructions; /* since it was empty */
	u64 first_byte; /* of its space's, at that time */
	u32 new_code; /* as last seen */
	struct tiptoe_arch_cache contents;
};

/* Before a run: empties it, if @must_reset or a segment is due. Context: Trap hook. */
void tiptoe_value_cache_prepare(struct tiptoe_value_cache *cache,
				const struct tiptoe_address_space *space, bool must_reset);

#endif
