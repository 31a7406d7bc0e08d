/* SPDX-License-Identifier: MIT */
/* For the tracker: what code that was not recorded has done to a thread's frames. */
#ifndef TIPTOE_FLOW_OUTSIDE_H
#define TIPTOE_FLOW_OUTSIDE_H

#include "flow/thread.h"

/* Looks for a new exception among what that code wrote. */
void outside_note_writes(struct tracker *tracker, const struct replay_item *item);

/* @item is the first instruction after it. */
void outside_come_back(struct tracker *tracker, const struct replay_item *item);

#endif
