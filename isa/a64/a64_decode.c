// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The top of the decode tree, and the instructions that only clear memory. */
#include "a64_decode.h"

#define TAG_GRANULE 16

static bool is_system_operation(u32 code)
{
	return a64_matches(code, 0xff980000, 0xd5080000); /* sys, sysl, sysp */
}

static unsigned int classify_load_store(u32 code)
{
	if (a64_bit(code, 26))
		return A64_MEMORY | A64_VECTORS;
	if (a64_is_exclusive(code))
		return A64_MEMORY | (a64_bit(code, 22) ? A64_LOAD_EXCLUSIVE : A64_STORE_EXCLUSIVE);
	if (a64_is_read_modify_write(code) && a64_rt(code) == A64_ZR)
		return A64_MEMORY | A64_BLIND_ATOMIC;
	return A64_MEMORY;
}

static unsigned int classify_system(u32 code)
{
	/* Entering or leaving streaming mode zeroes the vectors, and a system call leaves it. */
	if (a64_is_svc(code))
		return A64_SYSCALL | A64_VECTORS;
	if (a64_matches(code, 0xfffff0ff, 0xd503407f) || /* smstart, smstop */
	    a64_matches(code, 0xffffffe0, 0xd51b4240)) /* msr svcr */
		return A64_VECTORS;
	if (a64_matches(code, 0xfffff0ff, 0xd503305f))
		return A64_CLEAR_EXCLUSIVE;
	return is_system_operation(code) ? A64_MEMORY : 0;
}

/* SME's outer products, moves and arithmetic, as opposed to its loads and stores. */
static bool is_sme_arithmetic(u32 code)
{
	return a64_matches(code, 0xbe000000, 0x80000000) ||
	       a64_matches(code, 0xfe800000, 0xa0800000);
}

unsigned int a64_classify(u32 code)
{
	u32 group = a64_bits(code, 28, 25);

	/* Integer arithmetic. */
	if ((1U << group) & (1U << 0x5 | 1U << 0x8 | 1U << 0x9 | 1U << 0xd))
		return 0;
	if ((group & 0x5) == 0x4)
		return classify_load_store(code);
	if ((group & 0xe) == 0xa)
		return a64_bits(code, 31, 25) == 0x6a ? classify_system(code) : 0;
	if ((group & 0x7) == 0x7)
		return A64_VECTORS;
	if (group == 0x2)
		return A64_VECTORS | (a64_bit(code, 31) ? A64_MEMORY | A64_SVE_MEMORY : 0);
	/* What is left is SME, or unallocated and so capable of anything. */
	return A64_VECTORS | (is_sme_arithmetic(code) ? 0 : A64_MEMORY);
}

static bool zero_block(const struct a64_step *step)
{
	u64 addr = a64_x(step->before->regs, a64_rt(step->code));
	u32 size = step->sink->zva_size;

	if (!size)
		return false;
	a64_report_fill(step, addr & ~((u64)size - 1), size, 0);
	return true;
}

static bool system_operation(const struct a64_step *step)
{
	u32 op2 = a64_bits(step->code, 7, 5);

	/* Everything that user code may ask for is a sys with op1 = 3 and CRn = 7. */
	if (!a64_matches(step->code, 0xfffff000, 0xd50b7000))
		return false;
	switch (a64_bits(step->code, 11, 8)) {
	case 4:
		if (op2 == 1 || op2 == 4) /* dc zva, dc gzva */
			return zero_block(step);
		return op2 == 3; /* dc gva */
	case 3: /* prediction restriction */
	case 5: /* ic ivau */
	case 10 ... 15: /* cleaning the data cache */
		return true;
	default:
		return false;
	}
}

static bool memory_tags(const struct a64_step *step)
{
	u32 code = step->code, indexing = a64_bits(code, 11, 10);
	u64 offset = indexing == 1 ? 0 : a64_signed_bits(code, 20, 12) * TAG_GRANULE;

	if (!indexing) /* ldg; the others here are privileged */
		return a64_bits(code, 23, 22) == 1;
	if (a64_bit(code, 22)) /* stzg, stz2g */
		a64_report_fill(step, a64_base(step) + offset, TAG_GRANULE << a64_bit(code, 23), 0);
	return true;
}

/* Bits 29 and 28 are 00. */
static bool exclusives_and_structures(const struct a64_step *step)
{
	u32 code = step->code;

	if (a64_matches(code, 0x84000000, 0x04000000))
		return a64_structures(step);
	if (a64_is_exclusive(code))
		return a64_exclusive(step);
	if (a64_bits(code, 26, 24))
		return false;
	return a64_bit(code, 21) ? a64_compare_and_swap(step) : a64_ordered(step);
}

/* Bits 29 and 28 are 01. */
static bool literals_and_extensions(const struct a64_step *step)
{
	u32 code = step->code;

	if (!a64_bit(code, 24))
		return a64_literal(step);
	if (a64_matches(code, 0xff200c00, 0x19200000))
		return a64_read_modify_write_pair(step);
	if (a64_bit(code, 21))
		return a64_bits(code, 31, 24) == 0xd9 && memory_tags(step);
	return a64_bits(code, 11, 10) == 1 ? a64_copy_or_set(step) : a64_rcpc(step);
}

/* Bits 29 and 28 are 11. */
static bool single_registers(const struct a64_step *step)
{
	u32 code = step->code;

	if (a64_bit(code, 24) || !a64_bit(code, 21) || a64_bits(code, 11, 10) == 2)
		return a64_register(step);
	if (a64_is_read_modify_write(code))
		return a64_read_modify_write(step);
	if (a64_matches(code, 0x3fe0fc00, 0x38a0c000)) /* ldapr */
		return a64_ordered(step);
	return a64_matches(code, 0xff200400, 0xf8200400) && a64_authenticated(step);
}

bool a64_accesses(u32 code, const struct a64_state *before, const struct a64_state *after,
		  struct a64_sink *sink)
{
	const struct a64_step step = { code, before, after, sink };

	if (a64_matches(code, 0x0a000000, 0x08000000)) {
		switch (a64_bits(code, 29, 28)) {
		case 0:
			return exclusives_and_structures(&step);
		case 1:
			return literals_and_extensions(&step);
		case 2:
			return a64_pair(&step);
		default:
			return single_registers(&step);
		}
	}
	if (a64_matches(code, 0x9e000000, 0x84000000))
		return a64_sve_memory(&step);
	if (is_system_operation(code))
		return system_operation(&step);
	return !(a64_classify(code) & A64_MEMORY);
}
