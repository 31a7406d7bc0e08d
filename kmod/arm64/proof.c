// SPDX-License-Identifier: GPL-2.0-only
/*
 * A kprobe on a function that was inlined registers and never fires, and the first step then kills
 * the target. So a hook is given targets only after a throwaway process has survived it.
 */
#define pr_fmt(format) KBUILD_MODNAME ": " format

#include "kprobes_switch.h"
#include "step_hook.h"
#include "thread.h"

static DEFINE_MUTEX(hook_lock);
static enum tiptoe_hook on_test, proven;

bool tiptoe_arch_hook_is_proven(void)
{
	return READ_ONCE(proven) && !tiptoe_kprobes_are_off();
}

int tiptoe_arch_hook(void)
{
	int err;

	mutex_lock(&hook_lock);
	err = tiptoe_hook_set(proven);
	mutex_unlock(&hook_lock);
	return err;
}

void tiptoe_arch_unhook(void)
{
	mutex_lock(&hook_lock);
	tiptoe_hook_set(TIPTOE_HOOK_NONE);
	on_test = TIPTOE_HOOK_NONE;
	mutex_unlock(&hook_lock);
}

static bool is_recorded(void)
{
	bool found;

	rcu_read_lock();
	found = tiptoe_thread_find(current);
	rcu_read_unlock();
	return found;
}

static int try_hook(struct tiptoe_recording *recording, enum tiptoe_hook hook)
{
	int err;

	lockdep_assert_held(&hook_lock);
	if (is_recorded()) {
		if (hook != on_test || !tiptoe_hook_has_fired())
			return -EAGAIN;
		WRITE_ONCE(proven, hook);
		pr_info("steps are caught through %s\n", tiptoe_hook_name(hook));
		return 0;
	}
	err = tiptoe_hook_set(hook);
	on_test = err ? TIPTOE_HOOK_NONE : hook;
	return err ?: tiptoe_targets_adopt_current(recording);
}

long tiptoe_arch_ioctl(struct tiptoe_arch_recording *arch, unsigned int command,
		       void __user *argument)
{
	unsigned long hook = (__force unsigned long)argument;
	long result = 0;

	if (command != TIPTOE_IOC_PROVE_HOOK)
		return -ENOTTY;
	if (hook >= TIPTOE_HOOKS)
		return -ERANGE;
	mutex_lock(&hook_lock);
	if (hook && !proven)
		result = try_hook(container_of(arch, struct tiptoe_recording, arch), hook);
	result = result ?: proven;
	mutex_unlock(&hook_lock);
	return result;
}
