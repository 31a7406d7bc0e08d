/* SPDX-License-Identifier: GPL-2.0-only */
/* Leaving the scope and coming back to it, within an interval. */
#ifndef TIPTOE_SCOPE_H
#define TIPTOE_SCOPE_H

#include "thread.h"

/* As tiptoe_filter_check(). With 0, the state and the window suit @pc. Context: Trap hook. */
unsigned int tiptoe_scope_check(struct tiptoe_thread *thread, u64 pc);

/* For TIPTOE_WORK_LEAVE. Context: Task work. */
void tiptoe_scope_leave(struct tiptoe_thread *thread);

#endif
