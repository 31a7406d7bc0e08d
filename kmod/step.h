/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Stepping. The trap hook records the instruction that ran and prepares the next. Whenever it would
 * have to sleep, or the kernel is about to move the thread, the thread is suspended: stepping goes
 * off, and task work arms it again to trap before the next instruction, whichever that then is.
 * Where the hardware has no such trap, task work prepares that instruction itself.
 */
#ifndef TIPTOE_STEP_H
#define TIPTOE_STEP_H

#include "thread.h"

/* Context: Atomic. */

/* Runs in place of the kernel's SIGTRAP, for an armed thread. This is the trap hook. */
void tiptoe_step_trap(struct tiptoe_thread *thread);
/* Lets an armed thread run unseen up to its next system call or signal, and unclaims it. */
void tiptoe_step_give_up(struct tiptoe_thread *thread);
/* Disarms, records what was under way, and ends the thread. */
void tiptoe_step_end(struct tiptoe_thread *thread, enum tiptoe_thread_end end, u32 wait_status);

/* Context: Any. */

/* Queues the work that arms @task: the caller, disarmed, or a child that has not run yet. */
void tiptoe_step_resume_later(struct tiptoe_thread *thread, struct task_struct *task);
void tiptoe_step_on_breakpoint(struct perf_event *event, struct perf_sample_data *data,
			       struct pt_regs *regs);

/* Turns stepping off. The prepared instruction is recorded if it ran, and begins a call if it is one. */
void tiptoe_step_disarm(struct tiptoe_thread *thread);

/* Disarms and, outside a call, queues the work that resumes. */
void tiptoe_step_suspend(struct tiptoe_thread *thread);

/* Gives up the turn, and sees to it that no instruction runs before the thread has it again. */
void tiptoe_step_leave_cpu(struct tiptoe_thread *thread);

/* Under the run queue's lock, for a claimed thread that stays off the CPU for who knows how long. */
void tiptoe_step_rest(struct tiptoe_thread *thread);
/* For a pc that the kernel has moved when no more task work will run: steps on from there. */
void tiptoe_step_follow_jump(struct tiptoe_thread *thread);

/* Records the frame of the signal handler that the thread is about to enter, if there is one. */
void tiptoe_step_note_signal_frame(struct tiptoe_thread *thread);

#endif
