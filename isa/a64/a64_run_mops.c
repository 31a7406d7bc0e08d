// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Short copies and sets, on a CPU with A64_HAS_SHORT_MOPS: the prologue does it all, and leaves the
 * registers in option A's form. The other two stages then have nothing to do.
 */
#include "a64_run_core.h"

ISA_INLINE bool is_short(u64 addr, u64 size)
{
	return size <= A64_SHORT_MOPS && addr % A64_PAGE + size <= A64_PAGE;
}

static bool later_stage(struct a64_cpu *cpu, u32 code)
{
	return !cpu->regs.x[a64_rn(code)];
}

static bool finish_prologue(struct a64_cpu *cpu, u32 code, u64 advance)
{
	a64_set_x(cpu, a64_rt(code), cpu->regs.x[a64_rt(code)] + advance);
	a64_set_x(cpu, a64_rn(code), 0);
	cpu->nzcv = 0;
	return true;
}

static bool copy_prologue(struct a64_cpu *cpu, u32 code)
{
	const u64 to = cpu->regs.x[a64_rt(code)], from = cpu->regs.x[a64_rm(code)];
	const u64 size = cpu->regs.x[a64_rn(code)];
	const u64 distance = (to & ~A64_TAG_MASK) - (from & ~A64_TAG_MASK);

	/* A store that faults halfway would spoil the source of the hardware's second try. */
	if (!is_short(to, size) || !is_short(from, size) ||
	    (distance && (distance < size || -distance < size)))
		return false;
	if (size &&
	    !(a64_load(cpu, from, size, cpu->scratch) && a64_store(cpu, to, size, cpu->scratch)))
		return false;
	a64_set_x(cpu, a64_rm(code), from + size);
	return finish_prologue(cpu, code, size);
}

static bool set_prologue(struct a64_cpu *cpu, u32 code)
{
	const u64 to = cpu->regs.x[a64_rt(code)], size = cpu->regs.x[a64_rn(code)];
	const u8 byte = a64_get_x(cpu, a64_rm(code));

	return is_short(to, size) &&
	       (!size || a64_store(cpu, to, size, memset(cpu->scratch, byte, size))) &&
	       finish_prologue(cpu, code, size);
}

a64_handler a64_decode_mops(u32 code, u64 features)
{
	static const struct a64_core_form forms[] = {
		{ 0xffe0fc00, 0x19c00400, set_prologue },  { 0xffe0fc00, 0x19c04400, later_stage },
		{ 0xffe0fc00, 0x19c08400, later_stage },   { 0x001f0000, 0x001f0000, NULL },
		{ 0xfbe0fc00, 0x19000400, copy_prologue }, { 0xfbe0fc00, 0x19400400, later_stage },
		{ 0xfbe0fc00, 0x19800400, later_stage },   {},
	};
	const u32 rd = a64_rt(code), rn = a64_rn(code), rs = a64_rm(code);

	if (!(features & A64_HAS_SHORT_MOPS) || rd == rn || rd == rs || rn == rs || rd == A64_ZR ||
	    rn == A64_ZR)
		return NULL;
	return a64_find_core_form(forms, code, features);
}
