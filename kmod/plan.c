// SPDX-License-Identifier: GPL-2.0-only
#include "plan.h"

#include <linux/sched.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "arch.h"

static bool is_valid_point(const struct tiptoe_point *point)
{
	if (point->kind >= TIPTOE_POINT_KINDS || point->addr >= TASK_SIZE_MAX)
		return false;
	if (point->kind <= TIPTOE_POINT_STOP)
		return IS_ALIGNED(point->addr, TIPTOE_CODE_ALIGNMENT);
	return point->size && point->size <= sizeof(u64) - point->addr % sizeof(u64);
}

static bool is_valid(const struct tiptoe_plan *plan)
{
	for (u32 i = 0; i < plan->point_count; i++)
		if (!is_valid_point(&plan->points[i]))
			return false;
	for (u32 i = 1; i < plan->zone_count; i++)
		if (plan->zones[i].start <= plan->zones[i - 1].start)
			return false;
	return !plan->zones[0].start;
}

struct tiptoe_plan *tiptoe_plan_load(const struct tiptoe_reply *answer)
{
	struct tiptoe_plan *plan;
	int err = 0;

	if (!answer->zone_count || answer->zone_count > TIPTOE_MAX_ZONES ||
	    answer->point_count > TIPTOE_MAX_POINTS)
		return ERR_PTR(-EINVAL);
	plan = kvzalloc(struct_size(plan, zones, answer->zone_count), GFP_KERNEL | __GFP_NOWARN);
	if (!plan)
		return ERR_PTR(-ENOMEM);
	refcount_set(&plan->refs, 1);
	plan->flags = answer->flags;
	plan->point_count = answer->point_count;
	plan->zone_count = answer->zone_count;
	if (copy_from_user(plan->points, u64_to_user_ptr(answer->points),
			   plan->point_count * sizeof(*plan->points)) ||
	    copy_from_user(plan->zones, u64_to_user_ptr(answer->zones),
			   plan->zone_count * sizeof(*plan->zones)))
		err = -EFAULT;
	else if (!is_valid(plan))
		err = -EINVAL;
	if (!err)
		return plan;
	kvfree(plan);
	return ERR_PTR(err);
}

void tiptoe_plan_put(struct tiptoe_plan *plan)
{
	if (plan && refcount_dec_and_test(&plan->refs))
		kvfree(plan);
}

static u32 zone_index(const struct tiptoe_plan *plan, u64 addr)
{
	u32 low = 0, high = plan->zone_count;

	while (high - low > 1) {
		u32 middle = (low + high) / 2;

		if (plan->zones[middle].start <= addr)
			low = middle;
		else
			high = middle;
	}
	return low;
}

u64 tiptoe_plan_zone(const struct tiptoe_plan *plan, u64 addr, u64 *start, u64 *end)
{
	u32 index = zone_index(plan, addr);

	*start = max(*start, plan->zones[index].start);
	if (index + 1 < plan->zone_count)
		*end = min(*end, plan->zones[index + 1].start);
	return plan->zones[index].flags;
}

bool tiptoe_plan_watches(const struct tiptoe_plan *plan, u64 start, u64 end)
{
	for (u32 i = zone_index(plan, start);
	     start < end && i < plan->zone_count && plan->zones[i].start < end; i++)
		if (plan->zones[i].flags & TIPTOE_ZONE_WATCHED)
			return true;
	return false;
}

bool tiptoe_plan_has_point(const struct tiptoe_plan *plan, enum tiptoe_point_kind kind, u64 addr)
{
	for (u32 i = 0; i < plan->point_count; i++)
		if (plan->points[i].kind == kind && plan->points[i].addr == addr)
			return true;
	return false;
}

bool tiptoe_plans_have_same_points(const struct tiptoe_plan *a, const struct tiptoe_plan *b)
{
	return a && b && a->point_count == b->point_count &&
	       !memcmp(a->points, b->points, a->point_count * sizeof(*a->points));
}
