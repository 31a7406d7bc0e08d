/* SPDX-License-Identifier: MIT */
/* The commands of our own, which a client passes on as text. */
#ifndef TIPTOE_MONITOR_H
#define TIPTOE_MONITOR_H

#include "gdb/run_control.h"

/* Starts zeroed, but for the first. */
struct monitor {
	struct run_control *control;
	bool is_reversed; /* the directions are swapped, for a client that knows only one */
};

/* Prints the answer, or reports why not and returns -1. It is about thread @tid. */
int monitor_run(struct monitor *monitor, uint64_t tid, char *line);

#endif
