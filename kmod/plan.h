/* SPDX-License-Identifier: GPL-2.0-only */
/* The daemon's plan for one process: its scope and its triggers. It never changes; it is replaced. */
#ifndef TIPTOE_PLAN_H
#define TIPTOE_PLAN_H

#include <linux/refcount.h>

#include "uapi/control.h"

struct tiptoe_plan {
	refcount_t refs;
	u32 flags;
	u32 point_count;
	u32 zone_count;
	struct tiptoe_point points[TIPTOE_MAX_POINTS];
	struct tiptoe_zone zones[];
};

/* Copies it from the daemon and checks it. */
struct tiptoe_plan *tiptoe_plan_load(const struct tiptoe_reply *answer);

/* @plan may be NULL. Not with preemption off, unless in a softirq. */
void tiptoe_plan_put(struct tiptoe_plan *plan);

/* Returns the flags of the zone that has @addr, and narrows *@start to *@end down to it. */
u64 tiptoe_plan_zone(const struct tiptoe_plan *plan, u64 addr, u64 *start, u64 *end);

bool tiptoe_plan_watches(const struct tiptoe_plan *plan, u64 start, u64 end);
bool tiptoe_plan_has_point(const struct tiptoe_plan *plan, enum tiptoe_point_kind kind, u64 addr);
bool tiptoe_plans_have_same_points(const struct tiptoe_plan *a, const struct tiptoe_plan *b);

#endif
