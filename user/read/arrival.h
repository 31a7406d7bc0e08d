/* SPDX-License-Identifier: MIT */
/* For replay.c: works out the arrival of each instruction from the items before it. */
#ifndef TIPTOE_ARRIVAL_H
#define TIPTOE_ARRIVAL_H

#include "read/replay.h"

/* Both take an item that has a thread. */
void arrival_note_record(const struct arch *arch, struct replay_item *item);
void arrival_note_event(const struct replay_item *item);

#endif
