// SPDX-License-Identifier: GPL-2.0-only
#include "step.h"

#include <linux/ptrace.h>
#include <linux/sched/task_stack.h>
#include <linux/task_work.h>

#include "regions.h"

void tiptoe_step_note_signal_frame(struct tiptoe_thread *thread)
{
	u64 addr, size;

	if (!thread->in_new_signal_frame)
		return;
	thread->in_new_signal_frame = false;
	tiptoe_arch_signal_frame(current_pt_regs(), &addr, &size);
	tiptoe_region_add(thread->stream, TIPTOE_REGION_SIGNAL_FRAME, addr, size);
}

/* Returns what task work must do before the instruction at pc can run, or 0. */
static unsigned int prepare(struct tiptoe_thread *thread, struct pt_regs *regs)
{
	unsigned int wants;

	if (unlikely(thread->call.unfinished))
		return TIPTOE_WANT_PUBLISH;
	do {
		if (tiptoe_stream_due(thread->stream) ||
		    tiptoe_recording_stopped(thread->recording))
			return TIPTOE_WANT_PUBLISH;
	} while (tiptoe_arch_prepare(thread, regs, &wants) == TIPTOE_EMULATED);
	return wants;
}

void tiptoe_step_trap(struct tiptoe_thread *thread)
{
	struct pt_regs *regs = current_pt_regs();

	/* Newer kernels allow preemption here, which could abort an rseq section under our feet. */
	preempt_disable();
	pagefault_disable();
	if (likely(thread->phase == TIPTOE_STEPPING &&
		   !tiptoe_arch_step_was_taken(&thread->arch, regs))) {
		tiptoe_arch_record(thread, regs);
	} else {
		if (thread->phase == TIPTOE_STEPPING)
			thread->causes |= TIPTOE_CAUSE_DEBUGGER_STEPS;
		tiptoe_step_note_signal_frame(thread);
		tiptoe_arch_sync(thread, regs, instruction_pointer(regs));
	}
	thread->wants = prepare(thread, regs);
	tiptoe_stream_commit(thread->stream);
	if (likely(!thread->wants)) {
		thread->phase = TIPTOE_STEPPING;
	} else {
		thread->phase = TIPTOE_SYNCING;
		tiptoe_step_suspend(thread);
	}
	pagefault_enable();
	preempt_enable();
}

static int first_work(struct tiptoe_thread *thread)
{
	int err = tiptoe_stream_allocate(thread->stream) ?: tiptoe_arch_init(&thread->arch);

	if (err)
		return err;
	tiptoe_maps_report_program(thread);
	tiptoe_regions_at_start(thread);
	return 0;
}

/* Giving up halfway is harmless: the next trap asks again for whatever is still missing. */
static int serve(struct tiptoe_thread *thread, unsigned int wants)
{
	struct tiptoe_stream *stream = thread->stream;

	if (!stream->chunk)
		return first_work(thread);
	if (!tiptoe_call_finish(thread))
		return 0;
	/* A call may block for ever, and what it wakes must come later in the trace. */
	if ((wants & TIPTOE_WANT_CALL || tiptoe_stream_due(stream)) &&
	    !tiptoe_stream_publish(stream))
		return 0;
	if (wants & TIPTOE_WANT_CALL)
		tiptoe_call_prepare(thread);
	/* Whatever was wanted, the next trap fetches the instruction again. */
	if (wants & ~TIPTOE_WANT_PUBLISH)
		tiptoe_maps_load_code(thread, tiptoe_arch_pc(&thread->arch));
	return wants & TIPTOE_WANT_ARCH ? tiptoe_arch_work(thread) : 0;
}

static void resume(struct tiptoe_thread *thread)
{
	if (tiptoe_arch_debugger_is_stepping()) {
		thread->causes |= TIPTOE_CAUSE_DEBUGGER_STEPS;
		thread->phase = TIPTOE_YIELDED;
	} else {
		thread->phase = TIPTOE_SYNCING;
		tiptoe_arch_arm(current_pt_regs());
	}
}

/* Also runs from signal delivery, ptrace stops and exit, so pc may still change after it. */
static void work(struct callback_head *head)
{
	struct tiptoe_thread *thread = container_of(head, struct tiptoe_thread, work);
	struct tiptoe_recording *recording = thread->recording;

	if (thread->phase == TIPTOE_ENDED) {
		tiptoe_thread_free(thread);
		return;
	}
	if (thread->phase == TIPTOE_SUSPENDED && !tiptoe_recording_stopped(recording)) {
		if (serve(thread, thread->wants))
			tiptoe_recording_stop(recording, TIPTOE_STOP_NO_MEMORY);
		thread->wants = 0;
		tiptoe_stream_commit(thread->stream);
		if (!tiptoe_recording_stopped(recording))
			resume(thread);
	}
	thread->work_queued = false;
	tiptoe_thread_unclaim(thread);
}

/*
 * task_work_add() is not exported, and with KASAN it allocates, which is not allowed under the run
 * queue's lock. This is all of it that we need: @task needs no kick, and its list is still open, as
 * the probe that ends a thread comes before exit_task_work().
 */
static void add_task_work(struct task_struct *task, struct callback_head *work)
{
	work->next = READ_ONCE(task->task_works);
	while (!try_cmpxchg(&task->task_works, &work->next, work))
		cpu_relax();
	set_tsk_thread_flag(task, TIF_NOTIFY_RESUME);
}

void tiptoe_step_resume_later(struct tiptoe_thread *thread, struct task_struct *task)
{
	thread->phase = TIPTOE_SUSPENDED;
	if (thread->work_queued)
		return;
	thread->work_queued = true;
	init_task_work(&thread->work, work);
	add_task_work(task, &thread->work);
}

void tiptoe_step_disarm(struct tiptoe_thread *thread)
{
	struct pt_regs *regs = current_pt_regs();
	bool stepping = thread->phase == TIPTOE_STEPPING;

	if (!tiptoe_thread_armed(thread))
		return;
	thread->phase = TIPTOE_SUSPENDED;
	if (stepping && tiptoe_arch_entered_call(&thread->arch, regs)) {
		tiptoe_call_enter(thread, regs);
	} else if (stepping && tiptoe_arch_step_was_taken(&thread->arch, regs)) {
		thread->causes |= TIPTOE_CAUSE_DEBUGGER_STEPS;
	} else if (stepping && tiptoe_arch_retired(regs)) {
		/* An interrupt got in between the instruction and its trap. */
		tiptoe_arch_record(thread, regs);
		tiptoe_stream_commit(thread->stream);
	}
	tiptoe_arch_disarm(regs);
}

void tiptoe_step_suspend(struct tiptoe_thread *thread)
{
	tiptoe_step_disarm(thread);
	if (thread->phase != TIPTOE_IN_CALL && thread->phase != TIPTOE_AWAITING_EXEC)
		tiptoe_step_resume_later(thread, current);
}
