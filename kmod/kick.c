// SPDX-License-Identifier: GPL-2.0-only
#include "kick.h"

#include <linux/hashtable.h>
#include <linux/module.h>
#include <linux/sched/signal.h>
#include <linux/sched/task.h>
#include <linux/slab.h>

#include "recording.h"
#include "task_work.h"
#include "thread.h"
#include "thread_table.h"
#include "unexported.h"

/* It holds a reference to its task and to the module. */
struct kick {
	struct callback_head work;
	struct hlist_node link;
	struct task_struct *task;
	const struct tiptoe_recording *recording; /* only compared */
	const struct tiptoe_recording_ops *ops;
};

static DEFINE_HASHTABLE(kicks, 10);
static DEFINE_RAW_SPINLOCK(kicks_lock);

static void free_kick(struct kick *kick)
{
	put_task_struct(kick->task);
	kfree(kick);
	module_put(THIS_MODULE);
}

static void take_kick(struct callback_head *work)
{
	struct kick *kick = container_of(work, struct kick, work);

	/* First, so that a change that we are too early to see brings another. */
	raw_spin_lock_irq(&kicks_lock);
	hash_del(&kick->link);
	raw_spin_unlock_irq(&kicks_lock);
	kick->ops->on_kick();
	free_kick(kick);
}

static bool is_pending(const struct tiptoe_recording *recording, const struct task_struct *task)
{
	struct kick *kick;

	lockdep_assert_held(&kicks_lock);
	hash_for_each_possible(kicks, kick, link, (unsigned long)task)
		if (kick->task == task && kick->recording == recording)
			return true;
	return false;
}

void tiptoe_kick(struct tiptoe_recording *recording, struct task_struct *task)
{
	struct kick *kick = kmalloc(sizeof(*kick), GFP_ATOMIC | __GFP_NOWARN);
	unsigned long flags;
	bool queued;

	if (!kick) {
		tiptoe_recording_stop(recording, TIPTOE_STOP_NO_MEMORY);
		return;
	}
	*kick = (struct kick){
		.work.func = take_kick, .task = task, .recording = recording, .ops = recording->ops
	};

	/* The stop is tested under the lock, so that nothing is queued after the cancelling. */
	raw_spin_lock_irqsave(&kicks_lock, flags);
	queued = !tiptoe_recording_stopped(recording) && !is_pending(recording, task) &&
		 tiptoe_task_work_add(task, &kick->work);
	if (queued) {
		__module_get(THIS_MODULE);
		get_task_struct(task);
		hash_add(kicks, &kick->link, (unsigned long)task);
	}
	raw_spin_unlock_irqrestore(&kicks_lock, flags);
	if (queued)
		tiptoe_kick_process(task);
	else
		kfree(kick);
}

void tiptoe_kick_all(struct tiptoe_recording *recording)
{
	struct tiptoe_thread *thread;
	int bucket;

	smp_mb(); /* a thread that is listed after this sees what the caller has changed */
	rcu_read_lock();
	hash_for_each_rcu(tiptoe_threads, bucket, thread, hash_link)
		if (thread->recording == recording && thread->task != current)
			tiptoe_kick(recording, thread->task);
	rcu_read_unlock();
	kick_all_cpus_sync();
}

void tiptoe_kick_siblings(struct tiptoe_recording *recording)
{
	struct task_struct *task;
	bool any_runs = false;

	if (get_nr_threads(current) == 1)
		return;
	rcu_read_lock();
	for_each_thread(current, task) {
		if (task == current || !tiptoe_thread_find(task))
			continue;
		tiptoe_kick(recording, task);
		smp_mb(); /* one that comes to a CPU after this finds its kick */
		any_runs |= tiptoe_task_on_cpu(task);
	}
	rcu_read_unlock();
	/* Those that are running have then been interrupted, and cannot reach the new code first. */
	if (any_runs)
		kick_all_cpus_sync();
}

void tiptoe_kicks_cancel(struct tiptoe_recording *recording)
{
	struct hlist_node *next;
	struct kick *kick;
	HLIST_HEAD(cancelled);

	for (int bucket = 0; bucket < HASH_SIZE(kicks); bucket++) {
		raw_spin_lock_irq(&kicks_lock);
		hlist_for_each_entry_safe(kick, next, &kicks[bucket], link) {
			if (kick->recording != recording ||
			    !tiptoe_task_work_cancel(kick->task, &kick->work))
				continue;
			hlist_del(&kick->link);
			hlist_add_head(&kick->link, &cancelled);
		}
		raw_spin_unlock_irq(&kicks_lock);
	}
	hlist_for_each_entry_safe(kick, next, &cancelled, link)
		free_kick(kick);
}
