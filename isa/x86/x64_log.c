// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The loop for a thread that is recorded: nothing is logged but what misses the caches. */
#define LOOP_MODE X64_LOGS

#include "x64_loop_body.h"

void x64_run_logging(struct x64_cpu *cpu, struct isa_run *run)
{
	run_loop(cpu, run);
}

void x64_log_uppers(struct x64_cpu *cpu, const u64 (*uppers)[2])
{
	struct x64_cache *cache = cpu->cache;

	for (u32 i = 0; i < X64_VECTORS; i++) {
		const u32 at = __builtin_offsetof(struct isa_values, wide) + i * sizeof(*uppers);

		if (isa_update(&cache->values, at, sizeof(*uppers), uppers[i]) ||
		    cache->is_unsure_of_uppers)
			cpu->cursor = isa_log_bytes(cpu->cursor, cpu->index, at, sizeof(*uppers),
						    uppers[i]);
	}
	cache->is_unsure_of_uppers = false;
	cpu->uppers = (void *)cache->values.wide;
}

/* An instruction that fails has logged no load. */
void x64_log_take_back(struct x64_cpu *cpu)
{
	struct x64_cached_code *cached = x64_cached_at(&cpu->cache->code, cpu->regs[X64_IP]);

	if (cached->op.kind)
		x64_forget_code(cached);
	cpu->cache->is_unsure_of_uppers |= !!cpu->uppers;
}
