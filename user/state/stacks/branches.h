/* SPDX-License-Identifier: MIT */
/* For tracker.c: what a branch does to a thread's frames. */
#ifndef TIPTOE_BRANCHES_H
#define TIPTOE_BRANCHES_H

#include "state/stacks/tracked_thread.h"

/* The last instruction led to @pc. With @is_untraced, that was not recorded, and may be 0. */
void branches_judge(struct tracker *tracker, uint64_t pc, bool is_untraced);

/* Judges the last instruction early if it went to another stack, which other threads may need. */
void branches_judge_switch(struct tracker *tracker);

/* @pc is 0 if it is not known. Returns false if the instruction only served as a jump. */
bool branches_try_return(struct tracker *tracker, uint64_t pc, uint64_t sp);

/* Makes a frame that has gone to the dynamic linker that of the function at @pc. */
void branches_bind(struct tracker *tracker, uint64_t pc);

/* A frame that nothing in the trace called. @state is NULL if its arguments are not known. */
struct open_frame *branches_push_uncalled(struct tracker *tracker, enum frame_kind kind,
					  uint64_t pc, uint64_t sp, const struct qbdt_state *state);

/* Returns their count. The first one on the stack would be @above the stack pointer. */
uint8_t branches_read_args(const struct tracker *tracker, const struct qbdt_state *state,
			   unsigned int above, uint64_t *args);

#endif
