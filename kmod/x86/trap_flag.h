/* SPDX-License-Identifier: GPL-2.0-only */
/* Keeps our trap flag out of the target's sight, and the target's own in force. Context: Any. */
#ifndef TIPTOE_TRAP_FLAG_H
#define TIPTOE_TRAP_FLAG_H

#include "prepared.h"

static inline struct x64_opening tiptoe_opening_of(const struct x86_prepared *prepared)
{
	return x64_open(prepared->code, TIPTOE_X86_MAX_CODE - 1, true);
}

/* Sets the kind from the code and, where safety depends on it, the length. */
void tiptoe_classify(struct x86_prepared *prepared);

static inline bool tiptoe_step_was_ordinary(const struct tiptoe_arch_thread *arch,
					    const struct pt_regs *regs)
{
	const struct x86_prepared *next = &arch->workspace->next;

	return next->has_code && next->kind == X86_ORDINARY && regs->flags & X86_EFLAGS_TF;
}

/* At the trap of any other step, before anything is recorded. With page faults off. */
void tiptoe_trap_flag_after_step(struct tiptoe_arch_thread *arch, struct pt_regs *regs);

/* Whether a syscall instruction has copied our flag to r11 since we set it. */
bool tiptoe_trap_flag_is_in_r11(const struct tiptoe_arch_thread *arch, const struct pt_regs *regs);

/* The flags as the target would find them. */
static inline u64 tiptoe_visible_flags(const struct tiptoe_arch_thread *arch,
				       const struct pt_regs *regs)
{
	return regs->flags & ~(X86_EFLAGS_RF | (arch->owns_trap_flag ? X86_EFLAGS_TF : 0));
}

static __always_inline void tiptoe_read_slots(const struct tiptoe_arch_thread *arch,
					      const struct pt_regs *regs, u64 *slots)
{
	const u64 values[TIPTOE_X86_SLOTS] = {
		regs->ax,  regs->bx,  regs->cx,
		regs->dx,  regs->si,  regs->di,
		regs->r8,  regs->r9,  regs->r10,
		regs->r11, regs->r12, regs->r13,
		regs->r14, regs->r15, regs->bp,
		regs->sp,  regs->ip,  tiptoe_visible_flags(arch, regs),
	};

#pragma GCC unroll 18
	for (int i = 0; i < TIPTOE_X86_SLOTS; i++)
		slots[i] = values[i];
}

#endif
