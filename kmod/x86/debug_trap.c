// SPDX-License-Identifier: GPL-2.0-only
/* The kernel offers each debug exception to the die notifiers, with interrupts off. */
#include <linux/kdebug.h>
#include <linux/kprobes.h>
#include <linux/tracepoint.h>
#include <linux/uaccess.h>
#include <asm/debugreg.h>

#include "compat.h"
#include "resume_flag.h"
#include "step.h"
#include "trap_flag.h"
#include "prepared.h"
#include "xstate.h"

#define HYPERVISOR_LEAF 0x40000000

/* Interrupts are let in after a run, but nothing may schedule until the notifier has returned. */
static void trap_and_run_ahead(struct tiptoe_thread *thread)
{
	preempt_disable();
	thread->arch.may_run_ahead = true;
	tiptoe_step_trap(thread);
	thread->arch.may_run_ahead = false;
	if (!irqs_disabled())
		local_irq_disable();
	preempt_enable();
}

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
	if (unlikely(tiptoe_is_under_qemu) && is_ours)
		tiptoe_finish_rep(&thread->arch, args->regs);
	/* Whatever else the exception reports, the kernel is yet to act on at this pc. */
	if (thread->arch.interpreter && is_ours && !(*dr6 & ~(DR_STEP | DR_TRAP_BITS)) &&
	    !hw_breakpoint_active())
		trap_and_run_ahead(thread);
	else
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

/* A uprobe that no fetch has seen would take our trap flag for the target's, and send a SIGTRAP. */
static int on_breakpoint(struct notifier_block *block, unsigned long event, void *data)
{
	struct die_args *args = data;
	struct tiptoe_thread *thread;

	if (event != DIE_INT3 || !user_mode(args->regs) || !tiptoe_may_have_uprobes())
		return NOTIFY_DONE;
	/* As they were in user mode, and as parking needs them. */
	local_irq_enable();
	thread = tiptoe_thread_claim();
	if (thread && tiptoe_thread_armed(thread))
		tiptoe_step_give_up(thread);
	else if (thread)
		tiptoe_thread_unclaim(thread);
	local_irq_disable();
	return NOTIFY_DONE;
}

/* Uprobes come between the two, and keep their own steps from the second. */
static struct notifier_block before_uprobes = { .notifier_call = on_breakpoint,
						.priority = INT_MAX };
static struct notifier_block after_uprobes = { .notifier_call = on_exception };

static bool is_under_qemu(void)
{
	u32 leaves, name[3];

	cpuid(HYPERVISOR_LEAF, &leaves, &name[0], &name[1], &name[2]);
	return boot_cpu_has(X86_FEATURE_HYPERVISOR) && !memcmp(name, "TCGTCGTCGTCG", sizeof(name));
}

int tiptoe_arch_hook(void)
{
	int err;

	tiptoe_is_under_qemu = is_under_qemu();
	tiptoe_xstate_init();
	err = register_die_notifier(&before_uprobes) ?: register_die_notifier(&after_uprobes);
	if (!err && tiptoe_is_under_qemu)
		err = tiptoe_resume_flag_hook();
	if (err) {
		tiptoe_arch_unhook();
		tracepoint_synchronize_unregister();
	}
	return err;
}

void tiptoe_arch_unhook(void)
{
	tiptoe_resume_flag_unhook();
	unregister_die_notifier(&after_uprobes);
	unregister_die_notifier(&before_uprobes);
}
