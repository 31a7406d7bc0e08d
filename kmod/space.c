// SPDX-License-Identifier: GPL-2.0-only
#include "space.h"

#include <linux/sched.h>
#include <linux/slab.h>

#include "plan.h"
#include "recording.h"

struct tiptoe_space *tiptoe_space_create(struct tiptoe_recording *recording,
					 const struct task_struct *task,
					 const struct tiptoe_space *parent)
{
	struct tiptoe_space *space = kzalloc(sizeof(*space), GFP_ATOMIC | __GFP_NOWARN);

	if (!space)
		return NULL;
	refcount_set(&space->refs, 1);
	space->id = atomic64_inc_return(&recording->last_id);
	space->parent_id = parent ? parent->id : 0;
	space->exec_id = READ_ONCE(task->self_exec_id);
	space->borrows_memory = parent && task != current && task->mm == current->mm;
	tiptoe_turn_init(&space->turn);
	/* The last reference goes in a softirq. */
	xa_init_flags(&space->callees, XA_FLAGS_LOCK_BH);
	xa_init_flags(&space->io_urings, XA_FLAGS_LOCK_BH);
	init_waitqueue_head(&space->announce_wait);
	tiptoe_named_memory_init(&space->named_memory);
	tiptoe_foreign_init(&space->foreign);
	tiptoe_switched_out_init(&space->switched_out);
	return space;
}

void tiptoe_space_put(struct tiptoe_space *space)
{
	if (!space || !refcount_dec_and_test(&space->refs))
		return;
	tiptoe_turn_destroy(&space->turn);
	tiptoe_plan_put(space->plan);
	xa_destroy(&space->callees);
	xa_destroy(&space->io_urings);
	tiptoe_named_memory_destroy(&space->named_memory);
	tiptoe_foreign_destroy(&space->foreign);
	tiptoe_switched_out_destroy(&space->switched_out);
	kfree_rcu(space, rcu);
}
