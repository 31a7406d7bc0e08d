/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The recorder's side of the caches. Misses are appended at cpu->writes. */
#ifndef TIPTOE_A64_LOG_H
#define TIPTOE_A64_LOG_H

#include "a64_miss.h"
#include "a64_run_core.h"
#include "isa/common/isa_log.h"

/* The most that one instruction logs, but for a64_log_sve(). */
#define A64_MISS_ROOM (A64_MAX_ACCESS_BYTES + 64)

/* Starts zeroed. */
struct a64_cache {
	struct isa_values values; /* first, for the shortest code */
	u64 salt; /* is in each tag of code */
	struct a64_cached_code {
		u64 entry;
		u64 tag; /* a replay has no tags; these make each new address a miss, so it gets a name */
	} code[ISA_CODE_CACHE];
	u64 unsure_lengths; /* a bit for each vector length whose registers a replay may lack */
};

void a64_log_code(struct a64_cpu *cpu, u64 entry);
/* For the instruction that has just run. */
void a64_log_accesses(struct a64_cpu *cpu);
/* When a run first needs these registers. False if there is no room. */
bool a64_log_sve(struct a64_cpu *cpu, const struct a64_sve *sve);
/* For a run without an instruction, whose misses are not kept. */
void a64_log_take_back(struct a64_cpu *cpu);

#endif
