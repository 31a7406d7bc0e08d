/* SPDX-License-Identifier: MIT */
/* Words for the kernel's numbers, and for the way a recording ended. */
#ifndef TIPTOE_NAMES_H
#define TIPTOE_NAMES_H

#include "read/replay.h"

/* "SIGSEGV", or "signal 40". The text lasts until the next call. */
const char *signal_name(uint64_t number);

/* "ENOENT" if a system call's @result is that error; otherwise NULL. */
const char *error_name(uint64_t result);
const char *error_meaning(uint64_t result);

/* A copy of a .meta @line, with the names of its "signal" and "pc" added. */
json_t *with_names(const struct replay *trace, json_t *line);

/* A phrase such as "exited with status 0", for a trace that has an ending. The caller frees it. */
char *describe_ending(const struct replay *trace);

#endif
