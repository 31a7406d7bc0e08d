/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Stores that the hardware cannot be left to make. A trap between a load-exclusive and its store
 * fails the store for ever, so the store becomes a compare-and-swap against what the load saw. An
 * atomic that discards the old value leaves it in no register for us to record.
 */
#ifndef TIPTOE_ATOMICS_H
#define TIPTOE_ATOMICS_H

#include "thread.h"

enum tiptoe_atomic_outcome {
	TIPTOE_ATOMIC_FOR_HARDWARE,
	TIPTOE_ATOMIC_FAULTED, /* call tiptoe_atomic_fault_in() and try again */
	TIPTOE_ATOMIC_FAILED, /* a store-exclusive that stored nothing */
	TIPTOE_ATOMIC_STORED,
};

struct tiptoe_atomic_store {
	struct a64_atomic operands;
	u64 old[2];
	u64 new[2];
};

/* Of a translation that an `at` instruction left in PAR_EL1. One that failed counts as a device. */
static inline u8 tiptoe_memory_attributes(u64 par)
{
	return par & SYS_PAR_EL1_F ? MAIR_ATTR_DEVICE_nGnRnE : par >> 56;
}

static inline bool tiptoe_is_ordinary_memory(u64 par)
{
	return tiptoe_memory_attributes(par) == MAIR_ATTR_NORMAL ||
	       tiptoe_memory_attributes(par) == MAIR_ATTR_NORMAL_TAGGED;
}

/* Context: Trap hook. */

/*
 * Stores @new if memory holds @old, and leaves what it held in @old. Returns 1 if it stored, 0 if
 * not, or -EFAULT. Fully ordered, which is at least what any of these instructions promises.
 */
int tiptoe_user_cmpxchg(u64 addr, u32 size, u64 old[2], const u64 new[2]);

/* Call just before a load-exclusive from @addr runs. */
void tiptoe_atomic_before_load(struct tiptoe_thread *thread, u64 addr);

/* Runs the prepared instruction, but leaves pc. */
enum tiptoe_atomic_outcome tiptoe_atomic_emulate(struct tiptoe_thread *thread,
						 struct a64_regs *regs,
						 struct tiptoe_atomic_store *store);

/* Makes the page writable, or has the thread take the fault. Context: Task work. */
void tiptoe_atomic_fault_in(struct tiptoe_arch_thread *arch);

#endif
