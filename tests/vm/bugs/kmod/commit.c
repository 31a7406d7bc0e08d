// SPDX-License-Identifier: MIT
/* Loading this with bug=NAME commits that bug, for the tests that the debug kernel sees each. */
#include <linux/list.h>
#include <linux/module.h>
#include <linux/mutex.h>
#include <linux/rcupdate.h>
#include <linux/slab.h>
#include <linux/vmalloc.h>

#define BLOCK_BYTES 200
/* A stale pointer on some stack can hide one block from kmemleak, but not all of these. */
#define LEAKED_BLOCKS 8

static char *bug = "";
module_param(bug, charp, 0);

static DEFINE_MUTEX(first);
static DEFINE_MUTEX(second);

static void sleep_with_preemption_off(void)
{
	preempt_disable();
	kfree(kmalloc(BLOCK_BYTES, GFP_KERNEL));
	preempt_enable();
}

static void lock_both(struct mutex *outer, struct mutex *inner)
{
	mutex_lock(outer);
	mutex_lock(inner);
	mutex_unlock(inner);
	mutex_unlock(outer);
}

static void invert_locks(void)
{
	lock_both(&first, &second);
	lock_both(&second, &first);
}

static void dereference_outside_rcu(void)
{
	static char __rcu *shared;

	(void)rcu_dereference(shared);
}

static void use_after_free(void)
{
	char *block = kmalloc(BLOCK_BYTES, GFP_KERNEL | __GFP_NOFAIL);
	char *stale = block;

	OPTIMIZER_HIDE_VAR(stale);
	kfree(block);
	READ_ONCE(*stale);
}

static void overrun_vmalloc(void)
{
	char *block = vmalloc(BLOCK_BYTES);

	OPTIMIZER_HIDE_VAR(block);
	if (block)
		READ_ONCE(block[BLOCK_BYTES]);
	vfree(block);
}

static void shift_too_far(void)
{
	int bits = 32;

	OPTIMIZER_HIDE_VAR(bits);
	pr_info("%u\n", 1U << bits);
}

static void add_to_list_twice(void)
{
	struct list_head entry;
	LIST_HEAD(list);

	list_add(&entry, &list);
	list_add(&entry, &list);
}

static void leak(void)
{
	for (int i = 0; i < LEAKED_BLOCKS; i++) {
		char *block = kzalloc(BLOCK_BYTES, GFP_KERNEL | __GFP_NOFAIL);

		strscpy(block, "lost on purpose", BLOCK_BYTES);
	}
}

static const struct {
	const char *name;
	void (*commit)(void);
} bugs[] = {
	{ "sleep", sleep_with_preemption_off }, { "lock-order", invert_locks },
	{ "rcu", dereference_outside_rcu },	{ "use-after-free", use_after_free },
	{ "vmalloc", overrun_vmalloc },		{ "shift", shift_too_far },
	{ "list", add_to_list_twice },		{ "leak", leak },
};

static int __init bugs_init(void)
{
	for (int i = 0; i < ARRAY_SIZE(bugs); i++) {
		if (!strcmp(bug, bugs[i].name)) {
			bugs[i].commit();
			return 0;
		}
	}
	return -EINVAL;
}
module_init(bugs_init);

MODULE_DESCRIPTION("Commits a bug when loaded");
MODULE_LICENSE("Dual MIT/GPL");
