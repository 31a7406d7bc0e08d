// SPDX-License-Identifier: GPL-2.0-only
/* Nothing here depends on an operand descriptor: a bad one must not change what the target sees. */
#include "trap_flag.h"

#include <linux/uaccess.h>

#include "compat.h"

#define SS_NUMBER 2
#define STATUS_FLAGS                                                                     \
	(X86_EFLAGS_CF | X86_EFLAGS_PF | X86_EFLAGS_AF | X86_EFLAGS_ZF | X86_EFLAGS_SF | \
	 X86_EFLAGS_OF)
#define PUSHF 0x9c
#define POPF 0x9d

void tiptoe_classify(struct x86_prepared *prepared)
{
	const u8 *code = prepared->code;
	enum x86_kind kind = X86_ORDINARY;
	const struct x64_opening opening = tiptoe_opening_of(prepared);
	unsigned int at = opening.size, length = 1;
	u8 second = code[at + 1];

	/* With lock, each of these faults. */
	switch (opening.prefixes & X64_LOCK_PREFIX ? 0 : code[at]) {
	case 0x0f:
		/* The first two are what UMIP forbids; the last is cpuid. */
		if (second == 0x00 || second == 0x01 || second == 0xa2)
			kind = X86_MAY_BE_EMULATED;
		else if (second == 0x05)
			kind = X86_SYSCALL;
		length = 2;
		break;
	case 0x8e:
		kind = (second >> 3 & 7) == SS_NUMBER ? X86_LOADS_SS : X86_ORDINARY;
		length += 1 + x64_has_sib(second) +
			  x64_displacement_size(second, code[(at + 2) % TIPTOE_CODE_SIZE]);
		break;
	case PUSHF:
		kind = X86_PUSHES_FLAGS;
		break;
	case POPF:
	case 0xcf: /* iret */
		kind = X86_POPS_FLAGS;
		break;
	case 0xcc:
		kind = X86_BREAKPOINT;
		break;
	case 0xcd:
		kind = second == 0x80 ? X86_FOREIGN_SYSCALL : X86_ORDINARY;
		length = 2;
		break;
	case 0xfa: /* cli */
	case 0xfb: /* sti */
		kind = X86_MAY_BE_EMULATED;
		break;
	}
	prepared->kind = at + length <= TIPTOE_X86_MAX_CODE ? kind : X86_ORDINARY;
	prepared->length =
		prepared->kind == X86_ORDINARY || kind == X86_MAY_BE_EMULATED ? 0 : at + length;
}

void tiptoe_arch_arm(struct tiptoe_arch_thread *arch, struct pt_regs *regs)
{
	/* It ends in a signal, where we find the thread again. */
	if (arch->workspace->next.kind == X86_BREAKPOINT) {
		tiptoe_arch_disarm(arch, regs);
	} else if (!(regs->flags & X86_EFLAGS_TF)) {
		regs->flags |= X86_EFLAGS_TF;
		arch->owns_trap_flag = true;
		tiptoe_no_trap_on_return(regs);
	}
}

/* An interrupt leaves no call number, and after an earlier call r11 lacks the flag. */
bool tiptoe_trap_flag_is_in_r11(const struct tiptoe_arch_thread *arch, const struct pt_regs *regs)
{
	const struct x86_prepared *next = &arch->workspace->next;

	return arch->owns_trap_flag && regs->r11 == regs->flags && regs->cx == regs->ip &&
	       (regs->orig_ax != -1UL ||
		(next->kind == X86_SYSCALL && regs->ip == next->pc + next->length));
}

void tiptoe_arch_disarm(struct tiptoe_arch_thread *arch, struct pt_regs *regs)
{
	if (!arch->owns_trap_flag)
		return;
	if (tiptoe_trap_flag_is_in_r11(arch, regs))
		regs->r11 &= ~X86_EFLAGS_TF;
	regs->flags &= ~X86_EFLAGS_TF;
	arch->owns_trap_flag = false;
}

/* Returns false if it faults. */
static bool clear_pushed_flag(u64 addr)
{
	u8 __user *byte = u64_to_user_ptr(addr + 1);
	u8 value;

	return !get_user(value, byte) && !put_user(value & ~(X86_EFLAGS_TF >> 8), byte);
}

void tiptoe_arch_fix_up(struct tiptoe_arch_thread *arch)
{
	if (arch->pushed_flags && !(current->flags & PF_EXITING))
		clear_pushed_flag(arch->pushed_flags);
	arch->pushed_flags = 0;
}

/* Another thread may have changed the code since we fetched it, so the effects must fit too. */
static bool has_pushed_flags(const struct tiptoe_arch_thread *arch, const struct pt_regs *regs)
{
	const struct x86_prepared *next = &arch->workspace->next;
	u64 pushed = arch->regs.slots[TIPTOE_X86_SP] - regs->sp;
	u16 value;

	return next->kind == X86_PUSHES_FLAGS && regs->ip == next->pc + next->length &&
	       (pushed == 2 || pushed == 8) &&
	       (!tiptoe_peek(regs->sp, &value, sizeof(value)) || value == (u16)regs->flags);
}

/* An iret may go anywhere, even back to itself. Among several loads of ss, nothing has run yet. */
static bool has_popped_flags(const struct tiptoe_arch_thread *arch, const struct pt_regs *regs)
{
	const struct x86_prepared *next = &arch->workspace->next;
	u64 pc = tiptoe_arch_pc(arch);

	return next->kind == X86_POPS_FLAGS &&
	       (regs->sp != arch->regs.slots[TIPTOE_X86_SP] || regs->ip - pc > next->pc - pc);
}

/* For a step that may have ended in an instruction that we did not see: whether it moved the flags. */
static noinline bool has_moved_flags_unseen(const struct tiptoe_arch_thread *arch,
					    const struct pt_regs *regs, u8 opcode, u64 addr)
{
	/* Its return undoes a push. */
	bool was_vsyscall = arch->workspace->next.pc >= TASK_SIZE_MAX;
	u16 word;
	u8 last;

	return (regs->sp != arch->regs.slots[TIPTOE_X86_SP] || was_vsyscall) &&
	       (!tiptoe_peek(regs->ip - 1, &last, sizeof(last)) || last == opcode) &&
	       tiptoe_peek(addr, &word, sizeof(word)) &&
	       !((word ^ regs->flags) & (X86_EFLAGS_TF | X86_EFLAGS_DF | STATUS_FLAGS)) &&
	       (opcode == POPF || word == (u16)regs->flags);
}

void tiptoe_trap_flag_after_step(struct tiptoe_arch_thread *arch, struct pt_regs *regs)
{
	const struct x86_prepared *next = &arch->workspace->next;
	bool may_have_more =
		!next->has_code || next->kind == X86_MAY_BE_EMULATED || next->kind == X86_LOADS_SS;

	if (unlikely(!(regs->flags & X86_EFLAGS_TF)))
		arch->owns_trap_flag = false;
	if (!arch->owns_trap_flag)
		return;
	if (may_have_more ? has_moved_flags_unseen(arch, regs, PUSHF, regs->sp) :
			    has_pushed_flags(arch, regs))
		arch->pushed_flags = clear_pushed_flag(regs->sp) ? 0 : regs->sp;
	else if (may_have_more ?
			 regs->sp > arch->regs.slots[TIPTOE_X86_SP] &&
				 has_moved_flags_unseen(arch, regs, POPF, regs->sp - sizeof(long)) :
			 has_popped_flags(arch, regs))
		arch->owns_trap_flag = false;
}
