// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Branches and the stack. */
#include "x64_core.h"

static bool push(struct x64_cpu *cpu, u64 value)
{
	if (!x64_store(cpu, cpu->regs[X64_SP] - 8, 8, &value))
		return false;
	x64_set(cpu, X64_SP, 8, cpu->regs[X64_SP] - 8);
	return true;
}

bool x64_push(struct x64_cpu *cpu, const struct x64_op *op)
{
	u64 value;

	if (!x64_get_rm(cpu, op, &value) || !push(cpu, value + op->immediate))
		return false;
	if (op->flags & X64_IN_MEMORY) {
		cpu->pushed_from = cpu->accesses[0];
		cpu->pushed_before = cpu->next_pc;
	}
	return true;
}

static bool pop_from(struct x64_cpu *cpu, u64 sp, u32 reg)
{
	const u64 *value = x64_load(cpu, sp, 8);

	if (!value)
		return false;
	x64_set(cpu, X64_SP, 8, sp + 8);
	x64_set(cpu, reg, 8, *value);
	return true;
}

bool x64_pop(struct x64_cpu *cpu, const struct x64_op *op)
{
	return pop_from(cpu, cpu->regs[X64_SP], op->result);
}

bool x64_leave(struct x64_cpu *cpu, const struct x64_op *op)
{
	return pop_from(cpu, cpu->regs[X64_BP], X64_BP);
}

bool x64_jump_if(struct x64_cpu *cpu, const struct x64_op *op)
{
	if (op->kind == X64_JUMP_IF ? x64_holds(cpu->flags, op->detail) : !cpu->regs[X64_CX])
		cpu->next_pc = op->displacement;
	return x64_can_branch_to(cpu->next_pc);
}

static bool find_target(struct x64_cpu *cpu, const struct x64_op *op, u64 *target)
{
	*target = op->displacement;
	return (op->kind == X64_JUMP || op->kind == X64_CALL || x64_get_rm(cpu, op, target)) &&
	       x64_can_branch_to(*target);
}

static void note_slot(struct x64_cpu *cpu, const struct x64_op *op)
{
	x64_note_branch_slot(cpu, op->flags & X64_IN_MEMORY ? cpu->accesses[0] : 0);
}

bool x64_jump(struct x64_cpu *cpu, const struct x64_op *op)
{
	if (!find_target(cpu, op, &cpu->next_pc))
		return false;
	if (op->kind == X64_JUMP_INDIRECT)
		note_slot(cpu, op);
	return true;
}

bool x64_call(struct x64_cpu *cpu, const struct x64_op *op)
{
	const u64 return_addr = cpu->next_pc;

	if (!find_target(cpu, op, &cpu->next_pc) || !push(cpu, return_addr))
		return false;
	note_slot(cpu, op);
	return true;
}

bool x64_return(struct x64_cpu *cpu, const struct x64_op *op)
{
	const u64 *target = x64_load(cpu, cpu->regs[X64_SP], 8);

	if (!target || !x64_can_branch_to(*target))
		return false;
	cpu->next_pc = *target;
	x64_set(cpu, X64_SP, 8, cpu->regs[X64_SP] + 8);
	return true;
}
