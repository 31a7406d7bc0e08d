/* SPDX-License-Identifier: MIT */
/* Mnemonics, hot functions and loops. As in info.c, the text is made from the JSON. */
#ifndef TIPTOE_STATS_H
#define TIPTOE_STATS_H

#include "flow/walk.h"

/* The @top of each. NULL, and nothing reported, if the trace has more than SITES_MAX. */
json_t *stats_gather(struct walk *walk, size_t top);

/* @stats may be NULL. */
void stats_print(const json_t *stats);

#endif
