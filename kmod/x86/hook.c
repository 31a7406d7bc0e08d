// SPDX-License-Identifier: GPL-2.0-only
/* The kernel offers each debug exception to the die notifiers, with interrupts off. */
#include <linux/kdebug.h>
#include <linux/kprobes.h>
#include <linux/uaccess.h>
#include <asm/debugreg.h>

#include "instruction.h"
#include "step.h"
#include "trap_flag.h"
#include "xstate.h"

static int on_exception(struct notifier_block *block, unsigned long event, void *data)
{
	struct die_args *args = data;
	unsigned long *dr6 = (unsigned long *)args->err;
	struct tiptoe_thread *thread;
	bool is_ours;

	if (event != DIE_DEBUG || !user_mode(args->regs) || !(*dr6 & DR_STEP))
		return NOTIFY_DONE;
	/* A thread that steps itself, or that a debugger steps, stays claimed: a signal comes next. */
	thread = tiptoe_thread_claim();
	if (!thread || !tiptoe_thread_armed(thread))
		return NOTIFY_DONE;
	is_ours = thread->arch.owns_trap_flag;
	if (unlikely(!tiptoe_step_was_ordinary(&thread->arch, args->regs))) {
		pagefault_disable();
		tiptoe_fetch_late(&thread->arch);
		tiptoe_trap_flag_after_step(&thread->arch, args->regs);
		pagefault_enable();
	}
	tiptoe_step_trap(thread);
	if (!is_ours)
		return NOTIFY_DONE;
	/*
	 * The same exception may also be a bus lock, or a debugger's watchpoint, which is in the
	 * virtual register by now. Trap bits that are left are of breakpoints that are off or due later.
	 */
	*dr6 &= ~(DR_STEP | DR_TRAP_BITS);
	current->thread.virtual_dr6 &= ~DR_STEP;
	return *dr6 || current->thread.virtual_dr6 ? NOTIFY_DONE : NOTIFY_STOP;
}

static struct notifier_block notifier = { .notifier_call = on_exception };

int tiptoe_arch_hook(void)
{
	tiptoe_xstate_init();
	return register_die_notifier(&notifier);
}

void tiptoe_arch_unhook(void)
{
	unregister_die_notifier(&notifier);
}
