// SPDX-License-Identifier: GPL-2.0-only
#include "turn.h"

#include <linux/hash.h>
#include <linux/sched/signal.h>

#include "compat.h"
#include "thread.h"

/* So a turn is at most 512 steps, or 32 runs. */
#define PERIODS_PER_TURN 32
/* How long others wait for a woken thread to come, or for a system call that keeps its CPU. */
#define PATIENCE_NS (4 * NSEC_PER_MSEC)
#define SPIN_LOOP_BYTES 64

/* On its stack. It is off the list once it has been woken. */
struct waiter {
	struct list_head link;
	struct task_struct *task;
};

static struct tiptoe_turn *turn_of(const struct tiptoe_stream *stream)
{
	return &stream->space->turn;
}

static void start_timer(struct tiptoe_turn *turn, u64 ns)
{
	hrtimer_start(&turn->timer, ns, HRTIMER_MODE_REL);
}

/* Returns the task to wake, or NULL. Under RCU, which keeps that task. */
static struct task_struct *invite(struct tiptoe_turn *turn)
{
	struct waiter *first = list_first_entry_or_null(&turn->waiters, struct waiter, link);

	lockdep_assert_held(&turn->lock);
	if (!first || turn->holder || turn->caller)
		return NULL;
	turn->is_reserved = true;
	list_del_init(&first->link);
	return first->task;
}

static enum hrtimer_restart on_timer(struct hrtimer *timer)
{
	struct tiptoe_turn *turn = container_of(timer, struct tiptoe_turn, timer);
	struct task_struct *task;
	unsigned long flags;

	rcu_read_lock();
	raw_spin_lock_irqsave(&turn->lock, flags);
	if (turn->syscall_is_slow)
		WRITE_ONCE(turn->caller, NULL);
	turn->syscall_is_slow = true;
	task = invite(turn);
	if (!list_empty(&turn->waiters))
		start_timer(turn, PATIENCE_NS);
	raw_spin_unlock_irqrestore(&turn->lock, flags);
	if (task)
		wake_up_process(task);
	rcu_read_unlock();
	return HRTIMER_NORESTART;
}

void tiptoe_turn_init(struct tiptoe_turn *turn)
{
	raw_spin_lock_init(&turn->lock);
	INIT_LIST_HEAD(&turn->waiters);
	hrtimer_setup(&turn->timer, on_timer, CLOCK_MONOTONIC, HRTIMER_MODE_REL);
}

void tiptoe_turn_destroy(struct tiptoe_turn *turn)
{
	hrtimer_cancel(&turn->timer);
}

/* The caller may hold the run queue's lock, so the timer does the waking. */
static void pass_on(struct tiptoe_turn *turn)
{
	lockdep_assert_held(&turn->lock);
	WRITE_ONCE(turn->holder, NULL);
	WRITE_ONCE(turn->caller, NULL);
	turn->is_reserved = false;
	if (!list_empty(&turn->waiters))
		start_timer(turn, 0);
}

static bool has_turn(const struct tiptoe_turn *turn, const struct tiptoe_stream *stream)
{
	return READ_ONCE(turn->holder) == stream || READ_ONCE(turn->caller) == stream;
}

void tiptoe_turn_release(struct tiptoe_stream *stream)
{
	struct tiptoe_turn *turn = turn_of(stream);
	unsigned long flags;

	if (!has_turn(turn, stream))
		return;
	raw_spin_lock_irqsave(&turn->lock, flags);
	if (has_turn(turn, stream))
		pass_on(turn);
	raw_spin_unlock_irqrestore(&turn->lock, flags);
}

void tiptoe_turn_begin_syscall(struct tiptoe_stream *stream)
{
	struct tiptoe_turn *turn = turn_of(stream);
	unsigned long flags;

	raw_spin_lock_irqsave(&turn->lock, flags);
	if (turn->holder == stream) {
		WRITE_ONCE(turn->holder, NULL);
		WRITE_ONCE(turn->caller, stream);
		turn->syscall_is_slow = false;
	}
	raw_spin_unlock_irqrestore(&turn->lock, flags);
}

void tiptoe_turn_forget(struct tiptoe_stream *stream)
{
	struct tiptoe_turn *turn = turn_of(stream);
	unsigned long flags;

	raw_spin_lock_irqsave(&turn->lock, flags);
	if (turn->last == stream)
		turn->last = NULL;
	if (has_turn(turn, stream))
		pass_on(turn);
	raw_spin_unlock_irqrestore(&turn->lock, flags);
}

static bool must_give_up(const struct tiptoe_thread *thread)
{
	return fatal_signal_pending(current) || tiptoe_recording_stopped(thread->recording);
}

/* With the lock, which it drops meanwhile. Returns once it has been woken, or killed. */
static void sleep_in_line(struct tiptoe_turn *turn, bool at_front) __must_hold(&turn->lock)
{
	struct waiter waiter = { .task = current };
	struct task_struct *task;

	if (list_empty(&turn->waiters))
		start_timer(turn, PATIENCE_NS);
	list_add(&waiter.link, at_front ? &turn->waiters : turn->waiters.prev);
	do {
		rcu_read_lock();
		task = turn->is_reserved ? NULL : invite(turn);
		if (!list_empty(&waiter.link))
			set_current_state(TASK_KILLABLE | TASK_FREEZABLE);
		raw_spin_unlock_irq(&turn->lock);
		if (task && task != current)
			wake_up_process(task);
		rcu_read_unlock();
		if (task != current)
			schedule();
		raw_spin_lock_irq(&turn->lock);
	} while (!list_empty(&waiter.link) && !fatal_signal_pending(current));
	list_del(&waiter.link);
}

bool tiptoe_turn_acquire(struct tiptoe_thread *thread, struct tiptoe_turn *turn)
{
	bool keeps = has_turn(turn, thread->stream), was_woken = false;

	lockdep_assert_held(&turn->lock);
	if (keeps && thread->turn.must_yield) {
		keeps = false;
		WRITE_ONCE(turn->holder, NULL);
		WRITE_ONCE(turn->caller, NULL);
	}
	thread->turn.must_yield = false;
	if (!keeps)
		thread->turn.periods = 0;
	while (!keeps && (turn->holder || turn->caller ||
			  (!was_woken && (turn->is_reserved || !list_empty(&turn->waiters))))) {
		sleep_in_line(turn, was_woken);
		was_woken = true;
		if (!must_give_up(thread))
			continue;
		if (!turn->holder && !turn->caller)
			pass_on(turn);
		return false;
	}
	if (turn->caller)
		thread->turn.credit = 0;
	WRITE_ONCE(turn->holder, thread->stream);
	WRITE_ONCE(turn->caller, NULL);
	turn->is_reserved = false;
	return true;
}

/* A loop that changes no register is waiting for another thread. */
static bool spins(struct tiptoe_thread *thread)
{
	struct tiptoe_thread_turn *own = &thread->turn;
	const u64 *gprs = tiptoe_arch_gprs(&thread->arch), pc = tiptoe_arch_pc(&thread->arch);
	u64 hash = 0;
	bool is_same;

	for (int i = 0; i < TIPTOE_ARCH_GPRS; i++)
		hash = (hash ^ gprs[i]) * GOLDEN_RATIO_64;
	is_same = hash == own->registers && pc - own->pc + SPIN_LOOP_BYTES < 2 * SPIN_LOOP_BYTES;
	own->registers = hash;
	own->pc = pc;
	return is_same && own->periods > 1;
}

bool tiptoe_turn_renew(struct tiptoe_thread *thread)
{
	struct tiptoe_thread_turn *own = &thread->turn;

	own->credit = TIPTOE_TURN_PERIOD;
	if (list_empty(&turn_of(thread->stream)->waiters))
		return true;
	own->must_yield = ++own->periods > PERIODS_PER_TURN || spins(thread);
	return !own->must_yield;
}
