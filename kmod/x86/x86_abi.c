// SPDX-License-Identifier: GPL-2.0-only
/* Where functions, system calls and signal handlers find their arguments and their way back. */
#include <linux/uaccess.h>
#include <asm/sigframe.h>

#include "architecture.h"
#include "compat.h"
#include "prepared.h"

static void copy_slots(__u64 *to, const struct tiptoe_arch_thread *arch, unsigned int fourth)
{
	const u8 slots[] = { TIPTOE_X86_DI, TIPTOE_X86_SI, TIPTOE_X86_DX,
			     fourth,	    TIPTOE_X86_R8, TIPTOE_X86_R9 };

	for (int i = 0; i < ARRAY_SIZE(slots); i++)
		to[i] = arch->regs.slots[slots[i]];
}

struct tiptoe_frame tiptoe_arch_frame(const struct tiptoe_arch_thread *arch)
{
	/* Under lazy binding, the PLT has pushed two words of its own. */
	struct tiptoe_frame frame = { .sp = tiptoe_arch_sp(arch) + (arch->is_binding ? 16 : 0) };

	pagefault_disable();
	if (!tiptoe_peek(frame.sp - TIPTOE_PUSHED_BY_CALL, &frame.return_addr, sizeof(u64)))
		frame.return_addr = 0;
	pagefault_enable();
	return frame;
}

void tiptoe_arch_describe_call(const struct tiptoe_arch_thread *arch, struct tiptoe_leave *leave)
{
	struct tiptoe_frame frame = tiptoe_arch_frame(arch);

	copy_slots(leave->args, arch, TIPTOE_X86_CX);
	leave->return_addr = frame.return_addr;
	leave->sp = frame.sp;
	memcpy(leave->slots, arch->branch_slots, sizeof(leave->slots));
}

void tiptoe_arch_next_syscall(const struct tiptoe_arch_thread *arch, struct tiptoe_syscall *call)
{
	call->nr = arch->regs.slots[TIPTOE_X86_AX] |
		   (arch->workspace->next.kind == X86_FOREIGN_SYSCALL ? TIPTOE_SYSCALL_FOREIGN : 0);
	copy_slots(call->args, arch, TIPTOE_X86_R10);
}

/* On entry to a handler, the frame reaches from sp to the end mark of the saved vectors. */
void tiptoe_arch_signal_frame(const struct pt_regs *regs, u64 *addr, u64 *size)
{
	*addr = regs->sp;
	*size = ALIGN(regs->sp + sizeof(long) + sizeof(struct rt_sigframe), 16) - regs->sp +
		tiptoe_fpu()->fpstate->user_size + FP_XSTATE_MAGIC2_SIZE;
}
