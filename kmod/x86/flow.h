/* SPDX-License-Identifier: GPL-2.0-only */
/* As arm64/flow.h. */
#ifndef TIPTOE_FLOW_H
#define TIPTOE_FLOW_H

#include "arch.h"
#include "peek.h"

static inline u64 tiptoe_arch_result(const struct tiptoe_arch_thread *arch)
{
	return arch->regs.slots[TIPTOE_X86_AX];
}

static inline u64 tiptoe_arch_goroutine(const struct tiptoe_arch_thread *arch)
{
	return arch->regs.slots[TIPTOE_X86_R8 + 6];
}

static inline u64 tiptoe_arch_thread_pointer(void)
{
	return current->thread.fsbase;
}

/* A signal's frame would keep the flag, and the instruction then run unseen after the handler. */
static inline void tiptoe_arch_rearm_breakpoint(struct pt_regs *regs)
{
	regs->flags &= ~X86_EFLAGS_RF;
}

static inline bool tiptoe_arch_is_in_exclusive_pair(u64 pc)
{
	return false;
}

#endif
