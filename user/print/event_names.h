/* SPDX-License-Identifier: MIT */
/* Words for the kernel's numbers, and for the way a recording ended. */
#ifndef TIPTOE_EVENT_NAMES_H
#define TIPTOE_EVENT_NAMES_H

#include "trace/cursor.h"

/* "SIGSEGV", or "signal 40". The text lasts until the next call. */
const char *names_signal(uint64_t number);

/* "ENOENT" if a system call's @result is that error; otherwise NULL. */
const char *names_error(uint64_t result);
const char *names_error_meaning(uint64_t result);

/* A phrase such as "exited with status 0", for a trace that has an ending. The caller frees it. */
char *names_describe_ending(const struct cursor *cursor);

#endif
