// SPDX-License-Identifier: GPL-2.0-only
#include "thread.h"

#include <linux/hashtable.h>
#include <linux/module.h>
#include <linux/slab.h>

enum parking {
	CLAIMED,
	PARKED,
	TAKEN_AWAY,
};

static DEFINE_HASHTABLE(threads, 12);
static DEFINE_RAW_SPINLOCK(threads_lock);
static struct workqueue_struct *free_queue;

int tiptoe_threads_init(void)
{
	free_queue = alloc_workqueue("tiptoe", WQ_UNBOUND, 0);
	return free_queue ? 0 : -ENOMEM;
}

void tiptoe_threads_exit(void)
{
	/* A thread that dropped the last module reference may still be returning through our code. */
	synchronize_rcu_tasks();
	rcu_barrier(); /* queues the last of free_thread() */
	destroy_workqueue(free_queue);
	rcu_barrier(); /* frees their streams */
}

static void free_thread(struct work_struct *work)
{
	struct tiptoe_thread *thread =
		container_of(to_rcu_work(work), struct tiptoe_thread, free_work);

	tiptoe_arch_destroy(&thread->arch);
	tiptoe_stream_put(thread->stream);
	tiptoe_recording_put(thread->recording);
	kfree(thread);
}

struct tiptoe_thread *tiptoe_thread_create(struct tiptoe_recording *recording,
					   struct task_struct *task, struct tiptoe_stream *sibling,
					   const struct tiptoe_stream *parent)
{
	struct tiptoe_thread *thread = kzalloc(sizeof(*thread), GFP_ATOMIC | __GFP_NOWARN);
	struct tiptoe_stream *stream;

	if (!thread)
		return ERR_PTR(-ENOMEM);
	stream = tiptoe_stream_open(recording, task, sibling, parent);
	if (IS_ERR(stream)) {
		kfree(thread);
		return ERR_CAST(stream);
	}
	/* The caller's open file or thread holds both already. */
	__module_get(THIS_MODULE);
	kref_get(&recording->ref);
	thread->task = task;
	thread->recording = recording;
	thread->stream = stream;
	thread->causes = TIPTOE_CAUSE_START;
	INIT_RCU_WORK(&thread->free_work, free_thread);

	raw_spin_lock(&threads_lock);
	hash_add_rcu(threads, &thread->hash_link, (unsigned long)task);
	raw_spin_unlock(&threads_lock);
	return thread;
}

void tiptoe_thread_free(struct tiptoe_thread *thread)
{
	queue_rcu_work(free_queue, &thread->free_work);
	module_put(THIS_MODULE);
}

void tiptoe_thread_end(struct tiptoe_thread *thread, enum tiptoe_thread_end end, u32 wait_status)
{
	raw_spin_lock(&threads_lock);
	hash_del_rcu(&thread->hash_link);
	raw_spin_unlock(&threads_lock);
	thread->phase = TIPTOE_ENDED;
	tiptoe_stream_end(thread->stream, end, wait_status);
	if (!thread->work_queued)
		tiptoe_thread_free(thread);
}

struct tiptoe_thread *tiptoe_thread_claim(void)
{
	struct tiptoe_thread *thread;

	rcu_read_lock();
	hash_for_each_possible_rcu(threads, thread, hash_link, (unsigned long)current) {
		if (thread->task == current &&
		    (atomic_read(&thread->parking) == CLAIMED ||
		     atomic_cmpxchg(&thread->parking, PARKED, CLAIMED) == PARKED))
			break;
	}
	rcu_read_unlock();
	return thread;
}

static void let_go_if_parked(struct tiptoe_thread *thread)
{
	if (atomic_cmpxchg(&thread->parking, PARKED, TAKEN_AWAY) == PARKED)
		tiptoe_thread_end(thread, TIPTOE_THREAD_LET_GO, 0);
}

void tiptoe_thread_unclaim(struct tiptoe_thread *thread)
{
	if (thread->work_queued || tiptoe_thread_armed(thread))
		return;
	rcu_read_lock();
	/* A full barrier. Either we see the stop, or tiptoe_threads_let_go() sees us parked. */
	atomic_xchg(&thread->parking, PARKED);
	if (tiptoe_recording_stopped(thread->recording))
		let_go_if_parked(thread);
	rcu_read_unlock();
}

void tiptoe_threads_let_go(struct tiptoe_recording *recording)
{
	struct tiptoe_thread *thread;
	int bucket;

	smp_mb(); /* pairs with tiptoe_thread_unclaim() */
	rcu_read_lock();
	hash_for_each_rcu(threads, bucket, thread, hash_link) {
		if (thread->recording == recording)
			let_go_if_parked(thread);
	}
	rcu_read_unlock();
}
