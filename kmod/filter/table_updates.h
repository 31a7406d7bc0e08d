/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Keeps a thread's table current. A thread that maps or unmaps code tells the daemon and waits for
 * a new table before its next instruction, so a library is armed before any of it can run.
 */
#ifndef TIPTOE_TABLE_UPDATES_H
#define TIPTOE_TABLE_UPDATES_H

#include "thread.h"

/* After each of the thread's system calls. Context: Any. */
void tiptoe_table_note_syscall(struct tiptoe_thread *thread);

/* Whether the call that is returning, of any thread, may have mapped code. */
bool tiptoe_syscall_may_map_code(struct pt_regs *regs);

/* ENOSPC if the debug registers have run out. Context: Task work. */
int tiptoe_table_update(struct tiptoe_thread *thread);

static inline bool tiptoe_table_is_stale(const struct tiptoe_thread *thread)
{
	const struct tiptoe_filter *filter = &thread->filter;

	return !filter->table || filter->table != READ_ONCE(thread->stream->space->table) ||
	       filter->mapped.end || filter->unmapped.end ||
	       test_bit(TIPTOE_SPACE_CHANGED_UNSEEN, &thread->stream->space->flags);
}

#endif
