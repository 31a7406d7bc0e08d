// SPDX-License-Identifier: GPL-2.0-only
#include "filter/stacks.h"

#include <linux/sched/signal.h>
#include <linux/slab.h>

#include "kick.h"
#include "thread.h"

#define MAX_SWITCHED_OUT 1024 /* each switch searches them all */
#define MAX_WAITING (2 * MAX_SWITCHED_OUT) /* with skipped calls, and those of threads that ended */
#define MAX_PROLOGUE_STEPS 128

static struct tiptoe_switched_out *switched_out(const struct tiptoe_thread *thread)
{
	return &thread->stream->space->switched_out;
}

static u64 sp_of(const struct tiptoe_thread *thread)
{
	return tiptoe_arch_sp(&thread->arch) - TIPTOE_PUSHED_BY_CALL;
}

bool tiptoe_stacks_are_tracked(const struct tiptoe_thread *thread)
{
	return thread->filter.stacks.is_running || READ_ONCE(switched_out(thread)->count);
}

static void set_bounds(struct tiptoe_stacks *stacks, u64 low, u64 high)
{
	stacks->low = low;
	stacks->high = high;
	stacks->quick_size = 0;
}

static void forget_sp_uses(struct tiptoe_stacks *stacks)
{
	stacks->replaced_sp = stacks->copied_sp = stacks->outer_copied_sp = 0;
}

bool tiptoe_stacks_care(struct tiptoe_stacks *stacks, u64 sp)
{
	u64 high = stacks->high;

	if (stacks->replaced_sp)
		return true;
	if (sp > stacks->outer_copied_sp)
		stacks->outer_copied_sp = 0;
	if (sp > stacks->copied_sp)
		stacks->copied_sp = stacks->outer_copied_sp;
	if (stacks->copied_sp)
		high = min(high, stacks->copied_sp + 1);
	stacks->quick_size = high - min(high, stacks->low);
	return sp < stacks->low || sp >= stacks->high;
}

static void note_transfer(struct tiptoe_thread *thread, enum tiptoe_flow flow)
{
	struct tiptoe_stacks *stacks = &thread->filter.stacks;

	stacks->transfer = (struct tiptoe_transfer){
		.flow = flow,
		.pc = tiptoe_arch_pc(&thread->arch),
		.frame = tiptoe_arch_frame(&thread->arch),
		.from_sp = stacks->replaced_sp,
		.copied_sp = stacks->copied_sp,
		.is_restored = stacks->replaced_sp && stacks->is_restored,
		.result = tiptoe_arch_result(&thread->arch),
		.goroutine = tiptoe_arch_goroutine(&thread->arch),
	};
	if (flow != TIPTOE_FLOW_CALL)
		stacks->transfer.frame.sp = stacks->sp;
	if (stacks->replaced_sp)
		forget_sp_uses(stacks);
	stacks->has_transfer = true;
}

/* In a signal's handler, or in a function that the handler has made the thread call. */
static bool is_interrupted(const struct tiptoe_activation *activation)
{
	return activation->frames.callee.sp && !activation->frames.callee.return_addr;
}

/* This may run under the scheduler's locks, so judging is left to the hook. */
void tiptoe_stacks_ran(struct tiptoe_thread *thread, enum tiptoe_flow flow)
{
	struct tiptoe_stacks *stacks = &thread->filter.stacks;

	/* What a system call does to sp is the kernel's doing. A scheduler may sleep in it for good. */
	if (thread->phase == TIPTOE_IN_SYSCALL) {
		stacks->must_search = true;
		return;
	}
	stacks->sp = sp_of(thread);
	stacks->running.prologue_steps += !is_interrupted(&stacks->running);
	if (stacks->is_tracking && tiptoe_flow_changes_frame(flow) &&
	    tiptoe_stacks_care(stacks, stacks->sp))
		note_transfer(thread, flow);
}

static void switch_out(struct tiptoe_thread *thread)
{
	struct tiptoe_switched_out *out = switched_out(thread);
	struct tiptoe_stacks *stacks = &thread->filter.stacks;
	struct tiptoe_waiting_call *call = NULL;
	unsigned long flags;

	if (READ_ONCE(out->count) < MAX_WAITING)
		call = kmalloc(sizeof(*call), GFP_ATOMIC | __GFP_NOWARN);
	if (!call) {
		tiptoe_recording_stop(thread->recording, TIPTOE_STOP_NO_MEMORY);
		return;
	}
	*call = (struct tiptoe_waiting_call){ .last_thread = stacks,
					      .activation = stacks->running };
	raw_spin_lock_irqsave(&out->lock, flags);
	list_add(&call->link, &out->list);
	out->times_filled += !out->count;
	WRITE_ONCE(out->count, out->count + 1);
	WRITE_ONCE(stacks->left, stacks->left + !!call->activation.hit);
	raw_spin_unlock_irqrestore(&out->lock, flags);
	stacks->must_announce = get_nr_threads(current) > 1;
}

static void take_out(struct tiptoe_switched_out *out, struct tiptoe_waiting_call *call,
		     struct list_head *taken)
{
	lockdep_assert_held(&out->lock);
	list_move(&call->link, taken);
	WRITE_ONCE(out->count, out->count - 1);
	if (call->last_thread && call->activation.hit)
		WRITE_ONCE(call->last_thread->left, call->last_thread->left - 1);
}

/* Takes over the call whose stack the thread has come to, and ends those that it shows to be over. */
static void search(struct tiptoe_thread *thread, const struct tiptoe_transfer *transfer)
{
	struct tiptoe_switched_out *out = switched_out(thread);
	struct tiptoe_stacks *stacks = &thread->filter.stacks;
	u64 sp = transfer->frame.sp, low = 0, high = U64_MAX;
	struct tiptoe_waiting_call *call, *next;
	unsigned long flags;
	LIST_HEAD(taken);

	raw_spin_lock_irqsave(&out->lock, flags);
	list_for_each_entry_safe(call, next, &out->list, link) {
		struct tiptoe_activation *activation = &call->activation;
		enum tiptoe_stack_state found = tiptoe_activation_find(
			activation, transfer, stacks->searched_sp, call->last_thread == stacks);

		if (found != TIPTOE_ON_OTHER_STACK)
			take_out(out, call, &taken);
		else if (!activation->goroutine && activation->high < sp)
			low = max(low, activation->high + 1);
		else if (!activation->goroutine && activation->low > sp)
			high = min(high, activation->low);
		if (found == TIPTOE_ON_ITS_STACK) {
			stacks->running = *activation;
			stacks->is_running = true;
			activation->hit = 0;
			break;
		}
	}
	raw_spin_unlock_irqrestore(&out->lock, flags);
	stacks->finished += tiptoe_waiting_calls_free(&taken);
	stacks->searched_sp = sp;
	set_bounds(stacks, low, high);
}

static void end_running(struct tiptoe_thread *thread)
{
	struct tiptoe_stacks *stacks = &thread->filter.stacks;

	stacks->finished += stacks->is_running && stacks->running.hit;
	stacks->is_running = false;
	stacks->must_search = true;
	stacks->searched_sp = stacks->sp;
	set_bounds(stacks, 0, U64_MAX);
}

static void judge(struct tiptoe_thread *thread)
{
	struct tiptoe_stacks *stacks = &thread->filter.stacks;
	struct tiptoe_transfer *transfer = &stacks->transfer;

	stacks->has_transfer = false;
	if (stacks->is_running) {
		enum tiptoe_stack_state now = tiptoe_activation_follow(&stacks->running, transfer);

		if (now == TIPTOE_ON_OTHER_STACK) {
			/* It has yet to run, or has asked Go's scheduler for more stack. */
			stacks->running.will_restart |= !stacks->running.prologue_steps ||
							(transfer->flow != TIPTOE_FLOW_OTHER &&
							 !is_interrupted(&stacks->running));
			switch_out(thread);
			stacks->is_running = false;
		}
		if (now != TIPTOE_ON_ITS_STACK)
			end_running(thread);
	}
	if (!stacks->is_running && tiptoe_stacks_are_tracked(thread))
		search(thread, transfer);
	if (stacks->is_running)
		set_bounds(stacks, 0, stacks->running.frames.callee.sp);
	stacks->must_search = false;
}

static void judge_now(struct tiptoe_thread *thread, enum tiptoe_flow flow)
{
	note_transfer(thread, flow);
	judge(thread);
}

void tiptoe_stacks_check(struct tiptoe_thread *thread)
{
	struct tiptoe_stacks *stacks = &thread->filter.stacks;
	u64 sp = sp_of(thread);

	if (stacks->has_transfer)
		judge(thread);
	if (!tiptoe_stacks_are_tracked(thread)) {
		stacks->is_tracking = false;
		forget_sp_uses(stacks);
		stacks->low = 0;
		stacks->quick_size = stacks->high = U64_MAX;
	} else if (unlikely(sp != stacks->sp || !stacks->is_tracking)) {
		/* A signal has come between the new sp and the branch. */
		if (stacks->replaced_sp)
			judge_now(thread, TIPTOE_FLOW_INDIRECT_JUMP);
		stacks->is_tracking = true;
		stacks->is_restored = false;
		stacks->replaced_sp = stacks->sp;
		stacks->sp = sp;
		judge_now(thread, TIPTOE_FLOW_OTHER);
	} else if (stacks->must_search && !stacks->is_running && !stacks->replaced_sp) {
		judge_now(thread, TIPTOE_FLOW_OTHER);
	}
	stacks->sp = sp;
	if (stacks->is_running && !stacks->running.hit && !is_interrupted(&stacks->running) &&
	    (stacks->running.prologue_steps > MAX_PROLOGUE_STEPS ||
	     sp + 2 * TIPTOE_PUSHED_BY_CALL < stacks->running.frames.trigger.sp))
		end_running(thread);
}

bool tiptoe_stacks_take_hit(struct tiptoe_thread *thread)
{
	struct tiptoe_stacks *stacks = &thread->filter.stacks;

	if (!stacks->is_running)
		return !READ_ONCE(stacks->left) ||
		       READ_ONCE(switched_out(thread)->count) < MAX_SWITCHED_OUT;
	if (stacks->running.hit || stacks->running.will_restart) {
		stacks->running.will_restart = false;
		stacks->running.prologue_steps = 0;
		return false;
	}
	end_running(thread);
	return true;
}

void tiptoe_stacks_begin(struct tiptoe_thread *thread, u64 hit)
{
	struct tiptoe_stacks *stacks = &thread->filter.stacks;

	tiptoe_activation_begin(&stacks->running, &thread->arch, hit);
	if (!hit && !stacks->running.goroutine)
		return;
	stacks->is_running = stacks->is_tracking = true;
	forget_sp_uses(stacks);
	set_bounds(stacks, 0, 0);
}

/* Those that the thread has left end, or else wait on for another. With @all, every one ends. */
static void give_up_left(struct tiptoe_thread *thread, bool ends, bool all)
{
	struct tiptoe_switched_out *out = switched_out(thread);
	struct tiptoe_stacks *stacks = &thread->filter.stacks;
	struct tiptoe_waiting_call *call, *next;
	unsigned long flags;
	LIST_HEAD(taken);

	raw_spin_lock_irqsave(&out->lock, flags);
	list_for_each_entry_safe(call, next, &out->list, link) {
		if (all || (ends && call->last_thread == stacks))
			take_out(out, call, &taken);
		else if (call->last_thread == stacks)
			call->last_thread = NULL;
	}
	raw_spin_unlock_irqrestore(&out->lock, flags);
	stacks->finished += tiptoe_waiting_calls_free(&taken);
}

void tiptoe_stacks_stop(struct tiptoe_thread *thread)
{
	if (!thread->filter.stacks.is_running)
		give_up_left(thread, true, false);
	end_running(thread);
}

void tiptoe_stacks_end(struct tiptoe_thread *thread)
{
	const struct task_struct *task = thread->task;

	end_running(thread);
	give_up_left(thread, !(task->flags & PF_EXITING),
		     thread->is_replaced || !atomic_read(&task->signal->live));
}

/* The call cannot go on elsewhere before this thread has run again, to hand its context over. */
void tiptoe_stacks_announce(struct tiptoe_thread *thread)
{
	struct tiptoe_switched_out *out = switched_out(thread);
	u32 times = READ_ONCE(out->times_filled);

	thread->filter.stacks.must_announce = false;
	if (READ_ONCE(out->announced) == times)
		return;
	tiptoe_kick_siblings(thread->recording);
	WRITE_ONCE(out->announced, times);
}
