// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The loop for a thread that is recorded: nothing is logged but what misses the caches. */
#define A64_LOGS true

#include "a64_follow_loop.h"

static __attribute__((__noinline__)) u64 miss_code(struct a64_cpu *cpu, u32 code)
{
	u64 entry = a64_entry_of(code, cpu->features);

	if (a64_handler_in(entry) == a64_refuse)
		return entry;
	if ((void *)cpu->writes > cpu->full)
		return A64_UNREADABLE;
	a64_log_code(cpu, entry);
	return entry;
}

ISA_INLINE bool fetch(struct a64_cpu *cpu, u64 pc, struct fetching from, u64 *entry)
{
	const struct a64_cached_code *cached = &from.code[a64_code_slot(pc)];
	u64 code;
	/* Reading needs no right to execute, which another thread may be taking away. */
	u32 failed = a64_read(cpu, pc, 4, &code) ^ 1;

	failed |= ISA_ONCE(*from.changes) ^ from.generation;
	*entry = cached->entry;
	if (!ISA_RARELY(((u32)*entry ^ (u32)code) | failed | (cached->tag ^ from.salt ^ pc)))
		return true;
	if (failed)
		return false;
	*entry = miss_code(cpu, code);
	return true;
}

ISA_INLINE void keep_accesses(struct a64_cpu *cpu)
{
	a64_log_accesses(cpu);
}

void a64_run_logging(struct a64_cpu *cpu, struct isa_run *run)
{
	cpu->full = run->full;
	cpu->limit = run->left;
	run_windows(cpu, run);
}
