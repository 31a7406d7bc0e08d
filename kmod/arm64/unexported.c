// SPDX-License-Identifier: GPL-2.0-only
#define pr_fmt(format) KBUILD_MODNAME ": " format

#include "unexported.h"

#include <linux/kallsyms.h>
#include <linux/kprobes.h>
#include <asm/traps.h>

#include "compat.h"

/* In a kernel without one of these options, the name is a macro or does not exist. */
#ifdef CONFIG_RCU_LAZY
#define LAZY_RCU(each) each(call_rcu_hurry)
#else
#define LAZY_RCU(each)
#endif
#ifdef CONFIG_TASKS_RCU
#define TASKS_RCU(each) each(synchronize_rcu_tasks)
#else
#define TASKS_RCU(each)
#endif
#ifdef TIPTOE_HAS_BACKING_FILES
#define BACKING_FILES(each) each(backing_file_user_path)
#else
#define BACKING_FILES(each)
#endif

/* clang-format off */
#define UNEXPORTED(each)									\
	each(path_get) each(path_put) each(kern_path) each(dentry_open) each(filp_open)	\
	each(fixup_user_fault) each(kick_process) each(cpu_have_feature)		\
	each(arm64_force_sig_fault) LAZY_RCU(each) TASKS_RCU(each) BACKING_FILES(each)
/* clang-format on */
#define MEMBER(name) typeof(&name) name;

static struct {
	MEMBER(kallsyms_lookup_name)
	UNEXPORTED(MEMBER)
} kernel __ro_after_init;

void *__nocfi tiptoe_look_up(const char *name)
{
	return (void *)kernel.kallsyms_lookup_name(name);
}

static void *__init require(const char *name, int *err)
{
	void *function = tiptoe_look_up(name);

	if (!function) {
		pr_err("this kernel has no function %s\n", name);
		*err = -ENODEV;
	}
	return function;
}

#define FIND(name) kernel.name = require(#name, &err);

int __init tiptoe_unexported_init(void)
{
	struct kprobe finder = { .symbol_name = "kallsyms_lookup_name",
				 .flags = KPROBE_FLAG_DISABLED };
	int err = register_kprobe(&finder);

	if (err) {
		pr_err("cannot find %s: error %d\n", finder.symbol_name, err);
		return err;
	}
	kernel.kallsyms_lookup_name = (void *)finder.addr;
	unregister_kprobe(&finder);
	UNEXPORTED(FIND)
	return err;
}

void __nocfi tiptoe_path_get(const struct path *path)
{
	kernel.path_get(path);
}

void __nocfi tiptoe_path_put(const struct path *path)
{
	kernel.path_put(path);
}

int __nocfi tiptoe_kern_path(const char *name, unsigned int flags, struct path *path)
{
	return kernel.kern_path(name, flags, path);
}

/* On overlayfs, a mapping's own path may be that of the file beneath. */
const struct path *__nocfi tiptoe_file_user_path(struct file *file)
{
#ifdef TIPTOE_HAS_BACKING_FILES
	if (file->f_mode & FMODE_BACKING)
		return kernel.backing_file_user_path(file);
#endif
	return &file->f_path;
}

void __nocfi tiptoe_kick_process(struct task_struct *task)
{
	kernel.kick_process(task);
}

bool __nocfi tiptoe_cpu_have_feature(unsigned int number)
{
	return kernel.cpu_have_feature(number);
}

/* A lazy call_rcu() may be put off for seconds. */
void __nocfi tiptoe_call_rcu_hurry(struct rcu_head *head, rcu_callback_t callback)
{
#ifdef CONFIG_RCU_LAZY
	kernel.call_rcu_hurry(head, callback);
#else
	call_rcu(head, callback);
#endif
}

void __nocfi tiptoe_synchronize_rcu_tasks(void)
{
#ifdef CONFIG_TASKS_RCU
	kernel.synchronize_rcu_tasks();
#else
	synchronize_rcu();
#endif
}

struct file *__nocfi tiptoe_dentry_open(const struct path *path, int flags, const struct cred *cred)
{
	return kernel.dentry_open(path, flags, cred);
}

struct file *__nocfi tiptoe_filp_open(const char *name, int flags, umode_t mode)
{
	return kernel.filp_open(name, flags, mode);
}

int __nocfi tiptoe_fixup_user_fault(struct mm_struct *mm, unsigned long addr, unsigned int flags,
				    bool *unlocked)
{
	return kernel.fixup_user_fault(mm, addr, flags, unlocked);
}

void __nocfi tiptoe_force_fault(int signal, int code, unsigned long addr)
{
	kernel.arm64_force_sig_fault(signal, code, (tiptoe_fault_address)addr, "store-exclusive");
}
