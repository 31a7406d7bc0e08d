/* SPDX-License-Identifier: MIT */
/* A line on standard error, if that is a terminal, once work has gone on for a while. */
#ifndef TIPTOE_PROGRESS_H
#define TIPTOE_PROGRESS_H

#include <stdint.h>

/*
 * "@activity: 42%", or "@activity" alone if @total is 0. It reads the clock, so call it every few
 * thousand steps. A cursor does, if this is in the trace's options.
 */
void progress_show(const char *activity, uint64_t done, uint64_t total);

/* Takes the line away. output.c does it before each message, and at the end. */
void progress_clear(void);

/* For output.c: standard output is about to be written, and may share the terminal. */
void progress_make_way(void);

#endif
