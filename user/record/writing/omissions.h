/* SPDX-License-Identifier: MIT */
/* What a recording lacks, for its summary: gaps in its traces, and threads and processes. */
#ifndef TIPTOE_OMISSIONS_H
#define TIPTOE_OMISSIONS_H

#include <jansson.h>
#include <stdint.h>

#include "arch/arch.h"

#define MAX_NAMED_OMISSIONS 8

enum omission {
	GAP_UNDESCRIBED, /* named by the syscall's number; the rest by a tid or a pid */
	GAP_UNDECODED,
	GAP_UNSTEPPED,
	GAP_DEBUGGER,
	GAP_UNRECORDED_THREADS,
	GAP_ALL_VOLATILE,
	LEFT_OUT_CHILD,
	LEFT_OUT_SIBLING,
	LEFT_OUT_THREAD, /* it never reached the trigger or the scope */
	LEFT_OUT_PROCESS, /* likewise */
	LEFT_OUT_32_BIT,
	LEFT_OUT_UPROBE,
	LEFT_OUT_CGROUP,
	OMISSIONS
};

/* Starts zeroed. */
struct omitted {
	uint64_t count;
	uint32_t names[MAX_NAMED_OMISSIONS];
	unsigned int name_count;
	bool has_more;
};

struct omissions {
	struct omitted all[OMISSIONS];
};

void omitted_add(struct omitted *omitted, uint32_t name);
void omissions_add(struct omissions *omissions, enum omission kind, uint32_t name);
void omissions_add_all(struct omissions *omissions, enum omission kind, const struct omitted *more);
/* A line on standard error for each kind that there is. */
void omissions_report(const struct omissions *omissions, const struct arch *arch);
/* The summary's "gaps" and "left_out". */
json_t *omissions_json(const struct omissions *omissions, const struct arch *arch);

#endif
