// SPDX-License-Identifier: GPL-2.0-only
/*
 * A step trap that nobody claims becomes a SIGTRAP in arm64_force_sig_fault(), and then in
 * force_sig_info_to_task(). For our threads, a kprobe on the first instruction of either calls
 * tiptoe_step_trap() in its place, so no signal is ever made. The kernel then sets the step bit again,
 * if stepping is still on. Older kernels also have a list of step hooks, which they do not export.
 */
#define pr_fmt(format) KBUILD_MODNAME ": " format

#include "step_hook.h"

#include <linux/kprobes.h>
#include <linux/moduleparam.h>
#include <linux/sched/task_stack.h>

#include "kprobes_switch.h"
#include "step.h"
#include "unexported.h"

static unsigned int silence_hooks;
module_param(silence_hooks, uint, 0444);
MODULE_PARM_DESC(silence_hooks,
		 "for tests: hook N sees no step if bit N - 1 is set, as if inlined");

static enum tiptoe_hook active;
static bool has_fired __read_mostly;
static struct kprobe probe;

/* The thread whose step this is, or NULL if the kernel is to have it. */
static __always_inline struct tiptoe_thread *claim_step(enum tiptoe_hook hook)
{
	/* A thread that a debugger steps stays claimed: the signal's stop comes next. */
	struct tiptoe_thread *thread = silence_hooks & BIT(hook - 1) ? NULL : tiptoe_thread_claim();

	if (!thread || !tiptoe_thread_armed(thread))
		return NULL;
	if (unlikely(!READ_ONCE(has_fired)))
		WRITE_ONCE(has_fired, true);
	return thread;
}

static __always_inline int redirect(enum tiptoe_hook hook, struct pt_regs *regs, void *function)
{
	struct tiptoe_thread *thread = claim_step(hook);

	if (!thread)
		return 0;
	regs->regs[0] = (unsigned long)thread;
	instruction_pointer_set(regs, (unsigned long)function);
	return 1;
}

static int on_fault(struct kprobe *kprobe, struct pt_regs *regs)
{
	if ((int)regs->regs[0] != SIGTRAP || (int)regs->regs[1] != TRAP_TRACE)
		return 0;
	return redirect(TIPTOE_HOOK_FAULT, regs, tiptoe_step_trap);
}
NOKPROBE_SYMBOL(on_fault);

static int in_place_of_signal(struct tiptoe_thread *thread)
{
	tiptoe_step_trap(thread);
	return 0;
}

/* The function is static, so a compiler may have changed its arguments. */
static int on_signal(struct kprobe *kprobe, struct pt_regs *regs)
{
	const struct kernel_siginfo *info = (void *)regs->regs[0];

	if (!object_is_on_stack(info) || !object_is_on_stack(info + 1) ||
	    info->si_signo != SIGTRAP || info->si_code != TRAP_TRACE)
		return 0;
	return redirect(TIPTOE_HOOK_SIGNAL, regs, in_place_of_signal);
}
NOKPROBE_SYMBOL(on_signal);

#ifdef TIPTOE_HAS_STEP_HOOKS
static typeof(&unregister_user_step_hook) remove_step_hook;

/* Does what single_step_handler() would do around the signal. */
static int on_step(struct pt_regs *regs, tiptoe_syndrome syndrome)
{
	struct tiptoe_thread *thread =
		tiptoe_uprobe_is_stepping() ? NULL : claim_step(TIPTOE_HOOK_STEP);

	if (!thread)
		return DBG_HOOK_ERROR;
	local_irq_enable();
	tiptoe_step_trap(thread);
	local_irq_disable();
	if (test_thread_flag(TIF_SINGLESTEP))
		regs->pstate |= DBG_SPSR_SS;
	return DBG_HOOK_HANDLED;
}
NOKPROBE_SYMBOL(on_step);

static struct step_hook step_hook = { .fn = on_step };

static int __nocfi set_step_hook(void)
{
	static typeof(&register_user_step_hook) add_step_hook;

	if (!add_step_hook)
		add_step_hook = tiptoe_look_up(tiptoe_hook_name(TIPTOE_HOOK_STEP));
	if (!remove_step_hook)
		remove_step_hook = tiptoe_look_up("unregister_user_step_hook");
	if (!add_step_hook || !remove_step_hook)
		return -ENODEV;
	add_step_hook(&step_hook);
	return 0;
}

static void __nocfi unset_step_hook(void)
{
	remove_step_hook(&step_hook);
}
#else
#define set_step_hook() (-ENODEV)
#define unset_step_hook() ((void)0)
#endif

static int set_probe(const char *name, kprobe_pre_handler_t handler)
{
	int err;

	probe = (struct kprobe){ .symbol_name = name, .pre_handler = handler };
	err = register_kprobe(&probe);
	if (err) {
		pr_notice("cannot hook %s: error %d\n", name, err);
		return err == -ENOMEM ? err : -ENODEV;
	}
	/* With kprobes switched off that succeeds too, and the first step would kill the target. */
	if (le32_to_cpu(READ_ONCE(*(__le32 *)probe.addr)) == BRK64_OPCODE_KPROBES)
		return 0;
	pr_err("kprobes are switched off: write 1 to /sys/kernel/debug/kprobes/enabled\n");
	unregister_kprobe(&probe);
	return -ENODEV;
}

const char *tiptoe_hook_name(enum tiptoe_hook hook)
{
	static const char *const names[TIPTOE_HOOKS] = {
		[TIPTOE_HOOK_NONE] = "none",
		[TIPTOE_HOOK_FAULT] = "arm64_force_sig_fault",
		[TIPTOE_HOOK_STEP] = "register_user_step_hook",
		[TIPTOE_HOOK_SIGNAL] = "force_sig_info_to_task",
	};

	return names[hook];
}

int tiptoe_hook_set(enum tiptoe_hook hook)
{
	int err;

	if (active == TIPTOE_HOOK_STEP)
		unset_step_hook();
	else if (active)
		unregister_kprobe(&probe);
	tiptoe_kprobes_switch_unwatch();
	active = TIPTOE_HOOK_NONE;
	WRITE_ONCE(has_fired, false);
	if (!hook)
		return 0;
	if (hook == TIPTOE_HOOK_STEP) {
		err = set_step_hook();
	} else {
		tiptoe_kprobes_switch_watch();
		err = set_probe(tiptoe_hook_name(hook),
				hook == TIPTOE_HOOK_FAULT ? on_fault : on_signal);
	}
	if (err)
		tiptoe_kprobes_switch_unwatch();
	if (!err)
		active = hook;
	return err;
}

bool tiptoe_hook_has_fired(void)
{
	return READ_ONCE(has_fired);
}
