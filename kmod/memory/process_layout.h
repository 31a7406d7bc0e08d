/* SPDX-License-Identifier: GPL-2.0-only */
/* What a debugger needs besides the instructions: the mappings, and a few words of each task. */
#ifndef TIPTOE_PROCESS_LAYOUT_H
#define TIPTOE_PROCESS_LAYOUT_H

#include <linux/types.h>

struct tiptoe_thread;

/* Context: Task work, in a thread that has its chunk. */

/* As a thread's recording begins or resumes. With @is_first, the process's does too. */
void tiptoe_layout_at_start(struct tiptoe_thread *thread, bool is_first);
void tiptoe_layout_after_syscall(struct tiptoe_thread *thread);
/* Reports what has changed without a report: the thread pointer, or any mappings. */
void tiptoe_layout_catch_up(struct tiptoe_thread *thread);

/* Context: The exit of any system call of a traced thread. Does not sleep. */
void tiptoe_layout_note_syscall(struct tiptoe_thread *thread);

#endif
