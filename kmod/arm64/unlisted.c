// SPDX-License-Identifier: GPL-2.0-only
#define pr_fmt(format) KBUILD_MODNAME ": " format

#include "unlisted.h"

#include <linux/kallsyms.h>
#include <linux/kprobes.h>
#include <asm/traps.h>

#include "compat.h"

static struct {
	typeof(&kallsyms_lookup_name) kallsyms_lookup_name;
	typeof(&path_get) path_get;
	typeof(&dentry_open) dentry_open;
	typeof(&fixup_user_fault) fixup_user_fault;
	typeof(&arm64_force_sig_fault) arm64_force_sig_fault;
} kernel __ro_after_init;

void *__nocfi tiptoe_look_up(const char *name)
{
	return (void *)kernel.kallsyms_lookup_name(name);
}

static void *__init require(const char *name)
{
	void *function = tiptoe_look_up(name);

	if (!function)
		pr_err("this kernel has no function %s\n", name);
	return function;
}

#define find(name) (kernel.name = require(#name))

int __init tiptoe_unlisted_init(void)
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
	if (find(path_get) && find(dentry_open) && find(fixup_user_fault) &&
	    find(arm64_force_sig_fault))
		return 0;
	return -ENODEV;
}

void __nocfi tiptoe_path_get(const struct path *path)
{
	kernel.path_get(path);
}

struct file *__nocfi tiptoe_dentry_open(const struct path *path, int flags, const struct cred *cred)
{
	return kernel.dentry_open(path, flags, cred);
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
