// SPDX-License-Identifier: GPL-2.0-only
#include "nudge.h"

#include <linux/hashtable.h>
#include <linux/module.h>
#include <linux/sched/task.h>
#include <linux/slab.h>

#include "recording.h"
#include "task_work.h"
#include "unlisted.h"

/* It holds a reference to its task and to the module. */
struct nudge {
	struct callback_head work;
	struct hlist_node link;
	struct task_struct *task;
	const struct tiptoe_recording *recording; /* only compared */
};

static DEFINE_HASHTABLE(nudges, 10);
static DEFINE_RAW_SPINLOCK(nudges_lock);

static void free_nudge(struct nudge *nudge)
{
	put_task_struct(nudge->task);
	kfree(nudge);
	module_put(THIS_MODULE);
}

static void take_nudge(struct callback_head *work)
{
	struct nudge *nudge = container_of(work, struct nudge, work);

	/* First, so that a change that we are too early to see brings another. */
	raw_spin_lock_irq(&nudges_lock);
	hash_del(&nudge->link);
	raw_spin_unlock_irq(&nudges_lock);
	tiptoe_targets_review_current();
	free_nudge(nudge);
}

static bool is_pending(const struct tiptoe_recording *recording, const struct task_struct *task)
{
	struct nudge *nudge;

	hash_for_each_possible(nudges, nudge, link, (unsigned long)task)
		if (nudge->task == task && nudge->recording == recording)
			return true;
	return false;
}

void tiptoe_nudge(struct tiptoe_recording *recording, struct task_struct *task)
{
	struct nudge *nudge = kmalloc(sizeof(*nudge), GFP_ATOMIC | __GFP_NOWARN);
	unsigned long flags;
	bool queued;

	if (!nudge) {
		tiptoe_recording_stop(recording, TIPTOE_STOP_NO_MEMORY);
		return;
	}
	*nudge = (struct nudge){ .work.func = take_nudge, .task = task, .recording = recording };

	/* The stop is tested under the lock, so that nothing is queued after the cancelling. */
	raw_spin_lock_irqsave(&nudges_lock, flags);
	queued = !tiptoe_recording_stopped(recording) && !is_pending(recording, task) &&
		 tiptoe_task_work_add(task, &nudge->work);
	if (queued) {
		__module_get(THIS_MODULE);
		get_task_struct(task);
		hash_add(nudges, &nudge->link, (unsigned long)task);
	}
	raw_spin_unlock_irqrestore(&nudges_lock, flags);
	if (queued)
		tiptoe_kick_process(task);
	else
		kfree(nudge);
}

void tiptoe_nudges_cancel(struct tiptoe_recording *recording)
{
	struct hlist_node *next;
	struct nudge *nudge;
	HLIST_HEAD(cancelled);

	for (int bucket = 0; bucket < HASH_SIZE(nudges); bucket++) {
		raw_spin_lock_irq(&nudges_lock);
		hlist_for_each_entry_safe(nudge, next, &nudges[bucket], link) {
			if (nudge->recording != recording ||
			    !tiptoe_task_work_cancel(nudge->task, &nudge->work))
				continue;
			hlist_del(&nudge->link);
			hlist_add_head(&nudge->link, &cancelled);
		}
		raw_spin_unlock_irq(&nudges_lock);
	}
	hlist_for_each_entry_safe(nudge, next, &cancelled, link)
		free_nudge(nudge);
}
