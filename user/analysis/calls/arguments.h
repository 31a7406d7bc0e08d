/* SPDX-License-Identifier: MIT */
/* For the tracker: a call's arguments, in registers or on the stack. */
#ifndef TIPTOE_ARGUMENTS_H
#define TIPTOE_ARGUMENTS_H

#include "analysis/calls/tracked_thread.h"

/* For each instruction, where arguments are on the stack. */
void arguments_note_accesses(struct tracked_thread *thread, const struct qbdt_inst *inst);

/* Returns their count. The first one on the stack would be @above the stack pointer. */
uint8_t arguments_read(const struct tracker *tracker, const struct qbdt_state *state,
		       unsigned int above, uint64_t *args);

#endif
