/* SPDX-License-Identifier: GPL-2.0-only */
/* What following a thread's calls and stacks needs to know of its instructions and registers. */
#ifndef TIPTOE_FLOW_H
#define TIPTOE_FLOW_H

#include "a64_decode.h"
#include "arch.h"

struct a64_cpu;

/* What kind of unconditional branch it is, with the pointer-authenticated forms. */
static __always_inline enum tiptoe_flow tiptoe_branch_flow(u32 code)
{
	static const u8 by_opcode[] = { TIPTOE_FLOW_INDIRECT_JUMP, TIPTOE_FLOW_CALL,
					TIPTOE_FLOW_RETURN, TIPTOE_FLOW_OTHER };

	if (a64_bits(code, 28, 26) != 5)
		return TIPTOE_FLOW_OTHER;
	if (a64_matches(code, 0x7c000000, 0x14000000))
		return code >> 31 ? TIPTOE_FLOW_CALL : TIPTOE_FLOW_JUMP;
	if (a64_matches(code, 0xfe800000, 0xd6000000))
		return by_opcode[a64_bits(code, 22, 21)];
	return a64_matches(code, 0xffc0001f, 0x5500001f) ? TIPTOE_FLOW_RETURN : TIPTOE_FLOW_OTHER;
}

/* The interpreter's handler for instructions that have a tiptoe_a64_sp_use(). */
bool tiptoe_run_sp_use(struct a64_cpu *cpu, u32 code);

static inline u64 tiptoe_arch_result(const struct tiptoe_arch_thread *arch)
{
	return arch->regs.x[0];
}

static inline u64 tiptoe_arch_goroutine(const struct tiptoe_arch_thread *arch)
{
	return arch->regs.x[28];
}

static inline u64 tiptoe_arch_thread_pointer(void)
{
	return read_sysreg(tpidr_el0);
}

/* After ours has fired: makes it fire again if the thread comes back before its instruction ran. */
static inline void tiptoe_arch_rearm_breakpoint(struct pt_regs *regs)
{
}

/* With page faults off. Never reads a device's memory, or memory with tags, and at most a page. */
bool tiptoe_peek(u64 addr, void *to, u32 size);

/* Whether a store-exclusive follows closely, with no load-exclusive before it. */
bool tiptoe_arch_is_in_exclusive_pair(u64 pc);

#endif
