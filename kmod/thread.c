// SPDX-License-Identifier: GPL-2.0-only
#include "thread.h"

#include <linux/irq_work.h>
#include <linux/module.h>
#include <linux/sched/task.h>
#include <linux/slab.h>

#include "task_work.h"
#include "unexported.h"

enum parking {
	CLAIMED,
	PARKED,
	TAKEN_AWAY,
	ABANDONED, /* by its task work or by whoever took it away; the other frees it */
};

static DEFINE_RAW_SPINLOCK(threads_lock);
static struct workqueue_struct *free_queue;

static void let_go_stragglers(struct work_struct *work)
{
	tiptoe_threads_let_go();
}

static DECLARE_WORK(straggler_work, let_go_stragglers);
static struct irq_work straggler_irq_work;

static void queue_straggler_work(struct irq_work *work)
{
	queue_work(free_queue, &straggler_work);
}

int tiptoe_threads_init(void)
{
	init_irq_work(&straggler_irq_work, queue_straggler_work);
	free_queue = alloc_workqueue("tiptoe", WQ_UNBOUND, 0);
	return free_queue ? 0 : -ENOMEM;
}

void tiptoe_threads_exit(void)
{
	/* A thread that dropped the last module reference may still be returning through our code. */
	tiptoe_synchronize_rcu_tasks();
	irq_work_sync(&straggler_irq_work);
	flush_workqueue(free_queue);
	rcu_barrier(); /* queues the last of free_thread() */
	destroy_workqueue(free_queue);
	rcu_barrier(); /* frees their streams */
}

void tiptoe_queue_cleanup(struct work_struct *work)
{
	queue_work(free_queue, work);
}

void tiptoe_threads_flush(void)
{
	rcu_barrier();
	flush_workqueue(free_queue);
}

static void free_thread(struct work_struct *work)
{
	struct tiptoe_thread *thread = container_of(work, struct tiptoe_thread, free_work);

	tiptoe_filter_destroy(&thread->filter);
	tiptoe_arch_destroy(&thread->arch);
	put_task_struct(thread->task);
	tiptoe_stream_put(thread->stream);
	tiptoe_recording_put(thread->recording);
	kfree(thread);
}

/* Under one lock, because a task's parent and a daemon that attaches may both try. */
static int enlist(struct tiptoe_thread *thread, struct tiptoe_address_space *space)
{
	struct tiptoe_stream *stream = tiptoe_stream_create(thread->recording, thread->task, space);
	struct tiptoe_thread *other;
	int err;

	if (!stream)
		return -ENOMEM;
	raw_spin_lock(&threads_lock);
	rcu_read_lock();
	other = tiptoe_thread_find(thread->task);
	rcu_read_unlock(); /* the lock keeps it */
	err = other && !(other->task == current && other->is_replaced) ? -EBUSY :
									 tiptoe_stream_open(stream);
	if (!err) {
		/* The caller's open file or thread holds the first two already. */
		__module_get(THIS_MODULE);
		kref_get(&thread->recording->ref);
		get_task_struct(thread->task);
		thread->stream = stream;
		hash_add_rcu(tiptoe_threads, &thread->hash_link, (unsigned long)thread->task);
	}
	raw_spin_unlock(&threads_lock);
	if (err)
		tiptoe_stream_put(stream);
	return err;
}

struct tiptoe_thread *tiptoe_thread_create(struct tiptoe_recording *recording,
					   struct task_struct *task,
					   struct tiptoe_address_space *space,
					   const struct tiptoe_address_space *parent,
					   enum tiptoe_phase phase)
{
	struct tiptoe_thread *thread = kzalloc(sizeof(*thread), GFP_ATOMIC | __GFP_NOWARN);
	struct tiptoe_address_space *fresh =
		space ? NULL : tiptoe_space_create(recording, task, parent);
	int err = -ENOMEM;

	if (thread && (space || fresh)) {
		thread->task = task;
		thread->recording = recording;
		thread->phase = phase;
		thread->causes = TIPTOE_CAUSE_START;
		thread->filter.may_have_run =
			tiptoe_recording_has(recording, TIPTOE_TRIGGERED) &&
			(phase == TIPTOE_NATIVE || !READ_ONCE(recording->has_started_all));
		thread->filter.state =
			tiptoe_thread_is_filtered(thread) ? TIPTOE_WAITING : TIPTOE_IN_SCOPE;
		atomic_set(&thread->parking, phase == TIPTOE_NATIVE ? PARKED : CLAIMED);
		INIT_WORK(&thread->free_work, free_thread);
		err = enlist(thread, space ?: fresh);
	}
	tiptoe_space_put(fresh);
	if (!err)
		return thread;
	kfree(thread);
	return ERR_PTR(err);
}

/* Android lacks queue_rcu_work(). */
static void queue_freeing(struct rcu_head *head)
{
	queue_work(free_queue, &container_of(head, struct tiptoe_thread, rcu)->free_work);
}

void tiptoe_thread_free(struct tiptoe_thread *thread)
{
	tiptoe_call_rcu_hurry(&thread->rcu, queue_freeing);
	module_put(THIS_MODULE);
}

void tiptoe_thread_end(struct tiptoe_thread *thread, enum tiptoe_thread_end end, u32 wait_status)
{
	raw_spin_lock(&threads_lock);
	hash_del_rcu(&thread->hash_link);
	raw_spin_unlock(&threads_lock);
	thread->phase = TIPTOE_ENDED;
	if (end == TIPTOE_THREAD_LEFT_CGROUP || end == TIPTOE_THREAD_MET_UPROBE)
		tiptoe_thread_escapes(thread);
	tiptoe_stream_end(thread->stream, end, wait_status);
	tiptoe_filter_end(thread);
	if (!thread->work_queued)
		tiptoe_thread_free(thread);
}

struct tiptoe_thread *tiptoe_thread_claim(void)
{
	struct tiptoe_thread *thread;

	rcu_read_lock();
	hash_for_each_possible_rcu(tiptoe_threads, thread, hash_link, (unsigned long)current) {
		if (thread->task == current &&
		    (atomic_read(&thread->parking) == CLAIMED ||
		     atomic_cmpxchg(&thread->parking, PARKED, CLAIMED) == PARKED))
			break;
	}
	rcu_read_unlock();
	return thread;
}

static void abandon(struct tiptoe_thread *thread)
{
	if (atomic_xchg(&thread->parking, ABANDONED) == ABANDONED)
		tiptoe_thread_free(thread);
}

bool tiptoe_thread_claim_for_work(struct tiptoe_thread *thread)
{
	if (atomic_read(&thread->parking) == CLAIMED ||
	    atomic_cmpxchg(&thread->parking, PARKED, CLAIMED) == PARKED)
		return true;
	abandon(thread);
	return false;
}

void tiptoe_thread_park(struct tiptoe_thread *thread)
{
	rcu_read_lock();
	/* As in tiptoe_thread_unclaim(), but nothing can be woken under the run queue's lock. */
	atomic_xchg(&thread->parking, PARKED);
	if (tiptoe_recording_stopped(thread->recording))
		irq_work_queue(&straggler_irq_work);
	rcu_read_unlock();
}

void tiptoe_thread_let_go(struct tiptoe_thread *thread)
{
	unsigned long flags;
	bool is_cancelled;

	if (atomic_cmpxchg(&thread->parking, PARKED, TAKEN_AWAY) != PARKED)
		return;
	tiptoe_thread_end(thread, TIPTOE_THREAD_LET_GO, 0);
	if (!thread->work_queued)
		return;
	local_irq_save(flags);
	is_cancelled = tiptoe_task_work_cancel(thread->task, &thread->work);
	local_irq_restore(flags);
	if (is_cancelled)
		tiptoe_thread_free(thread);
	else
		abandon(thread);
}

void tiptoe_thread_unclaim(struct tiptoe_thread *thread)
{
	if (thread->work_queued || tiptoe_thread_armed(thread))
		return;
	if (thread->phase == TIPTOE_IN_SYSCALL)
		tiptoe_turn_begin_syscall(thread->stream);
	else
		tiptoe_turn_release(thread->stream);
	rcu_read_lock();
	/* A full barrier. Either we see the stop, or tiptoe_threads_let_go() sees us parked. */
	atomic_xchg(&thread->parking, PARKED);
	if (tiptoe_recording_stopped(thread->recording))
		tiptoe_thread_let_go(thread);
	rcu_read_unlock();
}

bool tiptoe_threads_any_armed(void)
{
	struct tiptoe_thread *thread;
	bool found = false;
	int bucket;

	rcu_read_lock();
	hash_for_each_rcu(tiptoe_threads, bucket, thread, hash_link)
		found |= data_race(tiptoe_thread_armed(thread));
	rcu_read_unlock();
	return found;
}

void tiptoe_threads_let_go(void)
{
	struct tiptoe_thread *thread;
	int bucket;

	smp_mb(); /* pairs with tiptoe_thread_unclaim() */
	rcu_read_lock();
	hash_for_each_rcu(tiptoe_threads, bucket, thread, hash_link) {
		if (tiptoe_recording_stopped(thread->recording))
			tiptoe_thread_let_go(thread);
	}
	rcu_read_unlock();
}
