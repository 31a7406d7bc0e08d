/* SPDX-License-Identifier: MIT */
/* For loc.c: every place that a LOC can mean in the course of a trace. */
#ifndef TIPTOE_LOC_SEARCH_H
#define TIPTOE_LOC_SEARCH_H

#include "read/loc.h"

/* Sets @loc to the first, the best. Returns -1 after reporting why there is none. */
int loc_search(struct replay *trace, char *text, struct loc *loc);

#endif
