// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "x64_code_cache.h"

#include "x64_quick.h"

/* Whether the two were decoded from the same bytes, where those overlap. */
static bool continues(const struct x64_cached_code *before, const struct x64_cached_code *cached)
{
	const u32 length = before->op.length;
	const unsigned __int128 old = (unsigned __int128)before->code[1] << 64 | before->code[0];
	const unsigned __int128 new = (unsigned __int128)cached->code[1] << 64 | cached->code[0];

	return before->op.kind && !x64_is_branch(before->op.kind) &&
	       x64_cached_pc(before) + length == x64_cached_pc(cached) &&
	       !((old >> 8 * length ^ new) << 8 * length);
}

static void decode(const struct x64_cpu *cpu, struct x64_code_cache *cache, u32 place)
{
	struct x64_cached_code *cached = &cache->kept[place];
	u32 offset = 0;

	x64_decode(&cached->op, (const u8 *)cached->code, x64_cached_pc(cached), cpu->features);
	x64_choose_form(&cached->op, (const u8 *)cached->code, &cpu->model);
	if (place && cached->op.kind && continues(cached - 1, cached))
		offset = cache->offsets[place - 1] + cached[-1].op.length;
	cache->offsets[place] = offset + cached->op.length <= X64_CHAIN_BYTES ? offset : 0;
	cache->offsets[place + 1] = 0;
}

struct x64_cached_code *x64_cache_code(const struct x64_cpu *cpu, struct x64_code_cache *cache,
				       u64 tag, const u64 code[2], u32 size)
{
	u16 *place = &cache->places[tag % ISA_LONG_CODE_CACHE];
	struct x64_cached_code *cached = &cache->kept[*place];
	u64 differs;

	if ((cached->tag ^ tag) % ISA_LONG_CODE_CACHE || !cached->tag) {
		*place = cache->count++ % X64_KEPT_CODE;
		cached = &cache->kept[*place];
	}
	differs = (cached->tag ^ tag) % ISA_SALT_STEP | (cached->code[0] ^ code[0]) |
		  (cached->code[1] ^ code[1]);
	cached->tag = tag;
	/* At a new segment, only the salt is new. */
	if (differs) {
		cached->code[0] = code[0];
		cached->code[1] = code[1];
		decode(cpu, cache, *place);
	}
	cached->op.is_chained = cache->offsets[*place] != 0;
	cached[1].op.is_chained =
		cache->offsets[*place + 1] && cached[1].tag == tag + cached->op.length;
	if (cached->op.length <= size)
		return cached;
	x64_forget_code(cached);
	return NULL;
}
