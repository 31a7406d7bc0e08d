/* SPDX-License-Identifier: GPL-2.0-only */
/* The daemon's table for one process: its scope and its triggers. It never changes; it is replaced. */
#ifndef TIPTOE_FILTER_TABLE_H
#define TIPTOE_FILTER_TABLE_H

#include <linux/refcount.h>

#include "uapi/control.h"

struct tiptoe_filter_table {
	refcount_t refs;
	u32 flags;
	u32 point_count;
	u32 zone_count;
	struct tiptoe_point points[TIPTOE_MAX_POINTS];
	struct tiptoe_zone zones[];
};

/* Copies it from the daemon and checks it. Context: Process. */
struct tiptoe_filter_table *tiptoe_table_load(const struct tiptoe_reply *reply);

/* @table may be NULL. Context: Process, or a softirq. */
void tiptoe_table_put(struct tiptoe_filter_table *table);

/* Context: Any. */

/* Returns the flags of the zone that has @addr, and narrows *@start to *@end down to it. */
u64 tiptoe_table_zone(const struct tiptoe_filter_table *table, u64 addr, u64 *start, u64 *end);

bool tiptoe_table_watches(const struct tiptoe_filter_table *table, u64 start, u64 end);
bool tiptoe_table_has_point(const struct tiptoe_filter_table *table, enum tiptoe_point_kind kind,
			    u64 addr);
bool tiptoe_tables_have_same_points(const struct tiptoe_filter_table *a,
				    const struct tiptoe_filter_table *b);

#endif
