/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Keeps a thread's plan current. A thread that maps or unmaps code tells the daemon and waits for
 * a new plan before its next instruction, so a library is armed before any of it can run.
 */
#ifndef TIPTOE_REPLAN_H
#define TIPTOE_REPLAN_H

#include "thread.h"

/* After each of the thread's calls. Any context. */
void tiptoe_replan_note_call(struct tiptoe_thread *thread);

/* Whether the call that is returning, of any thread, may have mapped code. */
bool tiptoe_call_may_map_code(struct pt_regs *regs);

/* From task work. ENOSPC if the debug registers have run out. */
int tiptoe_replan(struct tiptoe_thread *thread);

/* From task work. The process's other threads then look again before their next instruction. */
void tiptoe_replan_nudge_siblings(struct tiptoe_recording *recording);

static inline bool tiptoe_replan_is_due(const struct tiptoe_thread *thread)
{
	const struct tiptoe_aim *aim = &thread->aim;

	return !aim->plan || aim->plan != READ_ONCE(thread->stream->space->plan) ||
	       aim->mapped.end || aim->unmapped.end ||
	       test_bit(TIPTOE_SPACE_CHANGED_UNSEEN, &thread->stream->space->flags);
}

#endif
