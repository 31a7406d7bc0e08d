// SPDX-License-Identifier: GPL-2.0-only
#include "replan.h"

#include <asm/syscall.h>
#include <linux/mman.h>
#include <linux/personality.h>
#include <linux/sched/signal.h>
#include <linux/unistd.h>

#include "nudge.h"
#include "plan.h"
#include "questions.h"
#include "regions.h"
#include "scope.h"

static const struct tiptoe_span everything = { 0, U64_MAX };

static struct tiptoe_span span_of(u64 addr, u64 size)
{
	return (struct tiptoe_span){ untagged_addr(addr), untagged_addr(addr) + PAGE_ALIGN(size) };
}

static bool allows_running(u64 protection)
{
	return protection & PROT_EXEC || current->personality & READ_IMPLIES_EXEC;
}

bool tiptoe_call_may_map_code(struct pt_regs *regs)
{
	int nr = tiptoe_arch_call_number(regs);
	unsigned long args[TIPTOE_SYSCALL_ARGS];

	if (nr != __NR_mmap && nr != __NR_mprotect && nr != __NR_pkey_mprotect)
		return false;
	syscall_get_arguments(current, regs, args);
	return allows_running(args[2]);
}

void tiptoe_replan_note_call(struct tiptoe_thread *thread)
{
	const struct tiptoe_syscall *call = &thread->call.record;
	struct tiptoe_aim *aim = &thread->aim;
	struct tiptoe_span unmapped = {};
	const __u64 *args = call->args;

	/* An mprotect() that fails at one mapping has changed those before it. */
	if (IS_ERR_VALUE(call->result) && call->nr != __NR_mprotect &&
	    call->nr != __NR_pkey_mprotect)
		return;
	switch (call->nr) {
	case __NR_mmap:
		if (allows_running(args[2]))
			aim->mapped = span_of(call->result, args[1]);
		if (args[3] & MAP_FIXED)
			unmapped = span_of(call->result, args[1]);
		break;
	case __NR_mprotect:
	case __NR_pkey_mprotect:
		if (allows_running(args[2]))
			aim->mapped = span_of(args[0], args[1]);
		break;
	case __NR_mremap:
		aim->mapped = span_of(call->result, args[2]);
		fallthrough;
	case __NR_munmap:
		unmapped = span_of(args[0], args[1]);
		break;
	case __NR_shmat:
		aim->mapped = span_of(call->result, 1);
		break;
	}
	if (unmapped.end && (tiptoe_replan_is_due(thread) ||
			     tiptoe_plan_watches(aim->plan, unmapped.start, unmapped.end)))
		aim->unmapped = unmapped;
}

/* Returns 1 if the other threads would now run natively in another way, 0 if not, or an error. */
static int take_plan(struct tiptoe_thread *thread)
{
	struct tiptoe_recording *recording = thread->recording;
	struct tiptoe_plan *old = thread->aim.plan, *plan;
	int result;

	mutex_lock(&recording->questions_lock);
	plan = thread->stream->space->plan;
	if (plan)
		refcount_inc(&plan->refs);
	mutex_unlock(&recording->questions_lock);
	if (!plan)
		return 0;
	thread->aim.plan = plan;
	if (tiptoe_plans_have_same_points(old, plan))
		result = !!((old->flags ^ plan->flags) & TIPTOE_FILTER_IN_REACH);
	else
		result =
			tiptoe_breakpoints_claim(&thread->aim.breakpoints, plan, tiptoe_recording_has(recording, TIPTOE_RUN_OUTSIDE)) ?:
				1;
	tiptoe_plan_put(old);
	return result;
}

void tiptoe_replan_nudge_siblings(struct tiptoe_recording *recording)
{
	struct task_struct *task;
	bool any_runs = false;

	if (get_nr_threads(current) == 1)
		return;
	rcu_read_lock();
	for_each_thread(current, task) {
		if (task == current || !tiptoe_thread_find(task))
			continue;
		tiptoe_nudge(recording, task);
		smp_mb(); /* one that comes to a CPU after this finds its nudge */
		any_runs |= tiptoe_task_on_cpu(task);
	}
	rcu_read_unlock();
	/* Those that are running have then been interrupted, and cannot reach the new code first. */
	if (any_runs)
		kick_all_cpus_sync();
}

/* Returns whether the daemon has anything to learn. */
static bool announce(struct tiptoe_thread *thread)
{
	struct tiptoe_aim *aim = &thread->aim;
	struct tiptoe_span unmapped = aim->unmapped;
	bool other_code = !aim->plan || aim->plan->flags & TIPTOE_FILTER_AWAITS_OTHER_CODE;
	bool has_news = !aim->plan;

	if (aim->plan && tiptoe_plan_watches(aim->plan, unmapped.start, unmapped.end)) {
		has_news = true;
		tiptoe_region_add(thread->stream, TIPTOE_REGION_UNMAPPED, unmapped.start,
				  unmapped.end - unmapped.start);
		/* Another thread may have put something there since. */
		tiptoe_maps_announce(thread, unmapped, other_code);
	}
	return tiptoe_maps_announce(thread, aim->plan ? aim->mapped : everything, other_code) ||
	       has_news;
}

static int ask_for_plan(struct tiptoe_thread *thread)
{
	int result = take_plan(thread);

	if (result < 0)
		return result;
	if (!announce(thread) || !tiptoe_ask_plainly(thread, TIPTOE_UPCALL_FILTER))
		return 0;
	tiptoe_scope_forget_callees(thread->stream->space);
	result = take_plan(thread);
	if (result > 0)
		tiptoe_replan_nudge_siblings(thread->recording);
	/* A daemon that answers without a plan would be asked for ever. */
	if (!thread->aim.plan)
		tiptoe_recording_stop(thread->recording, TIPTOE_STOP_ASKED);
	return min(result, 0);
}

int tiptoe_replan(struct tiptoe_thread *thread)
{
	struct tiptoe_space *space = thread->stream->space;
	struct tiptoe_aim *aim = &thread->aim;
	int err;

	if (!tiptoe_replan_is_due(thread))
		return 0;
	/* One at a time, so that the daemon hears of changes in order. A mutex could not be frozen. */
	if (___wait_event(space->announce_wait,
			  !test_and_set_bit_lock(TIPTOE_SPACE_ANNOUNCING, &space->flags),
			  (TASK_KILLABLE | TASK_FREEZABLE), true, 0, schedule()))
		return 0;
	if (test_and_clear_bit(TIPTOE_SPACE_CHANGED_UNSEEN, &space->flags))
		aim->unmapped = everything;
	err = ask_for_plan(thread);
	clear_bit_unlock(TIPTOE_SPACE_ANNOUNCING, &space->flags);
	wake_up(&space->announce_wait);
	aim->mapped = aim->unmapped = (struct tiptoe_span){};
	return err;
}
