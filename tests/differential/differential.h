/* SPDX-License-Identifier: MIT */
/* Runs random A64 instructions on random states, so that our decoders can be checked against a CPU. */
#ifndef DIFFERENTIAL_H
#define DIFFERENTIAL_H

#include <stddef.h>

#include "isa/a64/a64_decode.h"
#include "tests/include/random_a64.h"

/* The only data that an instruction can reach. It is below 4 GiB for gathers of 32-bit lanes. */
#define BUFFER_ADDR 0x40000000UL
#define BUFFER_SIZE 8192
#define BUFFER ((u8 *)BUFFER_ADDR)

#define UNTAGGED(addr) ((addr) & ~(0xffUL << 56))
#define FIELD(code, low) (((code) >> (low)) & 31)

struct cpu {
	struct a64_regs regs;
	struct a64_sve sve;
};

/* What a group must be seen to do, or its test has proved nothing. */
enum outcome {
	NO_ACCESS,
	READS,
	WRITES,
	READS_AND_WRITES,
	OUTCOMES
};

/* What random bits alone would hardly ever get right. */
enum setup {
	PLAIN,
	SIGNED_BASE,
	MONITOR,
	COMPARE,
	BLOCK,
	LANES,
	SPECULATIVE_LANES,
};

struct group {
	const char *name;
	const char *pattern; /* bit 31 first; a dot is random, and spaces are ignored */
	unsigned int outcomes; /* a set of 1 << enum outcome */
	enum setup setup;
};

struct part {
	const char *name;
	u64 hwcap2; /* what the CPU needs, if it is a late extension */
	const struct group *groups;
};

struct trial {
	u32 prelude; /* runs first, and changes no register */
	u32 code;
	bool void_lanes; /* FFR starts partly false */
	struct cpu before;
	struct cpu after;
	u8 memory[BUFFER_SIZE]; /* before */
};

/* cpu.c */
void cpu_init(void);
u64 cpu_pc(bool above_buffer);
u32 cpu_zva_size(void);
u64 cpu_sign(u64 pointer, bool key_b);
/* Runs @trial on what BUFFER holds. Returns 0, or a signal and its address. */
int cpu_run(const struct trial *trial, struct cpu *after, u64 *fault_addr);

/* groups.c: this list and each list of groups end with a NULL name. */
extern const struct part parts[];

/* trial.c */
void seed_trials(u64 seed);
/* Makes up an instruction and a state, and runs it. Returns false if the CPU refused. */
bool run_trial(const struct group *group, enum sharing sharing, u32 vl, struct trial *trial);

/* check_accesses.c: exits if the decoder is wrong. Returns OUTCOMES if it gave up, and had reason to. */
enum outcome check_trial(const struct trial *trial);

/* Each checks one decoder on @count instructions a group, and returns whether it passed. */
bool test_accesses(const char *part, u32 vl, unsigned long count);
bool test_vectors(u32 vl, unsigned long count);
bool test_flows(u32 vl, unsigned long count);

static inline bool is_copy(u32 code)
{
	return a64_is_copy_or_set(code) && (code >> 22 & 3) != 3;
}

static inline size_t sve_size(u32 vl)
{
	return (size_t)32 * vl + 17 * vl / 8;
}

#endif
