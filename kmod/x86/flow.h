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

static inline bool tiptoe_arch_is_in_exclusive_pair(u64 pc)
{
	return false;
}

#endif
