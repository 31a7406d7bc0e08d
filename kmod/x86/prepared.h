/* SPDX-License-Identifier: GPL-2.0-only */
/* The instruction that the hardware is about to run, and what had to be looked at before it. */
#ifndef TIPTOE_PREPARED_H
#define TIPTOE_PREPARED_H

#include "architecture.h"
#include "isa/x86/x64_op.h"

#define X86_MAX_SPANS 64

/* What the module must know without the daemon, as the target's safety depends on it. */
enum x86_kind {
	X86_ORDINARY,
	X86_PUSHES_FLAGS,
	X86_POPS_FLAGS,
	X86_LOADS_SS,
	X86_SYSCALL,
	X86_FOREIGN_SYSCALL,
	X86_BREAKPOINT,
	X86_MAY_BE_EMULATED, /* and the next instruction then runs before the trap */
};

/* A run of bytes that an operand touches. */
struct x86_span {
	u64 addr;
	u16 size;
	u16 old_at; /* in @old */
	bool has_old;
	u8 operand;
	u8 lane;
};

struct x86_prepared {
	u64 pc;
	u8 code[TIPTOE_CODE_SIZE] __aligned(8);
	bool has_code;
	u8 kind;
	u8 length; /* 0 if it is not known */
	struct x64_op op; /* zeroed if the interpreter does not know it */
	struct tiptoe_x86_descriptor descriptor;
	u64 requested_at; /* the daemon has been asked about this pc, and is not asked again */

	u32 span_count;
	bool runs_alone; /* no sibling can write between the looks at its operands */
	struct x86_span spans[X86_MAX_SPANS];
	u8 old[TIPTOE_X86_MAX_OPERANDS * TIPTOE_X86_MAX_OPERAND]; /* what memory held */
};

struct tiptoe_workspace {
	struct x86_prepared next;

	/* No trap follows a load of ss, so @next is the first instruction after a run of them. */
	struct x86_prepared ss_load;
	u32 ss_loads;

	/* What task work is to fix up. */
	struct x86_prepared *undescribed;
	const struct x86_span *absent;
	u32 faults_in; /* that it has tried for this instruction */

	struct x86_registers after;
	u8 xsave_area[SZ_4K + 64];
};

static inline bool x86_is_syscall(const struct x86_prepared *prepared)
{
	return prepared->kind == X86_SYSCALL || prepared->kind == X86_FOREIGN_SYSCALL;
}

/* Context: The debug exception. */

/* For code that the hardware found where we could not, such as in a page that userfaultfd supplies. */
void tiptoe_fetch_late(struct tiptoe_arch_thread *arch);

/* QEMU 10 traps after the last iteration of a rep with pc still at it. A processor has moved on. */
void tiptoe_finish_rep(const struct tiptoe_arch_thread *arch, struct pt_regs *regs);

/* Its emulator, and not KVM. Set before any thread is armed. */
extern bool tiptoe_is_under_qemu;

#endif
