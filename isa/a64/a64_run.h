/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * The interpreter of the fast engine. Pure integer C over a copy of the registers, so that the host
 * can test it. It runs only what it understands in full, and leaves the rest to the hardware.
 */
#ifndef TIPTOE_A64_RUN_H
#define TIPTOE_A64_RUN_H

#include "a64_decode.h"

/* The low half of AT_HWCAP, and above it the low half of AT_HWCAP2. */
#define A64_HAS_FP (1ULL << 0)
#define A64_HAS_ASIMD (1ULL << 1)
#define A64_HAS_AES (1ULL << 3)
#define A64_HAS_PMULL (1ULL << 4)
#define A64_HAS_SHA1 (1ULL << 5)
#define A64_HAS_SHA2 (1ULL << 6)
#define A64_HAS_CRC32 (1ULL << 7)
#define A64_HAS_ATOMICS (1ULL << 8)
#define A64_HAS_LRCPC (1ULL << 15)
#define A64_HAS_SHA3 (1ULL << 17)
#define A64_HAS_SHA512 (1ULL << 21)
#define A64_HAS_SVE (1ULL << 22)
#define A64_HAS_USCAT (1ULL << 25)
#define A64_HAS_ILRCPC (1ULL << 26)
#define A64_HAS_PACA (1ULL << 30)
#define A64_HAS_BTI (1ULL << (32 + 17))
/* No hwcap: a prologue of up to A64_SHORT_MOPS bytes within a page does all the work, by option A. */
#define A64_HAS_SHORT_MOPS (1ULL << 63)
#define A64_SHORT_MOPS (A64_MAX_ACCESS_BYTES / 2)

#define A64_FFR 16 /* as a predicate's number */

/* Each access takes its address, its size and direction, and its value padded to whole words. */
#define A64_ACCESS_WORDS (A64_MAX_ACCESSES * 3 + A64_MAX_ACCESS_BYTES / 8)
#define A64_KNOWN_PAGES 512

/* See a64_follow.h. */
#ifndef A64_FOLLOWS
#define A64_FOLLOWS false
#endif
#ifndef A64_REPLAYS
#define A64_REPLAYS false /* then all memory is ordinary, and no pair is atomic */
#endif
#ifndef A64_LOGS
#define A64_LOGS false
#endif

struct a64_cache;
struct a64_cpu;

/*
 * Runs @code, which is at cpu->regs.pc. Returns false to leave it to the hardware, and must then
 * have changed no register and no memory; accesses that it has recorded are forgotten. It writes
 * registers through the helpers below, each register at most once.
 */
typedef bool (*a64_handler)(struct a64_cpu *cpu, u32 code);

/* What the interpreter needs of whoever runs it. Only the loops call the last three. */
struct a64_machine {
	/* Whether the target can read the page of @addr, untagged, and it is no device's memory. */
	bool (*is_ordinary)(struct a64_cpu *cpu, u64 addr);
	/* Leaves what memory held in @old. Returns 1 if it stored, 0 if not, or less on a fault. */
	int (*compare_and_swap)(struct a64_cpu *cpu, u64 addr, u32 size, u64 old[2],
				const u64 new[2]);
	void (*before_exclusive)(struct a64_cpu *cpu, u64 addr);
	/* As pacia or pacib would. A recorder's adds the access that a64_miss.h describes. */
	bool (*sign)(struct a64_cpu *cpu, bool key_b, u64 *pointer, u64 modifier);
	/* Moves the window to pc, and sets @guarded. False ends the run. */
	bool (*move_window)(struct a64_cpu *cpu);
	/* With @tracks_sp. @use is an enum tiptoe_sp_use. */
	void (*before_sp_use)(struct a64_cpu *cpu, unsigned int use);
	/* After the branch @code, with sp outside the usual range. */
	bool (*ends_run)(struct a64_cpu *cpu, u32 code);
};

struct a64_cpu {
	struct a64_regs regs; /* pstate is not used */
	struct a64_vectors *vectors;
	u32 nzcv; /* A64_N to A64_V */
	u32 btype;
	u32 fpcr;
	u32 fpsr; /* handlers set its cumulative bits directly */
	u64 features;

	/* What the running instruction has done. */
	u64 next_pc;
	u32 changed_gprs;
	u32 changed_vectors;
	u32 access_words;
	u64 *writes; /* with A64_FOLLOWS, where the next access goes */

	/* What must go back to the hardware. A register in @written_v has nothing above bit 127. */
	u32 written_v;
	u32 written_z;
	u32 written_p;

	u32 vl; /* bytes in a Z register; 0 without SVE */
	struct a64_sve *sve; /* NULL until a64_need_sve() */
	/* Returns the SVE registers as they were when the run began, or NULL. */
	struct a64_sve *(*fetch_sve)(struct a64_cpu *cpu);

	const struct a64_machine *machine;
	struct a64_atomic *monitor;
	bool guarded; /* BTI checks branches into the running instruction's page */
	u64 pac_mask;
	u64 tpidr;
	u64 dczid;
	u64 unshared_start, unshared_size; /* memory that no other CPU can be using */
	u64 store_span; /* no store that stays within such a block can fault halfway */

	/* For the loops. The code in the window may run while *@code_changes is @code_generation. */
	u64 window_start, window_end;
	const int *code_changes;
	u32 code_generation;
	bool tracks_sp;
	u64 usual_sp, usual_sp_size;

	/* For a64_log.h. The running instruction's index in its run is @first_index + pc / 4. */
	struct a64_cache *cache;
	void *full;
	u32 first_index, limit;

	/* Outside the kernel, an address without these bits is an offset from @memory. */
	u8 *memory;
	u64 ignored_bits;

	u64 known_pages[A64_KNOWN_PAGES]; /* found to be ordinary; zero them to forget */
	u64 accesses[A64_ACCESS_WORDS];
	/* For handlers, which must keep their stack frames small. */
	u8 scratch[A64_MAX_ACCESS_BYTES] __attribute__((aligned(16)));
};

/* Each returns NULL for the hardware. The answer depends on nothing else, so it can be cached. */
a64_handler a64_decode(u32 code, u64 features);
/* Bits 28 to 25 are x111 (floating-point and SIMD arithmetic) or 0010 (all of SVE). */
a64_handler a64_decode_vector(u32 code, u64 features);

/* Register 31 is zero. For sp, read cpu->regs.x[] and write with a64_set_x_or_sp(). */
static inline u64 a64_get_x(const struct a64_cpu *cpu, u32 reg)
{
	u64 value = cpu->regs.x[reg];

	return reg == A64_ZR ? 0 : value;
}

static inline void a64_set_x_or_sp(struct a64_cpu *cpu, u32 reg, u64 value)
{
	if (!A64_FOLLOWS)
		cpu->changed_gprs |= (u32)(cpu->regs.x[reg] != value) << reg;
	cpu->regs.x[reg] = value;
}

static inline void a64_set_x(struct a64_cpu *cpu, u32 reg, u64 value)
{
	if (reg != A64_ZR)
		a64_set_x_or_sp(cpu, reg, value);
}

/* The low word, then the high one. */
static inline const u64 *a64_get_v(const struct a64_cpu *cpu, u32 reg)
{
	return cpu->vectors->v[reg];
}

static inline void a64_set_v(struct a64_cpu *cpu, u32 reg, u64 low, u64 high)
{
	u64 *v = cpu->vectors->v[reg];

	cpu->changed_vectors |= (u32)(((v[0] ^ low) | (v[1] ^ high)) != 0) << reg;
	cpu->written_v |= 1U << reg;
	v[0] = low;
	v[1] = high;
}

/* An access based on a misaligned sp faults. One test, as sp is too common a base for a cold path. */
static inline bool a64_base_is_usable(const struct a64_cpu *cpu, u32 rn)
{
	return __builtin_expect(!(cpu->regs.x[rn] & (rn + 1) / 32 * 15), 1);
}

/*
 * Each makes and records one access of 1 to A64_MAX_ACCESS_BYTES bytes, with the target's rights,
 * or returns false. Aligned elements of up to 8 bytes stay whole. A store that fails has stored
 * nothing. Before several stores, ask a64_stores_together() about all the bytes that they span:
 * then only the first can fail.
 */
bool a64_load(struct a64_cpu *cpu, u64 addr, u32 size, void *value);
bool a64_store(struct a64_cpu *cpu, u64 addr, u32 size, const void *value);

static inline bool a64_stores_together(const struct a64_cpu *cpu, u64 addr, u32 size)
{
	return __builtin_expect((addr & (cpu->store_span - 1)) + size <= cpu->store_span, 1);
}

/* Every SVE handler starts with this, even one that needs only cpu->vl: it may have to trap. */
static inline bool a64_need_sve(struct a64_cpu *cpu)
{
	if (!cpu->sve)
		cpu->sve = cpu->fetch_sve(cpu);
	return cpu->sve;
}

/* cpu->vl bytes, aligned to 16. After changing them, call a64_wrote_z(). */
static inline u8 *a64_z(struct a64_cpu *cpu, u32 reg)
{
	u8 *z = cpu->sve->bytes + (size_t)reg * cpu->vl;

	if (cpu->written_v >> reg & 1) {
		memcpy(z, cpu->vectors->v[reg], 16);
		memset(z + 16, 0, cpu->vl - 16);
		cpu->written_v &= ~(1U << reg);
		cpu->written_z |= 1U << reg;
	}
	return z;
}

static inline void a64_wrote_z(struct a64_cpu *cpu, u32 reg)
{
	u64 low[2];

	memcpy(low, cpu->sve->bytes + (size_t)reg * cpu->vl, sizeof(low));
	a64_set_v(cpu, reg, low[0], low[1]);
	cpu->written_v &= ~(1U << reg);
	cpu->written_z |= 1U << reg;
}

/* cpu->vl / 8 bytes, of p0 to p15 or A64_FFR. After changing them, call a64_wrote_p(). */
static inline u8 *a64_p(struct a64_cpu *cpu, u32 reg)
{
	return cpu->sve->bytes + (size_t)(32 * 8 + reg) * (cpu->vl / 8);
}

static inline void a64_wrote_p(struct a64_cpu *cpu, u32 reg)
{
	cpu->written_p |= 1U << reg;
}

#endif
