// SPDX-License-Identifier: GPL-2.0-only
#include "fast/value_cache.h"

#include <linux/sizes.h>

#include "address_space.h"
#include "memory/code_maps.h"

/* A longer segment makes a smaller log, and a slower seek. */
#define SEGMENT_INSTRUCTIONS SZ_2M

static void forget_code(struct tiptoe_arch_cache *contents)
{
	contents->salt += ISA_SALT_STEP;
	if (!contents->salt)
		memset(&contents->code, 0, sizeof(contents->code));
}

/* x86's memset() goes byte by byte under emulation, and Android need not export memset64(). */
static void forget_values(struct isa_values *values)
{
	if (IS_ENABLED(CONFIG_X86))
		memset64((u64 *)values, 0, sizeof(*values) / sizeof(u64));
	else
		memset(values, 0, sizeof(*values));
}

void tiptoe_value_cache_prepare(struct tiptoe_value_cache *cache,
				const struct tiptoe_address_space *space, bool must_reset)
{
	const u64 bytes = READ_ONCE(space->bytes);
	const u32 new_code = tiptoe_maps_new_code();

	if (cache->runs && (must_reset || cache->instructions >= SEGMENT_INSTRUCTIONS ||
			    bytes - cache->first_byte >= TIPTOE_SEGMENT_BYTES)) {
		forget_values(&cache->contents.values);
		forget_code(&cache->contents);
		cache->runs = cache->instructions = 0;
	} else if (cache->new_code != new_code) {
		/* Another library may have the same bytes at the same address, and needs its own names. */
		forget_code(&cache->contents);
	}
	cache->new_code = new_code;
	if (!cache->runs)
		cache->first_byte = bytes;
}
