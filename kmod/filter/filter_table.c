// SPDX-License-Identifier: GPL-2.0-only
#include "filter/filter_table.h"

#include <linux/sched.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "architecture.h"

static bool is_valid_point(const struct tiptoe_point *point)
{
	if (point->kind >= TIPTOE_POINT_KINDS || point->addr >= TASK_SIZE_MAX)
		return false;
	if (point->kind <= TIPTOE_POINT_STOP)
		return IS_ALIGNED(point->addr, TIPTOE_CODE_ALIGNMENT);
	return point->size && point->size <= sizeof(u64) - point->addr % sizeof(u64);
}

static bool is_valid(const struct tiptoe_filter_table *table)
{
	for (u32 i = 0; i < table->point_count; i++)
		if (!is_valid_point(&table->points[i]))
			return false;
	for (u32 i = 1; i < table->zone_count; i++)
		if (table->zones[i].start <= table->zones[i - 1].start)
			return false;
	return !table->zones[0].start;
}

struct tiptoe_filter_table *tiptoe_table_load(const struct tiptoe_reply *reply)
{
	struct tiptoe_filter_table *table;
	int err = 0;

	if (!reply->zone_count || reply->zone_count > TIPTOE_MAX_ZONES ||
	    reply->point_count > TIPTOE_MAX_POINTS)
		return ERR_PTR(-EINVAL);
	table = kvzalloc(struct_size(table, zones, reply->zone_count), GFP_KERNEL | __GFP_NOWARN);
	if (!table)
		return ERR_PTR(-ENOMEM);
	refcount_set(&table->refs, 1);
	table->flags = reply->flags;
	table->point_count = reply->point_count;
	table->zone_count = reply->zone_count;
	if (copy_from_user(table->points, u64_to_user_ptr(reply->points),
			   table->point_count * sizeof(*table->points)) ||
	    copy_from_user(table->zones, u64_to_user_ptr(reply->zones),
			   table->zone_count * sizeof(*table->zones)))
		err = -EFAULT;
	else if (!is_valid(table))
		err = -EINVAL;
	if (!err)
		return table;
	kvfree(table);
	return ERR_PTR(err);
}

void tiptoe_table_put(struct tiptoe_filter_table *table)
{
	if (table && refcount_dec_and_test(&table->refs))
		kvfree(table);
}

static u32 zone_index(const struct tiptoe_filter_table *table, u64 addr)
{
	u32 low = 0, high = table->zone_count;

	while (high - low > 1) {
		u32 middle = (low + high) / 2;

		if (table->zones[middle].start <= addr)
			low = middle;
		else
			high = middle;
	}
	return low;
}

u64 tiptoe_table_zone(const struct tiptoe_filter_table *table, u64 addr, u64 *start, u64 *end)
{
	u32 index = zone_index(table, addr);

	*start = max(*start, table->zones[index].start);
	if (index + 1 < table->zone_count)
		*end = min(*end, table->zones[index + 1].start);
	return table->zones[index].flags;
}

bool tiptoe_table_watches(const struct tiptoe_filter_table *table, u64 start, u64 end)
{
	for (u32 i = zone_index(table, start);
	     start < end && i < table->zone_count && table->zones[i].start < end; i++)
		if (table->zones[i].flags & TIPTOE_ZONE_WATCHED)
			return true;
	return false;
}

bool tiptoe_table_has_point(const struct tiptoe_filter_table *table, enum tiptoe_point_kind kind,
			    u64 addr)
{
	for (u32 i = 0; i < table->point_count; i++)
		if (table->points[i].kind == kind && table->points[i].addr == addr)
			return true;
	return false;
}

bool tiptoe_tables_have_same_points(const struct tiptoe_filter_table *a,
				    const struct tiptoe_filter_table *b)
{
	return a && b && a->point_count == b->point_count &&
	       !memcmp(a->points, b->points, a->point_count * sizeof(*a->points));
}
