/* SPDX-License-Identifier: MIT */
/* For locspec.c: every location that a LOC can mean in the course of a trace. */
#ifndef TIPTOE_LOCSPEC_SEARCH_H
#define TIPTOE_LOCSPEC_SEARCH_H

#include "trace/locspec.h"

/* Sets @loc to the first, the best. Returns -1 after reporting why there is none. */
int locspec_search(struct cursor *cursor, char *text, struct locspec *loc);

#endif
