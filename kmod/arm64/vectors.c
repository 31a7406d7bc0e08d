// SPDX-License-Identifier: GPL-2.0-only
/*
 * The registers are in the CPU unless TIF_FOREIGN_FPSTATE is set. A context switch or a softirq that
 * uses NEON can set it at any time, so interrupts are off from the test to the last read.
 */
#include "vectors.h"

#include <asm/fpsimd.h>
#include <linux/irqflags.h>
#include <linux/sched.h>

#include "compat.h"

#define Z_COUNT 32
#define PREDICATE_COUNT 17 /* with FFR */
#define LOW_NUMBERS "0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15"
#define HIGH_NUMBERS "16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31"

static size_t sve_size(u32 vl)
{
	return Z_COUNT * vl + PREDICATE_COUNT * (vl / 8);
}

static bool saved_as_sve(void)
{
	return system_supports_sve() && tiptoe_is_saved_as_sve() && current->thread.sve_state;
}

/* Plain stores, unlike st1, are allowed in streaming mode too. */
static void read_live_vectors(struct a64_vectors *vectors)
{
	asm volatile(".arch_extension fp\n"
		     ".irp n," LOW_NUMBERS "," HIGH_NUMBERS "\n"
		     "str q\\n, [%0, #16 * \\n]\n"
		     ".endr\n"
		     :
		     : "r"(vectors)
		     : "memory");
}

void tiptoe_read_vectors(struct a64_vectors *vectors)
{
	struct thread_struct *thread = &current->thread;
	unsigned long flags;

	local_irq_save(flags);
	if (likely(!test_thread_flag(TIF_FOREIGN_FPSTATE))) {
		read_live_vectors(vectors);
	} else if (saved_as_sve()) {
		for (int i = 0; i < Z_COUNT; i++)
			memcpy(vectors->v[i],
			       (void *)thread->sve_state + i * thread_get_cur_vl(thread),
			       sizeof(vectors->v[i]));
	} else {
		memcpy(vectors, thread->uw.fpsimd_state.vregs, sizeof(*vectors));
	}
	local_irq_restore(flags);
}

/* FFR can be read only through a predicate, so p0 is borrowed and put back. */
static void read_live_sve(struct a64_sve *sve)
{
	asm volatile(".arch_extension sve\n"
		     ".irp n," LOW_NUMBERS "," HIGH_NUMBERS "\n"
		     "str z\\n, [%0, #\\n, mul vl]\n"
		     ".endr\n"
		     ".irp n," LOW_NUMBERS "\n"
		     "str p\\n, [%1, #\\n, mul vl]\n"
		     ".endr\n"
		     "rdffr p0.b\n"
		     "str p0, [%1, #16, mul vl]\n"
		     "ldr p0, [%1]\n"
		     :
		     : "r"(sve->bytes), "r"(sve->bytes + Z_COUNT * sve->vl)
		     : "memory");
}

bool tiptoe_read_sve(struct a64_sve *sve, const struct a64_vectors *vectors)
{
	unsigned long flags;
	bool live, readable;

	sve->vl = thread_get_sve_vl(&current->thread);
	if (!system_supports_sve() || sve->vl < sizeof(vectors->v[0]) || sve->vl > A64_MAX_VL)
		return false;
	local_irq_save(flags);
	live = !test_thread_flag(TIF_FOREIGN_FPSTATE);
	readable = !tiptoe_is_streaming(live);
	if (readable && live && test_thread_flag(TIF_SVE)) {
		read_live_sve(sve);
	} else if (readable && !live && saved_as_sve()) {
		memcpy(sve->bytes, current->thread.sve_state, sve_size(sve->vl));
	} else {
		/* The thread's first SVE instruction will find all but the V registers zero. */
		memset(sve->bytes, 0, sve_size(sve->vl));
		for (int i = 0; i < Z_COUNT; i++)
			memcpy(sve->bytes + i * sve->vl, vectors->v[i], sizeof(vectors->v[i]));
	}
	local_irq_restore(flags);
	return readable;
}

void tiptoe_write_vectors(const struct a64_vectors *vectors, u32 mask)
{
	asm volatile(".arch_extension fp\n"
		     ".irp n," LOW_NUMBERS "," HIGH_NUMBERS "\n"
		     "tbz %w1, #\\n, 1f\n"
		     "ldr q\\n, [%0, #16 * \\n]\n"
		     "1:\n"
		     ".endr\n"
		     :
		     : "r"(vectors), "r"(mask)
		     : "memory");
}

/* FFR is written through p0, which must then be loaded too. */
void tiptoe_write_sve(const struct a64_sve *sve, u32 mask, u32 predicates)
{
	asm volatile(".arch_extension sve\n"
		     ".irp n," LOW_NUMBERS "," HIGH_NUMBERS "\n"
		     "tbz %w2, #\\n, 1f\n"
		     "ldr z\\n, [%0, #\\n, mul vl]\n"
		     "1:\n"
		     ".endr\n"
		     "tbz %w3, #16, 1f\n"
		     "ldr p0, [%1, #16, mul vl]\n"
		     "wrffr p0.b\n"
		     "1:\n"
		     ".irp n," LOW_NUMBERS "\n"
		     "tbz %w3, #\\n, 1f\n"
		     "ldr p\\n, [%1, #\\n, mul vl]\n"
		     "1:\n"
		     ".endr\n"
		     :
		     : "r"(sve->bytes), "r"(sve->bytes + Z_COUNT * sve->vl), "r"(mask),
		       "r"(predicates | predicates >> 16)
		     : "memory");
}
