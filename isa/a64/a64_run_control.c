// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Branches, hints, barriers, system registers and the signing of return addresses. */
#include "a64_run_branch.h"

#define DCZID_PROHIBITED (1 << 4)
#define FPSR_DEFINED 0x0800009fU

bool a64_is_landing_pad(u32 code, u32 btype)
{
	bool takes_calls = a64_matches(code, 0xffffff7f, 0xd503245f) || /* bti c, bti jc */
			   a64_matches(code, 0xffffffbf, 0xd503233f); /* paciasp, pacibsp */
	bool takes_jumps = a64_matches(code, 0xffffffbf, 0xd503249f); /* bti j, bti jc */

	return (takes_calls && btype != A64_BTYPE_JUMP) || (takes_jumps && btype != A64_BTYPE_CALL);
}

/* paciasp, pacibsp */
static bool sign_return(struct a64_cpu *cpu, u32 code)
{
	u64 pointer = cpu->regs.x[A64_LR];

	if (!cpu->machine->sign(cpu, a64_bit(code, 6), &pointer, cpu->regs.x[A64_ZR]))
		return false;
	a64_set_x(cpu, A64_LR, pointer);
	return true;
}

/* Signing again shows whether the signature is good. CPUs differ in what they do if it is not. */
ISA_INLINE bool return_is_authentic(struct a64_cpu *cpu, bool key_b)
{
	u64 pointer = cpu->regs.x[A64_LR] & ~cpu->pac_mask;

	return !(pointer & KERNEL_HALF) &&
	       cpu->machine->sign(cpu, key_b, &pointer, cpu->regs.x[A64_ZR]) &&
	       pointer == cpu->regs.x[A64_LR];
}

/* xpaclri */
static bool strip_return(struct a64_cpu *cpu, u32 code)
{
	if (cpu->regs.x[A64_LR] & KERNEL_HALF)
		return false;
	a64_set_x(cpu, A64_LR, cpu->regs.x[A64_LR] & ~cpu->pac_mask);
	return true;
}

/* autiasp, autibsp */
static bool authenticate_return(struct a64_cpu *cpu, u32 code)
{
	return return_is_authentic(cpu, a64_bit(code, 6)) && strip_return(cpu, code);
}

/* retaa, retab */
static bool authenticate_and_return(struct a64_cpu *cpu, u32 code)
{
	return return_is_authentic(cpu, a64_bit(code, 10)) &&
	       jump_to(cpu, cpu->regs.x[A64_LR] & ~cpu->pac_mask, 0);
}

static bool order_threads(struct a64_cpu *cpu, u32 code)
{
	a64_order_threads();
	return true;
}

static bool order_everything(struct a64_cpu *cpu, u32 code)
{
	a64_order_everything();
	return true;
}

static bool clear_exclusive(struct a64_cpu *cpu, u32 code)
{
	cpu->monitor->size = 0;
	return true;
}

ISA_INLINE bool read_system(struct a64_cpu *cpu, u32 code, u64 value)
{
	a64_set_x(cpu, a64_rt(code), value);
	return true;
}

static bool move_tpidr(struct a64_cpu *cpu, u32 code)
{
	if (a64_bit(code, 21))
		return read_system(cpu, code, cpu->tpidr);
	cpu->tpidr = a64_get_x(cpu, a64_rt(code));
	return true;
}

static bool move_nzcv(struct a64_cpu *cpu, u32 code)
{
	if (a64_bit(code, 21))
		return read_system(cpu, code, (u64)cpu->nzcv << 28);
	cpu->nzcv = a64_get_x(cpu, a64_rt(code)) >> 28 & 15;
	return true;
}

static bool move_fpsr(struct a64_cpu *cpu, u32 code)
{
	u64 value = a64_get_x(cpu, a64_rt(code));

	if (a64_bit(code, 21))
		return read_system(cpu, code, cpu->fpsr);
	if (value & ~(u64)FPSR_DEFINED)
		return false;
	cpu->fpsr = value;
	return true;
}

/* Only the hardware knows which bits can be set, but libm mostly puts back what is there. */
static bool move_fpcr(struct a64_cpu *cpu, u32 code)
{
	if (a64_bit(code, 21))
		return read_system(cpu, code, cpu->fpcr);
	return a64_get_x(cpu, a64_rt(code)) == cpu->fpcr;
}

static bool read_dczid(struct a64_cpu *cpu, u32 code)
{
	return read_system(cpu, code, cpu->dczid);
}

/* dc zva */
static bool zero_block(struct a64_cpu *cpu, u32 code)
{
	u32 size = 4 << (cpu->dczid & 15);

	return !(cpu->dczid & DCZID_PROHIBITED) && size <= sizeof(cpu->scratch) &&
	       a64_store(cpu, a64_get_x(cpu, a64_rt(code)) & -(u64)size, size,
			 memset(cpu->scratch, 0, size));
}

a64_handler a64_decode_control(u32 code, u64 features)
{
	static const struct a64_core_form forms[] = {
		{ 0x7c000000, 0x14000000, branch },
		{ 0xff000010, 0x54000000, branch_on_flags },
		{ 0x7e000000, 0x34000000, branch_on_zero },
		{ 0x7e000000, 0x36000000, branch_on_bit },
		{ 0xfffffc1f, 0xd65f0000, return_to },
		{ 0xfffffc1f, 0xd63f0000, call },
		{ 0xfffffc1f, 0xd61f0000, jump },
		{ 0xffffffdf, 0xd503201f, nothing }, /* nop, yield */
		{ 0xffffff3f, 0xd503241f, nothing }, /* bti */
		{ 0xffffffbf, 0xd503233f, sign_return, A64_HAS_PACA },
		{ 0xffffffbf, 0xd50323bf, authenticate_return, A64_HAS_PACA },
		{ 0xffffff3f, 0xd503233f, nothing }, /* those four, with no keys */
		{ 0xffffffff, 0xd50320ff, strip_return, A64_HAS_PACA },
		{ 0xfffffbff, 0xd65f0bff, authenticate_and_return, A64_HAS_PACA },
		{ 0xfffffdff, 0xd50339bf, order_threads }, /* dmb ishld, dmb ish */
		{ 0xffffffff, 0xd5033abf, order_threads }, /* dmb ishst */
		{ 0xfffff0ff, 0xd50330bf, order_everything }, /* dmb */
		{ 0xfffff3ff, 0xd503309f, NULL }, /* ssbb, pssbb */
		{ 0xfffff0ff, 0xd503309f, order_everything }, /* dsb */
		{ 0xffffffff, 0xd5033fdf, order_everything }, /* isb */
		{ 0xfffff0ff, 0xd503305f, clear_exclusive },
		{ 0xffdfffe0, 0xd51bd040, move_tpidr },
		{ 0xffdfffe0, 0xd51b4200, move_nzcv },
		{ 0xffdfffe0, 0xd51b4400, move_fpcr, A64_HAS_FP },
		{ 0xffdfffe0, 0xd51b4420, move_fpsr, A64_HAS_FP },
		{ 0xffffffe0, 0xd53b00e0, read_dczid },
		{ 0xffffffe0, 0xd50b7420, zero_block },
		{},
	};

	return a64_find_core_form(forms, code, features);
}
