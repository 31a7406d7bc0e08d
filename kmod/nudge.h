/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Makes another task look at how it should be traced, before its next instruction. It gets no signal
 * and is not woken. A thread changes only its own stepping, so this is how others reach it.
 */
#ifndef TIPTOE_NUDGE_H
#define TIPTOE_NUDGE_H

struct task_struct;
struct tiptoe_recording;

/* Works in any context. Without memory, it stops @recording. */
void tiptoe_nudge(struct tiptoe_recording *recording, struct task_struct *task);

/* Takes back those of a stopped recording, so that a task that sleeps on does not pin the module. */
void tiptoe_nudges_cancel(struct tiptoe_recording *recording);

#endif
