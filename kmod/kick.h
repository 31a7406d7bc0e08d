/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Makes another task look at how it should be traced, before its next instruction. It gets no signal
 * and is not woken. A thread changes only its own stepping, so this is how others reach it.
 */
#ifndef TIPTOE_KICK_H
#define TIPTOE_KICK_H

struct task_struct;
struct tiptoe_recording;

/* Without memory, it stops @recording. Context: Atomic, in any task, also with interrupts off. */
void tiptoe_kick(struct tiptoe_recording *recording, struct task_struct *task);

/* The process's other threads then look again before their next instruction. Context: Task work. */
void tiptoe_kick_siblings(struct tiptoe_recording *recording);

/* The same for the other threads of every process. */
void tiptoe_kick_all(struct tiptoe_recording *recording);

/* Takes back a stopped recording's, or a sleeping task would pin the module. Context: Process. */
void tiptoe_kicks_cancel(struct tiptoe_recording *recording);

#endif
