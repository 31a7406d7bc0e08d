// SPDX-License-Identifier: GPL-2.0-only
#include "kprobes_switch.h"

#include <linux/delay.h>
#include <linux/kprobes.h>
#include <linux/module.h>

#include "thread.h"

typedef ssize_t write_function(struct file *, const char __user *, size_t, loff_t *);

static struct kprobe probe;
static write_function *kernel_write_function;
static DEFINE_MUTEX(writer_lock);
static struct task_struct *writer; /* passes the probe */
static bool are_off;

bool tiptoe_kprobes_are_off(void)
{
	return READ_ONCE(are_off);
}

static int end_recordings(void)
{
	WRITE_ONCE(are_off, true);
	tiptoe_targets_stop_all(TIPTOE_STOP_KPROBES_OFF);
	/* A thread arms itself with preemption off, and only if its recording goes on. */
	synchronize_rcu();
	while (tiptoe_threads_any_armed())
		if (msleep_interruptible(10))
			return -EINTR;
	return 0;
}

/* The text is read twice, but only root can have raced that. */
static ssize_t __nocfi write_in_its_place(struct file *file, const char __user *text, size_t size,
					  loff_t *position)
{
	ssize_t result = mutex_lock_interruptible(&writer_lock);
	bool enables;

	if (!result) {
		result = kstrtobool_from_user(text, size, &enables) ?:
				 enables			    ? 0 :
								      end_recordings();
		WRITE_ONCE(writer, current);
		result = result ?: kernel_write_function(file, text, size, position);
		WRITE_ONCE(writer, NULL);
		if (result < 0)
			WRITE_ONCE(are_off, false);
		mutex_unlock(&writer_lock);
	}
	module_put(THIS_MODULE);
	return result;
}

static int on_write(struct kprobe *kprobe, struct pt_regs *regs)
{
	if (READ_ONCE(writer) == current || !try_module_get(THIS_MODULE))
		return 0;
	instruction_pointer_set(regs, (unsigned long)write_in_its_place);
	return 1;
}
NOKPROBE_SYMBOL(on_write);

/* A kernel without debugfs has no such function, and no switch. */
void tiptoe_kprobes_switch_watch(void)
{
	probe = (struct kprobe){ .symbol_name = "write_enabled_file_bool",
				 .pre_handler = on_write };
	WRITE_ONCE(are_off, false);
	if (register_kprobe(&probe))
		probe.addr = NULL;
	else
		kernel_write_function = (void *)probe.addr;
}

void tiptoe_kprobes_switch_unwatch(void)
{
	if (probe.addr)
		unregister_kprobe(&probe);
	probe.addr = NULL;
}
