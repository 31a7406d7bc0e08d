// SPDX-License-Identifier: GPL-2.0-only
#include "step.h"

#include <linux/ptrace.h>
#include <linux/sched/signal.h>
#include <linux/sched/task_stack.h>
#include <linux/task_work.h>

#include "memory/mapping_changes.h"
#include "memory/process_layout.h"
#include "memory/regions.h"
#include "string_records.h"
#include "task_work.h"

void tiptoe_step_note_signal_frame(struct tiptoe_thread *thread)
{
	u64 addr, size;

	if (!thread->in_new_signal_frame)
		return;
	thread->in_new_signal_frame = false;
	tiptoe_arch_signal_frame(current_pt_regs(), &addr, &size);
	tiptoe_region_add(thread->stream, TIPTOE_REGION_SIGNAL_FRAME, addr, size);
}

static __always_inline bool may_run(struct tiptoe_thread *thread)
{
	if (likely(tiptoe_thread_takes_turns(thread)))
		return likely(tiptoe_thread_has_turn(thread)) &&
		       (likely(--thread->turn.credit > 0) || tiptoe_turn_renew(thread));
	if (unlikely(tiptoe_thread_has_turn(thread)))
		tiptoe_thread_escapes(thread);
	return true;
}

/* Returns what task work must do before the instruction at pc can run, or 0. */
static unsigned int prepare(struct tiptoe_thread *thread, struct pt_regs *regs)
{
	unsigned int pending;

	tiptoe_assert_trap_hook();
	if (unlikely(thread->syscall.unfinished))
		return TIPTOE_WORK_PUBLISH;
	do {
		if ((tiptoe_stream_due(thread->stream) &&
		     !tiptoe_stream_may_put_off(thread->stream)) ||
		    tiptoe_recording_stopped(thread->recording))
			return TIPTOE_WORK_PUBLISH;
		if (tiptoe_thread_is_filtered(thread) && (pending = tiptoe_filter_check(thread)))
			return pending;
		if (!may_run(thread))
			return TIPTOE_WORK_TURN;
	} while (tiptoe_arch_prepare(thread, regs, &pending) == TIPTOE_EMULATED);
	return pending;
}

/* After a step, the prepared instruction is recorded first. */
static __always_inline void advance(struct tiptoe_thread *thread)
{
	struct pt_regs *regs = current_pt_regs();
	bool has_run;
	u32 lost;

	/* Newer kernels allow preemption here, which could abort an rseq section under our feet. */
	preempt_disable();
	pagefault_disable();
	has_run = thread->phase == TIPTOE_STEPPING;
	lost = has_run ? tiptoe_arch_lost_step(&thread->arch, regs) : 0;
	if (likely(has_run && !lost)) {
		tiptoe_arch_record(thread, regs);
	} else {
		thread->causes |= lost;
		tiptoe_step_note_signal_frame(thread);
		tiptoe_arch_sync(thread, regs);
	}
	thread->pending = prepare(thread, regs);
	tiptoe_stream_commit(thread->stream);
	if (likely(!thread->pending)) {
		thread->phase = TIPTOE_STEPPING;
		tiptoe_arch_step(regs);
	} else {
		thread->phase = TIPTOE_SYNCING;
		tiptoe_step_suspend(thread);
	}
	pagefault_enable();
	preempt_enable();
}

void tiptoe_step_trap(struct tiptoe_thread *thread)
{
	advance(thread);
}

static int first_work(struct tiptoe_thread *thread)
{
	int err = tiptoe_stream_allocate(thread->stream) ?: tiptoe_arch_init(&thread->arch);

	if (err)
		return err;
	tiptoe_maps_forget(&thread->maps);
	if (tiptoe_thread_is_recording(thread))
		tiptoe_maps_report_program(thread);
	tiptoe_report_arguments(thread);
	if (tiptoe_thread_is_recording(thread))
		tiptoe_mappings_at_start(thread);
	return 0;
}

/* Publishes what the last holder left. False if the thread was killed or the recording stopped. */
static bool take_turn(struct tiptoe_thread *thread)
{
	struct tiptoe_stream *stream = thread->stream, *last, *flushed = NULL;
	struct tiptoe_turn *turn = &stream->space->turn;
	bool is_taken;

	for (;;) {
		raw_spin_lock_irq(&turn->lock);
		/* Waiting for room, or being preempted, has lost the turn; others may have run. */
		if (turn->holder != stream)
			flushed = NULL;
		is_taken = tiptoe_turn_acquire(thread, turn);
		last = turn->last;
		if (!is_taken || !last || last == stream || last == flushed)
			break;
		refcount_inc(&last->refs);
		raw_spin_unlock_irq(&turn->lock);
		flushed = tiptoe_stream_flush(last, stream) ? last : NULL;
		tiptoe_stream_put(last);
		if (!flushed) {
			tiptoe_turn_release(stream);
			return false;
		}
	}
	turn->handovers += is_taken && turn->last != stream;
	/* Once the recording has stopped, the daemon may have closed the stream. */
	if (is_taken && !tiptoe_recording_stopped(thread->recording))
		turn->last = stream;
	raw_spin_unlock_irq(&turn->lock);
	return is_taken;
}

static bool must_publish(const struct tiptoe_stream *stream, unsigned int pending)
{
	/* Work that adds a mapping or an upcall counts on a chunk that is not full. */
	if (tiptoe_stream_may_put_off(stream))
		return pending & ~(TIPTOE_WORK_PUBLISH | TIPTOE_WORK_TURN) &&
		       tiptoe_stream_room(stream) < TIPTOE_FULL_ROOM;
	/* A call may block for ever, and what it wakes must come later in the trace. */
	return pending & TIPTOE_WORK_SYSCALL || tiptoe_stream_due(stream);
}

/* EINTR if it gave up halfway, which is harmless: the next trap asks again for what is missing. */
static int handle_pending(struct tiptoe_thread *thread, unsigned int pending)
{
	struct tiptoe_stream *stream = thread->stream;
	int err = stream->chunk ? 0 : first_work(thread);

	if (err)
		return err;
	if ((tiptoe_thread_takes_turns(thread) && !take_turn(thread)) ||
	    !tiptoe_syscall_finish(thread))
		return -EINTR;
	tiptoe_report_name(thread);
	tiptoe_layout_catch_up(thread);
	if (must_publish(stream, pending) && !tiptoe_stream_publish(stream))
		return -EINTR;
	if (!stream->instructions && tiptoe_thread_keeps_memory(thread))
		tiptoe_mappings_report_foreign(thread);
	if (tiptoe_thread_is_filtered(thread) && (err = tiptoe_filter_work(thread, pending)))
		return err;
	if (pending & TIPTOE_WORK_SYSCALL)
		tiptoe_syscall_prepare(thread);
	/* Whatever was wanted, the next trap fetches the instruction again. */
	if (pending & ~(TIPTOE_WORK_PUBLISH | TIPTOE_WORK_FILTER | TIPTOE_WORK_TURN))
		tiptoe_maps_load_code(thread, tiptoe_arch_pc(&thread->arch));
	return pending & TIPTOE_WORK_ARCH ? tiptoe_arch_work(thread) : 0;
}

static void stand_back(struct tiptoe_thread *thread, u32 blocker)
{
	/* At once, as the thread may never come back to say why. */
	if (blocker & ~thread->causes & TIPTOE_CAUSE_UNSTEPPED) {
		tiptoe_regions_lose_track(thread);
		tiptoe_stream_commit(thread->stream);
	}
	tiptoe_thread_escapes(thread);
	thread->causes |= blocker;
	thread->phase = blocker == TIPTOE_CAUSE_DEBUGGER_STEPS ? TIPTOE_YIELDED : TIPTOE_NATIVE;
}

void tiptoe_step_give_up(struct tiptoe_thread *thread)
{
	tiptoe_arch_disarm(&thread->arch, current_pt_regs());
	stand_back(thread, TIPTOE_CAUSE_UNSTEPPED);
	tiptoe_thread_unclaim(thread);
}

static int resume(struct tiptoe_thread *thread, bool is_handled)
{
	struct pt_regs *regs = current_pt_regs();
	struct tiptoe_filter *filter = &thread->filter;
	u32 blocker = tiptoe_arch_cannot_step(&thread->arch, regs);

	if (is_handled && tiptoe_filter_runs_natively(thread)) {
		if (tiptoe_thread_has_turn(thread) || filter->state == TIPTOE_IN_NATIVE_CALL)
			tiptoe_thread_escapes(thread);
		thread->phase = TIPTOE_NATIVE;
		return tiptoe_breakpoints_enable(&filter->breakpoints,
						 filter->state == TIPTOE_IN_NATIVE_CALL ?
							 filter->native_call.return_addr :
							 0);
	}
	tiptoe_breakpoints_disable(&filter->breakpoints);
	if (filter->woken && !filter->woken_by_access)
		tiptoe_arch_rearm_breakpoint(regs);
	if (blocker) {
		stand_back(thread, blocker);
	} else if (TIPTOE_CAN_TRAP_FIRST) {
		/* Whoever stops a recording can then wait until none of its threads is armed. */
		preempt_disable();
		if (!tiptoe_recording_stopped(thread->recording)) {
			thread->phase = TIPTOE_SYNCING;
			tiptoe_arch_arm(&thread->arch, regs);
		}
		preempt_enable();
	} else {
		thread->stream->hurried |= !is_handled;
		advance(thread);
	}
	return 0;
}

static void handle_and_resume(struct tiptoe_thread *thread)
{
	struct tiptoe_recording *recording = thread->recording;
	int err = handle_pending(thread, thread->pending);

	thread->pending = 0;
	tiptoe_stream_commit(thread->stream);
	if (tiptoe_recording_stopped(recording))
		return;
	if (!err || err == -EINTR)
		err = resume(thread, !err);
	if (err)
		tiptoe_recording_stop(recording, err == -ENOMEM ? TIPTOE_STOP_NO_MEMORY :
								  TIPTOE_STOP_NO_DEBUG_REGISTERS);
}

static void leave(struct tiptoe_thread *thread, enum tiptoe_thread_end end)
{
	tiptoe_breakpoints_release(&thread->filter.breakpoints);
	tiptoe_step_end(thread, end, 0);
	tiptoe_thread_free(thread);
}

/* Also runs from signal delivery, ptrace stops and exit, so pc may still change after it. */
static void work(struct callback_head *head)
{
	struct tiptoe_thread *thread = container_of(head, struct tiptoe_thread, work);

	if (!tiptoe_thread_claim_for_work(thread))
		return;
	tiptoe_arch_fix_up(&thread->arch);
	if (thread->phase == TIPTOE_ENDED) {
		tiptoe_thread_free(thread);
		return;
	}
	might_sleep();
	/* If it was preempted while armed. */
	tiptoe_step_disarm(thread);
	/* We may wait for the daemon, and it for a file that the work behind ours is to close. */
	thread->has_given_way =
		head->next && !thread->has_given_way && tiptoe_task_work_add(current, head);
	if (thread->has_given_way)
		return;
	thread->is_working = true;
	/* After giving way: a kick that found no thread would adopt the task again. */
	if (thread->phase == TIPTOE_SUSPENDED && tiptoe_arch_met_uprobe(&thread->arch)) {
		leave(thread, TIPTOE_THREAD_MET_UPROBE);
		return;
	}
	/* Its exec may have come between the choice of it as a target and its adoption. */
	if (tiptoe_arch_is_32_bit(current)) {
		leave(thread, TIPTOE_THREAD_EXECED_32_BIT);
		return;
	}
	/* It goes round if preparing a step, from here, finds more to do. */
	while (thread->phase == TIPTOE_SUSPENDED && !tiptoe_recording_stopped(thread->recording)) {
		handle_and_resume(thread);
		if (thread->phase != TIPTOE_SUSPENDED || fatal_signal_pending(current))
			break;
		cond_resched();
	}
	thread->stream->hurried = false;
	/* At once: until the thread is freed, one that has fired would fire again and again. */
	if (tiptoe_recording_stopped(thread->recording))
		tiptoe_breakpoints_release(&thread->filter.breakpoints);
	preempt_disable();
	thread->work_queued = thread->is_working = false;
	/* It was preempted since it prepared that step, and no work could be queued then. */
	if (thread->phase == TIPTOE_STEPPING && tiptoe_thread_takes_turns(thread) &&
	    !tiptoe_thread_has_turn(thread))
		tiptoe_step_suspend(thread);
	preempt_enable();
	tiptoe_thread_unclaim(thread);
}

static void queue_work_once(struct tiptoe_thread *thread, struct task_struct *task)
{
	if (thread->work_queued)
		return;
	init_task_work(&thread->work, work);
	thread->work_queued = tiptoe_task_work_add(task, &thread->work);
}

void tiptoe_step_resume_later(struct tiptoe_thread *thread, struct task_struct *task)
{
	thread->phase = TIPTOE_SUSPENDED;
	queue_work_once(thread, task);
}

/* It stays armed: a trap that the kernel has begun to handle would otherwise become a SIGTRAP. */
void tiptoe_step_leave_cpu(struct tiptoe_thread *thread)
{
	struct pt_regs *regs = current_pt_regs();

	if (tiptoe_thread_has_turn(thread) && tiptoe_thread_armed(thread)) {
		if (TIPTOE_CAN_TRAP_FIRST && thread->phase == TIPTOE_STEPPING &&
		    !tiptoe_arch_entered_syscall(&thread->arch, regs) &&
		    !tiptoe_arch_lost_step(&thread->arch, regs) &&
		    tiptoe_arch_retired(&thread->arch, regs)) {
			tiptoe_arch_record(thread, regs);
			tiptoe_stream_commit(thread->stream);
			thread->phase = TIPTOE_SYNCING;
		}
		/* In a call, that work would keep it from being parked. The call's exit suspends it. */
		if (thread->phase != TIPTOE_STEPPING ||
		    !tiptoe_arch_entered_syscall(&thread->arch, regs))
			queue_work_once(thread, current);
	}
	tiptoe_turn_release(thread->stream);
}

void tiptoe_step_rest(struct tiptoe_thread *thread)
{
	/* A suspend freezes it in our own waits too. */
	if (thread->is_working)
		return;
	if (tiptoe_thread_armed(thread))
		tiptoe_step_suspend(thread);
	if (!tiptoe_arch_needs_fix_up(&thread->arch))
		tiptoe_thread_park(thread);
}

void tiptoe_step_disarm(struct tiptoe_thread *thread)
{
	struct pt_regs *regs = current_pt_regs();
	bool stepping;
	u32 lost;

	if (!tiptoe_thread_armed(thread))
		return;
	/* An instruction that has run must be recorded before another thread gets the turn. */
	preempt_disable();
	stepping = thread->phase == TIPTOE_STEPPING;
	thread->phase = TIPTOE_SUSPENDED;
	lost = stepping ? tiptoe_arch_lost_step(&thread->arch, regs) : 0;
	thread->causes |= lost;
	if (stepping && tiptoe_arch_entered_syscall(&thread->arch, regs)) {
		tiptoe_syscall_enter(thread, regs);
	} else if (stepping && !lost && tiptoe_arch_retired(&thread->arch, regs)) {
		/* An interrupt got in between the instruction and its trap, or a signal replaces that. */
		tiptoe_arch_record(thread, regs);
		tiptoe_stream_commit(thread->stream);
	}
	tiptoe_arch_disarm(&thread->arch, regs);
	preempt_enable();
}

void tiptoe_step_suspend(struct tiptoe_thread *thread)
{
	tiptoe_step_disarm(thread);
	if (thread->phase != TIPTOE_IN_SYSCALL && thread->phase != TIPTOE_AWAITING_EXEC)
		tiptoe_step_resume_later(thread, current);
}

void tiptoe_step_follow_jump(struct tiptoe_thread *thread)
{
	if (!tiptoe_thread_armed(thread))
		return;
	thread->phase = TIPTOE_CAN_TRAP_FIRST ? TIPTOE_SYNCING : TIPTOE_STEPPING;
	tiptoe_arch_follow_jump(thread, current_pt_regs());
}

void tiptoe_step_end(struct tiptoe_thread *thread, enum tiptoe_thread_end end, u32 wait_status)
{
	tiptoe_step_disarm(thread);
	if (thread->causes & TIPTOE_CAUSE_UNSTEPPED)
		tiptoe_regions_lose_track(thread);
	if (thread->phase == TIPTOE_IN_SYSCALL)
		tiptoe_syscall_abandon(thread);
	if (end == TIPTOE_THREAD_EXITED)
		tiptoe_report_name(thread);
	/* It may have come and gone between two looks at it. */
	if (end == TIPTOE_THREAD_EXITED && !tiptoe_thread_keeps_memory(thread) &&
	    !(READ_ONCE(current->signal->flags) & SIGNAL_GROUP_EXIT))
		tiptoe_thread_escapes(thread);
	tiptoe_stream_commit(thread->stream);
	tiptoe_thread_end(thread, end, wait_status);
}

/*
 * In the debug exception. Where that comes before the instruction and nobody steps past it for us,
 * it fires again until task work has turned it off, or a thread that was taken away has been freed.
 */
void tiptoe_step_on_breakpoint(struct perf_event *event, struct perf_sample_data *data,
			       struct pt_regs *regs)
{
	struct tiptoe_thread *thread = user_mode(regs) ? tiptoe_thread_claim() : NULL;

	/* That of an earlier recording may share its exception with a step, which must stay ours. */
	if (!thread || (TIPTOE_WATCHES_FIRE_AFTERWARDS && tiptoe_thread_armed(thread)))
		return;
	if (event->overflow_handler_context == &thread->filter.breakpoints)
		tiptoe_breakpoints_note_hit(thread, event, instruction_pointer(regs));
	tiptoe_step_suspend(thread);
}
