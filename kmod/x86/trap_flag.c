// SPDX-License-Identifier: GPL-2.0-only
/* Nothing here depends on an access plan: a bad one must not change what the target sees. */
#include "trap_flag.h"

#include <linux/uaccess.h>

#include "peek.h"

#define SS_NUMBER 2

static bool is_prefix(u8 byte)
{
	switch (byte) {
	case 0x26:
	case 0x2e:
	case 0x36:
	case 0x3e:
	case 0x40 ... 0x4f:
	case 0x64 ... 0x67:
	case 0xf2:
	case 0xf3:
		return true;
	}
	return false;
}

/* Of a ModR/M byte with its SIB byte and its displacement. */
static unsigned int operand_length(u8 modrm, u8 sib)
{
	unsigned int mode = modrm >> 6;
	bool has_sib = (modrm & 7) == 4;

	if (mode == 3)
		return 1;
	if (mode == 2 || (!mode && ((has_sib ? sib : modrm) & 7) == 5))
		return 1 + has_sib + 4;
	return 1 + has_sib + mode;
}

void tiptoe_classify(struct x86_prepared *prepared)
{
	const u8 *code = prepared->code;
	enum x86_kind kind = X86_ORDINARY;
	unsigned int at = 0, length = 1;
	u8 second;

	while (at < TIPTOE_X86_MAX_CODE - 1 && is_prefix(code[at]))
		at++;
	second = code[at + 1];
	switch (code[at]) {
	case 0x0f:
		kind = second == 0x05 ? X86_SYSCALL : X86_ORDINARY;
		length = 2;
		break;
	case 0x8e:
		kind = (second >> 3 & 7) == SS_NUMBER ? X86_LOADS_SS : X86_ORDINARY;
		length += operand_length(second, code[(at + 2) % TIPTOE_CODE_SIZE]);
		break;
	case 0x9c:
		kind = X86_PUSHES_FLAGS;
		break;
	case 0x9d: /* popf */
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
	}
	prepared->kind = at + length <= TIPTOE_X86_MAX_CODE ? kind : X86_ORDINARY;
	prepared->length = prepared->kind == X86_ORDINARY ? 0 : at + length;
}

void tiptoe_arch_arm(struct tiptoe_arch_thread *arch, struct pt_regs *regs)
{
	/*
	 * An int3 may be a uprobe, which answers a trap flag with a SIGTRAP. A real one ends in a
	 * signal, where we find the thread again.
	 */
	if (arch->workspace->next.kind == X86_BREAKPOINT) {
		tiptoe_arch_disarm(arch, regs);
	} else if (!(regs->flags & X86_EFLAGS_TF)) {
		regs->flags |= X86_EFLAGS_TF;
		arch->owns_trap_flag = true;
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

void tiptoe_arch_mend(struct tiptoe_arch_thread *arch)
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

void tiptoe_trap_flag_after_step(struct tiptoe_arch_thread *arch, struct pt_regs *regs)
{
	const struct x86_prepared *next = &arch->workspace->next;

	if (unlikely(next->kind == X86_PUSHES_FLAGS) && arch->owns_trap_flag &&
	    has_pushed_flags(arch, regs) && !clear_pushed_flag(regs->sp))
		arch->pushed_flags = regs->sp;
	if (unlikely(!(regs->flags & X86_EFLAGS_TF) || has_popped_flags(arch, regs)))
		arch->owns_trap_flag = false;
}
