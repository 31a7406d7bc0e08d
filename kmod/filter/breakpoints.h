/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A thread's debug registers. They are on only while it runs natively; a thread that steps finds
 * its start and stop points by itself.
 */
#ifndef TIPTOE_BREAKPOINTS_H
#define TIPTOE_BREAKPOINTS_H

#include <linux/perf_event.h>

#include "uapi/control.h"

struct tiptoe_filter_table;
struct tiptoe_thread;

struct tiptoe_breakpoints {
	perf_overflow_handler_t handler;
	struct perf_event *points[TIPTOE_MAX_POINTS];
	u64 pcs[TIPTOE_MAX_POINTS]; /* 0 for a watch */
	u32 count;
	u32 stops; /* a bit for each point that matters only while a call runs natively */
	u32 enabled; /* likewise */
	u32 vetoes; /* watch the next one's bytes for writes, where no register tells reads apart */
	u32 fired; /* since they were last enabled */
	struct perf_event *returning;
	u64 return_addr; /* 0 while that is disabled */
};

/* Enabled or not. Context: Any. */
bool tiptoe_breakpoints_include(const struct tiptoe_breakpoints *breakpoints, u64 pc);
void tiptoe_breakpoints_note_hit(struct tiptoe_thread *thread, struct perf_event *event, u64 pc);

/* Claims a register for each point, and one for native calls. May be ENOSPC. Context: Task work. */
int tiptoe_breakpoints_claim(struct tiptoe_thread *thread, const struct tiptoe_filter_table *table);

/* With a @return_addr other than 0, also that and the stop points. */
int tiptoe_breakpoints_enable(struct tiptoe_breakpoints *breakpoints, u64 return_addr);
void tiptoe_breakpoints_disable(struct tiptoe_breakpoints *breakpoints);
/* Context: Process. */
void tiptoe_breakpoints_release(struct tiptoe_breakpoints *breakpoints);

#endif
