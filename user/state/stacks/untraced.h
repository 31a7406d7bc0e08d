/* SPDX-License-Identifier: MIT */
/* For the tracker: what code that was not recorded has done to a thread's frames. */
#ifndef TIPTOE_UNTRACED_H
#define TIPTOE_UNTRACED_H

#include "state/stacks/tracked_thread.h"

/* Looks for a new exception among what that code wrote. */
void untraced_note_writes(struct tracker *tracker, const struct cursor_item *item);

/* @item is the first instruction after it. */
void untraced_come_back(struct tracker *tracker, const struct cursor_item *item);

#endif
