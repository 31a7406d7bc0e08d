/* SPDX-License-Identifier: GPL-2.0-only */
/* Leaving the scope and coming back to it, within a stretch. */
#ifndef TIPTOE_SCOPE_H
#define TIPTOE_SCOPE_H

#include "thread.h"

/* As tiptoe_aim_check(). With 0, the thread's stage and window suit the instruction at @pc. */
unsigned int tiptoe_scope_check(struct tiptoe_thread *thread, u64 pc);

/* For the interpreter: moves the window to @pc, just fetched, unless something must happen there. */
bool tiptoe_scope_move_window(struct tiptoe_thread *thread, u64 pc);

/* From task work, for TIPTOE_WANT_LEAVE. */
void tiptoe_scope_leave(struct tiptoe_thread *thread);

/* When a callee's address may have come to mean another function. May sleep. */
void tiptoe_scope_forget_callees(struct tiptoe_space *space);

#endif
