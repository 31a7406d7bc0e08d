// SPDX-License-Identifier: GPL-2.0-only
#include "thread_table.h"

#include <linux/hash.h>
#include <linux/sched/signal.h>

#include "compat.h"
#include "thread.h"

DEFINE_HASHTABLE(tiptoe_threads, TIPTOE_THREAD_TABLE_BITS);

struct tiptoe_thread *tiptoe_thread_find(const struct task_struct *task)
{
	struct tiptoe_thread *thread;

	hash_for_each_possible_rcu(tiptoe_threads, thread, hash_link, (unsigned long)task)
		if (thread->task == task)
			return thread;
	return NULL;
}

/* Its state may be changing, but then it is on a CPU, and the next look sees that. */
static bool is_recorded(const struct tiptoe_stream *stream, const struct task_struct *task)
{
	const struct tiptoe_thread *thread = tiptoe_thread_find(task);

	if (thread && thread->stream == stream)
		return true;
	/* A thread that ends itself has left the table when it publishes its last chunk. */
	if (task == current &&
	    task_pid_nr_ns(current, stream->recording->pid_ns) == stream->header.tid)
		return true;
	return thread && thread->stream->space == stream->space &&
	       data_race(tiptoe_thread_keeps_memory(thread) && thread->phase != TIPTOE_NATIVE &&
			 thread->phase != TIPTOE_YIELDED);
}

static void look_at_process(const struct tiptoe_stream *stream, struct task_struct *process,
			    struct tiptoe_siblings *now)
{
	struct task_struct *task;

	for_each_thread(process, task) {
		/* What io_uring's workers may write is marked when it is submitted. */
		if (READ_ONCE(task->mm) != current->mm ||
		    READ_ONCE(task->flags) & (PF_EXITING | PF_IO_WORKER) ||
		    is_recorded(stream, task))
			continue;
		/* Its parent is woken from vfork() just before it lets go of the memory. */
		if (task->in_execve && !same_thread_group(task, current))
			continue;
		/* Until then, the parent is in the kernel. */
		if (current->vfork_done && task == rcu_access_pointer(current->real_parent))
			continue;
		now->has_any = true;
		now->is_running |= tiptoe_task_on_cpu(task);
		smp_rmb(); /* the scheduler counts a switch before it clears that */
		/* One that is still being made may be about to be followed. */
		if (tiptoe_task_state(task) == TASK_NEW)
			continue;
		now->hash += hash_64((unsigned long)task, 63) *
			     (READ_ONCE(task->nvcsw) + READ_ONCE(task->nivcsw) + 1);
	}
}

bool tiptoe_siblings_look(const struct tiptoe_stream *stream, struct tiptoe_siblings *now)
{
	const struct tiptoe_siblings *then = &stream->siblings;
	struct task_struct *process;
	bool is_shared;

	*now = (struct tiptoe_siblings){ .escapes = atomic_read(&stream->space->escapes),
					 .has_looked = true };
	if (!current->mm)
		return then->has_any;
	/* Readers of /proc count as users too, and cost only a needless search. */
	is_shared = atomic_read(&current->mm->mm_users) > atomic_read(&current->signal->live);
	if (then->has_looked && !then->has_any && then->escapes == now->escapes &&
	    !tiptoe_recording_has(stream->recording, TIPTOE_FILTERED) &&
	    !test_bit(TIPTOE_SPACE_LENT_MEMORY, &stream->space->flags))
		return false;
	rcu_read_lock();
	if (is_shared) {
		for_each_process(process)
			if (!(process->flags & PF_KTHREAD))
				look_at_process(stream, process, now);
	} else {
		look_at_process(stream, current, now);
	}
	rcu_read_unlock();
	return now->is_running || now->hash != then->hash || now->escapes != then->escapes;
}
