/* SPDX-License-Identifier: GPL-2.0-only */
/* The calling thread's vector and mask registers, and the layout of an xsave area. Context: Any. */
#ifndef TIPTOE_XSTATE_H
#define TIPTOE_XSTATE_H

#include "prepared.h"

#define X86_VECTOR_BYTES 64
#define X86_XSAVE_HEADER 512

struct x86_part {
	u32 offset;
	u32 size;
};

void tiptoe_xstate_init(void);

/* The features that the xsave instructions know of; none on a CPU without them. */
u64 tiptoe_xstate_features(void);

/* Of an area that holds them all. */
u32 tiptoe_xstate_size(void);

/* Where @feature, from 2 on, is in an area whose header has the compaction word @layout. */
struct x86_part tiptoe_xstate_part(unsigned int feature, u64 layout);

/* A register that the CPU lacks is zero. */
void tiptoe_read_xmm(u64 vectors[TIPTOE_X86_VECTORS][2]);
void tiptoe_read_wide(struct tiptoe_workspace *workspace, unsigned int number,
		      u8 bytes[X86_VECTOR_BYTES]);
u64 tiptoe_read_opmask(struct tiptoe_workspace *workspace, unsigned int number);

/* Context: With interrupts off, and the registers in the CPU. Those for upper halves need AVX. */
void tiptoe_read_uppers(u64 uppers[TIPTOE_X86_VECTORS][2]);
/* Those in @with_uppers lose all that is above them. The others keep it. */
void tiptoe_write_vectors(const u64 (*xmm)[2], u32 without_uppers, const u64 (*uppers)[2],
			  u32 with_uppers);

static inline void tiptoe_zero_uppers(void)
{
	asm volatile("vzeroupper");
}

static inline u32 tiptoe_read_mxcsr(void)
{
	u32 mxcsr;

	asm volatile("stmxcsr %0" : "=m"(mxcsr));
	return mxcsr;
}

static inline void tiptoe_write_mxcsr(u32 mxcsr)
{
	asm volatile("ldmxcsr %0" : : "m"(mxcsr));
}

#endif
