/* SPDX-License-Identifier: MIT */
/* For the tracker: stacks that no thread runs on wait here until one comes back to them. */
#ifndef TIPTOE_PARKING_H
#define TIPTOE_PARKING_H

#include "state/stacks/tracked_thread.h"

/* Gives @thread a new, empty stack. Its last one must have been parked or closed. */
void parking_start(struct stacks *shared, struct tracked_thread *thread);

/* An empty stack is closed instead. So is an older one that had the same memory. */
void parking_park(struct stack *stack);

/* Parks the frames from @first as a stack of their own. */
void parking_split(struct stack *stack, const struct open_frame *first);

/* Makes a parked stack the one that @thread runs on, likewise. */
void parking_resume(struct stack *stack, struct tracked_thread *thread);

/* Parks a goroutine whose thread has gone on to Go's scheduler, whose frames begin at @first. */
void parking_take_from_scheduler(struct stack *stack, const struct open_frame *first);

/* Ends its frames and frees it. */
void parking_close(struct stack *stack, enum frame_end end);

/* Lets @stack be found by @goroutine. */
void parking_note_goroutine(struct stack *stack, uint64_t goroutine);

/* Closes the oldest parked stacks while the frames are too many. */
void parking_make_room(struct stacks *shared);

#endif
