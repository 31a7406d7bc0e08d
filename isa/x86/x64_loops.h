/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The interpreter's loops. A run goes on until its limit, or until an instruction needs the hardware. */
#ifndef TIPTOE_X64_LOOPS_H
#define TIPTOE_X64_LOOPS_H

#include "isa/common/isa_log.h"
#include "x64_code_cache.h"

/* The most that one instruction logs: its code, the upper halves, and a load across the cache's end. */
#define X64_MISS_ROOM (4 * 8 + X64_VECTORS * 3 * 8 + X64_LONGEST_STRETCH + 4 * 8)

/* Starts zeroed. */
struct x64_cache {
	struct isa_values values; /* first, for the shortest code */
	u64 salt; /* is in each tag */
	bool is_unsure_of_uppers; /* a replay may lack those in @values */
	struct x64_code_cache code;
};

_Static_assert(sizeof(struct x64_cache) < (2 << 20) - 64,
	       "the kernel would round it up to twice that");

/* The run's last_code is then an enum x64_kind. */

/* Runs without records, and keeps only the accesses that write. */
void x64_run_following(struct x64_cpu *cpu, struct isa_run *run);
/* Logs what misses cpu->cache. Once @run is full, it takes an instruction for one that needs the hardware. */
void x64_run_logging(struct x64_cpu *cpu, struct isa_run *run);

/* For fetch_uppers() in a run that logs. From then on, those in the cache are the registers. */
void x64_log_uppers(struct x64_cpu *cpu, const u64 (*uppers)[2]);
/* For a run without an instruction, whose misses are not kept. */
void x64_log_take_back(struct x64_cpu *cpu);

#endif
