/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The handlers of branches, here so that a loop can inline them. */
#ifndef TIPTOE_A64_RUN_BRANCH_H
#define TIPTOE_A64_RUN_BRANCH_H

#include "a64_run_alu.h"

#define KERNEL_HALF (1ULL << 55)

ISA_INLINE bool nothing(struct a64_cpu *cpu, u32 code)
{
	return true;
}

ISA_INLINE bool branch_directly(struct a64_cpu *cpu, u32 code, enum a64_branch kind)
{
	bool taken = a64_branch_is_taken(code, kind, a64_get_x(cpu, a64_rt(code)), cpu->nzcv);

	cpu->next_pc = cpu->regs.pc + (taken ? a64_branch_offset(code, kind) : 4);
	return true;
}

ISA_INLINE bool branch(struct a64_cpu *cpu, u32 code)
{
	if (a64_bit(code, 31))
		a64_set_x(cpu, A64_LR, cpu->regs.pc + 4);
	return branch_directly(cpu, code, A64_B_ALWAYS);
}

ISA_INLINE bool branch_on_flags(struct a64_cpu *cpu, u32 code)
{
	return branch_directly(cpu, code, A64_B_COND);
}

ISA_INLINE bool branch_on_zero(struct a64_cpu *cpu, u32 code)
{
	return branch_directly(cpu, code, A64_CBZ);
}

ISA_INLINE bool branch_on_bit(struct a64_cpu *cpu, u32 code)
{
	return branch_directly(cpu, code, A64_TBZ);
}

/* What becomes of a tag in the target depends on the kernel's settings. */
ISA_INLINE bool jump_to(struct a64_cpu *cpu, u64 target, u32 btype)
{
	if (target >= KERNEL_HALF)
		return false;
	cpu->next_pc = target;
	cpu->btype = cpu->features & A64_HAS_BTI ? btype : 0;
	return true;
}

ISA_INLINE bool jump(struct a64_cpu *cpu, u32 code)
{
	bool like_a_call = !cpu->guarded || a64_rn(code) == 16 || a64_rn(code) == 17;

	return jump_to(cpu, a64_get_x(cpu, a64_rn(code)),
		       like_a_call ? A64_BTYPE_JUMP_OR_CALL : A64_BTYPE_JUMP);
}

ISA_INLINE bool call(struct a64_cpu *cpu, u32 code)
{
	if (!jump_to(cpu, a64_get_x(cpu, a64_rn(code)), A64_BTYPE_CALL))
		return false;
	a64_set_x(cpu, A64_LR, cpu->regs.pc + 4);
	return true;
}

ISA_INLINE bool return_to(struct a64_cpu *cpu, u32 code)
{
	return jump_to(cpu, a64_get_x(cpu, a64_rn(code)), 0);
}

#endif
