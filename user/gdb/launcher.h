/* SPDX-License-Identifier: MIT */
/* Runs gdb on a server of its own, with replay.py's commands and the trace's functions. */
#ifndef TIPTOE_LAUNCHER_H
#define TIPTOE_LAUNCHER_H

#include "gdb/debuggee.h"

/* @gdb may be NULL, and @arguments ends in it. Returns gdb's status, or -1 after reporting why not. */
int launcher_run(struct debuggee *debuggee, const char *gdb, char *const *arguments);

#endif
