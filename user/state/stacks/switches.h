/* SPDX-License-Identifier: MIT */
/* For the tracker: what it means when a thread turns up at another stack pointer. */
#ifndef TIPTOE_SWITCHES_H
#define TIPTOE_SWITCHES_H

#include "state/stacks/tracked_thread.h"

/* A thread's location after a jump, a return, or code that was not recorded. */
struct landing {
	uint64_t pc, sp;
	uint64_t result, goroutine; /* the registers that would have these */
};

/* For each instruction of the top frame, which changes sp from @before to @after. */
void switches_note_instruction(struct tracker *tracker, const struct qbdt_record *record,
			       uint64_t before, uint64_t after);

/* After the top frame has replaced sp. Returns false if the thread goes on in that frame. */
bool switches_land(struct tracker *tracker, const struct landing *landing);

/* Ends the frames that a jump to @pc with @sp leaves. Returns false if it stays in the top one. */
bool switches_unwind(struct tracker *tracker, uint64_t pc, uint64_t sp);

/* The frame that a longjmp or an exception goes on in, rather than a coroutine; or NULL. */
struct open_frame *switches_catcher(const struct stack *stack, uint64_t pc, uint64_t sp);

/* Goes to the parked stack that waits for @landing, if there is one. */
bool switches_resume(struct tracker *tracker, const struct landing *landing);

/* The same, unless the thread's own stack, which may have a @catcher, is the likelier. */
bool switches_try_parked(struct tracker *tracker, const struct open_frame *catcher,
			 const struct landing *landing);

/* Goes to that stack, or else to a new one. */
void switches_leave_for(struct tracker *tracker, const struct landing *landing);

/* The thread's recording ends or pauses. It is left with an empty stack. */
void switches_end(struct tracker *tracker);

#endif
