/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * The interpreter's loops. A run goes on until its limit, or until an instruction needs the hardware
 * or the machine. Under emulation every conditional branch is expensive, so the tests are merged.
 */
#ifndef TIPTOE_A64_LOOP_H
#define TIPTOE_A64_LOOP_H

#include "a64_run_core.h"
#include "isa/common/isa_run.h"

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

bool a64_refuse(struct a64_cpu *cpu, u32 code);
int a64_check_landing(const struct a64_cpu *cpu); /* 1 or 0, or -1 if pc cannot be read */
u64 a64_make_entry(u32 code, u64 features);
/* The number of @code's form in a64_follow.h, or 0. @code has a handler. */
u32 a64_form_of(u32 code);

/* Runs without records, and keeps only the accesses that write. */
void a64_run_following(struct a64_cpu *cpu, struct isa_run *run);
/* Logs what misses cpu->cache. Once @run is full, it takes an instruction for one that needs the hardware. */
void a64_run_logging(struct a64_cpu *cpu, struct isa_run *run);

ISA_INLINE u64 *a64_entry_slot(u32 code)
{
	return &a64_entries[code * 0x61c88647U >> (32 - A64_CACHE_BITS)];
}

ISA_INLINE u64 a64_entry_of(u32 code, u64 features)
{
	u64 entry = ISA_ONCE(*a64_entry_slot(code));

	return (u32)entry == code ? entry : a64_make_entry(code, features);
}

ISA_INLINE a64_handler a64_handler_in(u64 entry)
{
	return (a64_handler)((u64)a64_refuse + ((s64)entry >> A64_HANDLER_SHIFT));
}

/* BTI's check of the branch that led to pc. */
ISA_INLINE bool a64_may_land(const struct a64_cpu *cpu, struct isa_run *run)
{
	int lands = ISA_RARELY(cpu->btype && cpu->guarded) ? a64_check_landing(cpu) : 1;

	if (!lands)
		run->needs_hardware = true;
	return lands > 0;
}

/* Whether the machine must see the instruction that has just run, which was @code. */
ISA_INLINE bool a64_ends_run(struct a64_cpu *cpu, u32 code)
{
	return ISA_RARELY(cpu->regs.x[A64_ZR] - cpu->usual_sp >= cpu->usual_sp_size) &&
	       cpu->machine->ends_run(cpu, code);
}

#endif
