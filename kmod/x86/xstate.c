// SPDX-License-Identifier: GPL-2.0-only
/*
 * The registers are in the CPU unless TIF_NEED_FPU_LOAD is set. A context switch or an interrupt that
 * uses them can set it at any time, so interrupts are off from the test to the last read.
 */
#include "xstate.h"

#include <asm/fpu/api.h>
#include <asm/fpu/xcr.h>
#include <asm/fpu/xstate.h>

#include "compat.h"

#define FEATURES 32
#define XSTATE_LEAF 13
#define ALIGNED_PART BIT(1)
#define FIRST_PART (X86_XSAVE_HEADER + 64)

static u64 features __read_mostly;
static u64 aligned_parts __read_mostly;
static struct x86_part parts[FEATURES] __read_mostly;

void tiptoe_xstate_init(void)
{
	if (boot_cpu_has(X86_FEATURE_OSXSAVE))
		features = (u32)xgetbv(XCR_XFEATURE_ENABLED_MASK);
	for (int i = XFEATURE_YMM; i < FEATURES; i++) {
		u32 flags, unused;

		if (!(features & BIT(i)))
			continue;
		cpuid_count(XSTATE_LEAF, i, &parts[i].size, &parts[i].offset, &flags, &unused);
		aligned_parts |= flags & ALIGNED_PART ? BIT(i) : 0;
	}
}

u64 tiptoe_xstate_features(void)
{
	return features;
}

u32 tiptoe_xstate_size(void)
{
	u32 size = FIRST_PART;

	for (int i = XFEATURE_YMM; i < FEATURES; i++)
		size = max(size, parts[i].offset + parts[i].size);
	return size;
}

struct x86_part tiptoe_xstate_part(unsigned int feature, u64 layout)
{
	u32 offset = FIRST_PART;

	if (!(layout & XCOMP_BV_COMPACTED_FORMAT))
		return parts[feature];
	for (int i = XFEATURE_YMM; i <= feature; i++) {
		if (layout & aligned_parts & BIT(i))
			offset = ALIGN(offset, 64);
		if (layout & BIT(i) && i < feature)
			offset += parts[i].size;
	}
	return (struct x86_part){ offset, parts[feature].size };
}

static const struct xregs_state *saved_area(void)
{
	return &tiptoe_fpu()->fpstate->regs.xsave;
}

/* A feature in its first state is all zeros, and is not saved. */
static void copy_feature(void *to, const struct xregs_state *area, unsigned int feature, u32 at,
			 u32 size)
{
	bool is_saved = features ? area->header.xfeatures & features & BIT(feature) :
				   feature == XFEATURE_SSE;
	const void *from = area->i387.xmm_space;

	if (is_saved && feature != XFEATURE_SSE)
		from = (void *)area + tiptoe_xstate_part(feature, area->header.xcomp_bv).offset;
	if (is_saved)
		memcpy(to, from + at, size);
	else
		memset(to, 0, size);
}

void tiptoe_read_xmm(u64 vectors[TIPTOE_X86_VECTORS][2])
{
	unsigned long flags;

	local_irq_save(flags);
	if (unlikely(test_thread_flag(TIF_NEED_FPU_LOAD)))
		copy_feature(vectors, saved_area(), XFEATURE_SSE, 0, TIPTOE_X86_VECTORS * 16);
	else
		asm volatile(".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n"
			     "movups %%xmm\\n, 16 * \\n(%0)\n"
			     ".endr\n"
			     :
			     : "r"(vectors)
			     : "memory");
	local_irq_restore(flags);
}

void tiptoe_read_uppers(u64 uppers[TIPTOE_X86_VECTORS][2])
{
	asm volatile(".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n"
		     "vextractf128 $1, %%ymm\\n, 16 * \\n(%0)\n"
		     ".endr\n"
		     :
		     : "r"(uppers)
		     : "memory");
}

/* An upper half of zeros is not written, so that the CPU can go on treating it as unused. */
void tiptoe_write_vectors(const u64 (*xmm)[2], u32 without_uppers, const u64 (*uppers)[2],
			  u32 with_uppers)
{
	u32 nonzero = 0;

	for (u32 left = with_uppers; left; left &= left - 1)
		nonzero |= uppers[__ffs(left)][0] | uppers[__ffs(left)][1] ? left & -left : 0;
	asm volatile(".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n"
		     "	testl $1 << \\n, %[without]\n"
		     "	jz 1f\n"
		     "	movups 16 * \\n(%[xmm]), %%xmm\\n\n"
		     "1:	testl $1 << \\n, %[with]\n"
		     "	jz 2f\n"
		     "	vmovups 16 * \\n(%[xmm]), %%xmm\\n\n"
		     "	testl $1 << \\n, %[nonzero]\n"
		     "	jz 2f\n"
		     "	vinsertf128 $1, 16 * \\n(%[uppers]), %%ymm\\n, %%ymm\\n\n"
		     "2:\n"
		     ".endr\n"
		     :
		     : [xmm] "r"(xmm), [uppers] "r"(uppers), [without] "r"(without_uppers),
		       [with] "r"(with_uppers), [nonzero] "r"(nonzero)
		     : "cc", "memory");
}

static void read_feature(struct tiptoe_workspace *workspace, void *to, unsigned int feature, u32 at,
			 u32 size)
{
	struct xregs_state *scratch = (void *)PTR_ALIGN(&workspace->xsave_area[0], 64);
	unsigned long flags;

	if (!(features & BIT(feature)) || parts[feature].offset + parts[feature].size > SZ_4K) {
		memset(to, 0, size);
		return;
	}
	local_irq_save(flags);
	if (test_thread_flag(TIF_NEED_FPU_LOAD)) {
		copy_feature(to, saved_area(), feature, at, size);
	} else {
		asm volatile("xsave64 (%0)"
			     :
			     : "r"(scratch), "a"(1U << feature), "d"(0)
			     : "memory");
		copy_feature(to, scratch, feature, at, size);
	}
	local_irq_restore(flags);
}

void tiptoe_read_wide(struct tiptoe_workspace *workspace, unsigned int number,
		      u8 bytes[X86_VECTOR_BYTES])
{
	u64 xmm[TIPTOE_X86_VECTORS][2];

	if (number >= TIPTOE_X86_VECTORS) {
		read_feature(workspace, bytes, XFEATURE_Hi16_ZMM,
			     number % TIPTOE_X86_VECTORS * X86_VECTOR_BYTES, X86_VECTOR_BYTES);
		return;
	}
	tiptoe_read_xmm(xmm);
	memcpy(bytes, xmm[number], 16);
	read_feature(workspace, bytes + 16, XFEATURE_YMM, number * 16, 16);
	read_feature(workspace, bytes + 32, XFEATURE_ZMM_Hi256, number * 32, 32);
}

u64 tiptoe_read_opmask(struct tiptoe_workspace *workspace, unsigned int number)
{
	u64 mask;

	read_feature(workspace, &mask, XFEATURE_OPMASK, number * sizeof(mask), sizeof(mask));
	return mask;
}
