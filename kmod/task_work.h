/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Work that a task runs on its way to user mode. The kernel's own functions are not exported, and
 * with KASAN they allocate, which is not allowed under the run queue's lock. Context: Any.
 */
#ifndef TIPTOE_TASK_WORK_H
#define TIPTOE_TASK_WORK_H

#include <linux/sched.h>

/* Returns false for a task that is exiting. One that runs on another CPU also needs an IPI. */
static inline bool tiptoe_task_work_add(struct task_struct *task, struct callback_head *work)
{
	struct callback_head *first;

	do {
		work->next = first = READ_ONCE(task->task_works);
		/* The list is closed, with a mark that we cannot name, only after the flag is set. */
		smp_rmb();
		if (READ_ONCE(task->flags) & PF_EXITING)
			return false;
	} while (cmpxchg(&task->task_works, first, work) != first);
	set_tsk_thread_flag(task, TIF_NOTIFY_RESUME);
	return true;
}

/* With interrupts off. Returns false if the task has taken the work to run it. */
static inline bool tiptoe_task_work_cancel(struct task_struct *task, struct callback_head *work)
{
	struct callback_head **link = &task->task_works, *at;

	/* The task passes through this lock between taking its list and running any of it. */
	raw_spin_lock(&task->pi_lock);
	while ((at = READ_ONCE(*link))) {
		if (at != work)
			link = &at->next;
		else if (cmpxchg(link, work, work->next) == work)
			break;
	}
	raw_spin_unlock(&task->pi_lock);
	return at;
}

#endif
