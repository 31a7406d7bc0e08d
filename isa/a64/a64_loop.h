/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * The interpreter's loops. A run goes on until its limit, or until an instruction needs the hardware
 * or the machine. Under emulation every conditional branch is expensive, so the tests are merged.
 */
#ifndef TIPTOE_A64_LOOP_H
#define TIPTOE_A64_LOOP_H

#include "a64_run_core.h"

/* Aligned to stay within a page: under emulation, a branch to another page costs as much as a call. */
#define A64_LOOP __attribute__((__noinline__, __aligned__(4096)))
#define A64_LIKELY(x) __builtin_expect(!!(x), 1)
#define A64_UNLIKELY(x) __builtin_expect(!!(x), 0)
/* Rarer than any path of any inlined handler, so that it is what overflows a loop's page. */
#if __GNUC__ >= 9 || __clang_major__ >= 11
#define A64_RARELY(x) __builtin_expect_with_probability(!!(x), 0, 0.9999)
#else
#define A64_RARELY(x) A64_UNLIKELY(x)
#endif
#define A64_ONCE(x) (*(volatile __typeof__(x) *)&(x))

/*
 * An entry is an instruction, and above it its form and its handler's distance from a64_refuse().
 * It is one word, so all threads share caches of them without a lock.
 */
#define A64_FORM_SHIFT 32
#define A64_HANDLER_SHIFT 37
#define A64_CACHE_BITS 14
#define A64_UNREADABLE 1 /* an entry that is refused: it names an unallocated instruction */

/* Keyed by the instruction itself, so it never goes stale. All CPUs must have the same features. */
extern u64 a64_entries[1 << A64_CACHE_BITS];

/* The caller sets the first three. */
struct a64_run {
	void *cursor; /* where the next miss or write goes */
	void *full; /* the run ends once @cursor is past this */
	u32 left; /* instructions that it may yet run */
	u32 last_code; /* it may be 0 if that was no branch */
	u64 last_pc;
	bool needs_hardware; /* for the instruction at pc */
};

bool a64_refuse(struct a64_cpu *cpu, u32 code);
int a64_check_landing(const struct a64_cpu *cpu); /* 1 or 0, or -1 if pc cannot be read */
u64 a64_make_entry(u32 code, u64 features);
/* The number of @code's form in a64_follow.h, or 0. @code has a handler. */
u32 a64_form_of(u32 code);

/* Runs without records, and keeps only the accesses that write. */
void a64_run_following(struct a64_cpu *cpu, struct a64_run *run);
/* Logs what misses cpu->cache. Once @run is full, it takes an instruction for one that needs the hardware. */
void a64_run_logging(struct a64_cpu *cpu, struct a64_run *run);

A64_INLINE u64 *a64_entry_slot(u32 code)
{
	return &a64_entries[code * 0x61c88647U >> (32 - A64_CACHE_BITS)];
}

A64_INLINE u64 a64_entry_of(u32 code, u64 features)
{
	u64 entry = A64_ONCE(*a64_entry_slot(code));

	return (u32)entry == code ? entry : a64_make_entry(code, features);
}

A64_INLINE a64_handler a64_handler_in(u64 entry)
{
	return (a64_handler)((u64)a64_refuse + ((s64)entry >> A64_HANDLER_SHIFT));
}

/* BTI's check of the branch that led to pc. */
A64_INLINE bool a64_may_land(const struct a64_cpu *cpu, struct a64_run *run)
{
	int lands = A64_RARELY(cpu->btype && cpu->guarded) ? a64_check_landing(cpu) : 1;

	if (!lands)
		run->needs_hardware = true;
	return lands > 0;
}

/* Whether the machine must see the instruction that has just run, which was @code. */
A64_INLINE bool a64_ends_run(struct a64_cpu *cpu, u32 code)
{
	return A64_RARELY(cpu->regs.x[A64_ZR] - cpu->usual_sp >= cpu->usual_sp_size) &&
	       cpu->machine->ends_run(cpu, code);
}

#endif
