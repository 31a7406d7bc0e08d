// SPDX-License-Identifier: GPL-2.0-only
#include "filter/breakpoints.h"

#include <linux/hw_breakpoint.h>

#include "filter/filter_table.h"
#include "thread.h"

/* One exception reports its registers one by one, in any order. */
void tiptoe_breakpoints_note_hit(struct tiptoe_thread *thread, struct perf_event *event, u64 pc)
{
	struct tiptoe_breakpoints *breakpoints = &thread->filter.breakpoints;
	u32 vetoed;

	thread->filter.woken_by_access = event->attr.bp_type != HW_BREAKPOINT_X;
	thread->filter.woken_pc = pc;
	for (u32 i = 0; i < breakpoints->count; i++)
		breakpoints->fired |= (u32)(breakpoints->points[i] == event) << i;
	vetoed = breakpoints->fired & breakpoints->vetoes;
	thread->filter.woken = !vetoed || breakpoints->fired & ~(vetoed | vetoed << 1);
}

static int claim(struct tiptoe_breakpoints *breakpoints, const struct tiptoe_point *point,
		 struct perf_event **event)
{
	static const u32 types[TIPTOE_POINT_KINDS] = {
		[TIPTOE_POINT_START] = HW_BREAKPOINT_X,	  [TIPTOE_POINT_STOP] = HW_BREAKPOINT_X,
		[TIPTOE_POINT_WRITE] = HW_BREAKPOINT_W,	  [TIPTOE_POINT_READ] = HW_BREAKPOINT_R,
		[TIPTOE_POINT_ACCESS] = HW_BREAKPOINT_RW,
	};
	struct perf_event_attr attributes;
	struct perf_event *claimed;

	hw_breakpoint_init(&attributes);
	attributes.disabled = true;
	attributes.exclude_kernel = true;
	attributes.bp_type = types[point->kind];
	attributes.bp_addr = point->addr;
	attributes.bp_len =
		attributes.bp_type == HW_BREAKPOINT_X ? TIPTOE_BREAKPOINT_SIZE : point->size;
	claimed = perf_event_create_kernel_counter(&attributes, -1, current, breakpoints->handler,
						   breakpoints);
	if (!IS_ERR(claimed))
		*event = claimed;
	return PTR_ERR_OR_ZERO(claimed);
}

static void give_up(struct perf_event **event)
{
	if (*event)
		perf_event_release_kernel(*event);
	*event = NULL;
}

static int add(struct tiptoe_breakpoints *breakpoints, struct tiptoe_point point, bool is_veto)
{
	int err = breakpoints->count == TIPTOE_MAX_POINTS ?
			  -ENOSPC :
			  claim(breakpoints, &point, &breakpoints->points[breakpoints->count]);

	if (err)
		return err;
	breakpoints->pcs[breakpoints->count] = point.kind > TIPTOE_POINT_STOP ? 0 : point.addr;
	breakpoints->stops |= (u32)(point.kind == TIPTOE_POINT_STOP) << breakpoints->count;
	breakpoints->vetoes |= (u32)is_veto << breakpoints->count++;
	return 0;
}

static int add_watch(struct tiptoe_breakpoints *breakpoints, struct tiptoe_point point)
{
	bool needs_veto = point.kind == TIPTOE_POINT_READ && !TIPTOE_WATCHES_TELL_READS;
	u64 end = point.addr + point.size;
	int err = 0;

	if (needs_veto)
		point.kind = TIPTOE_POINT_ACCESS;
	for (; !err && point.addr < end; point.addr += point.size) {
		point.size = tiptoe_arch_watch_size(point.addr, end - point.addr);
		/* First, as QEMU reports only the first that matches. */
		if (needs_veto)
			err = add(
				breakpoints,
				(struct tiptoe_point){ point.addr, TIPTOE_POINT_WRITE, point.size },
				true);
		err = err ?: add(breakpoints, point, false);
	}
	return err;
}

int tiptoe_breakpoints_claim(struct tiptoe_thread *thread, const struct tiptoe_filter_table *table)
{
	static const struct tiptoe_point nowhere = { .kind = TIPTOE_POINT_STOP };
	const bool for_calls = tiptoe_recording_has(thread->recording, TIPTOE_RUN_OUTSIDE);
	struct tiptoe_breakpoints *breakpoints = &thread->filter.breakpoints;

	tiptoe_breakpoints_release(breakpoints);
	breakpoints->handler = thread->recording->ops->on_breakpoint;
	for (u32 i = 0; i < table->point_count; i++) {
		struct tiptoe_point point = table->points[i];
		int err = 0;

		if (point.kind > TIPTOE_POINT_STOP)
			err = add_watch(breakpoints, point);
		else if (point.kind == TIPTOE_POINT_START || for_calls)
			err = add(breakpoints, point, false);
		if (err)
			return err;
	}
	return for_calls ? claim(breakpoints, &nowhere, &breakpoints->returning) : 0;
}

static void set_enabled(struct tiptoe_breakpoints *breakpoints, u32 wanted)
{
	for (u32 i = 0; i < breakpoints->count; i++) {
		if (wanted & ~breakpoints->enabled & BIT(i))
			perf_event_enable(breakpoints->points[i]);
		else if (breakpoints->enabled & ~wanted & BIT(i))
			perf_event_disable(breakpoints->points[i]);
	}
	breakpoints->enabled = wanted;
	breakpoints->fired = 0;
}

int tiptoe_breakpoints_enable(struct tiptoe_breakpoints *breakpoints, u64 return_addr)
{
	const struct tiptoe_point point = { .addr = return_addr, .kind = TIPTOE_POINT_STOP };
	int err;

	set_enabled(breakpoints, return_addr ? U32_MAX : ~breakpoints->stops);
	if (!return_addr || !breakpoints->returning || breakpoints->return_addr)
		return 0;
	/* Android's kernels export no way to move one. */
	if (breakpoints->returning->attr.bp_addr != return_addr) {
		give_up(&breakpoints->returning);
		err = claim(breakpoints, &point, &breakpoints->returning);
		if (err)
			return err;
	}
	perf_event_enable(breakpoints->returning);
	breakpoints->return_addr = return_addr;
	return 0;
}

void tiptoe_breakpoints_disable(struct tiptoe_breakpoints *breakpoints)
{
	set_enabled(breakpoints, 0);
	if (breakpoints->return_addr)
		perf_event_disable(breakpoints->returning);
	breakpoints->return_addr = 0;
}

bool tiptoe_breakpoints_include(const struct tiptoe_breakpoints *breakpoints, u64 pc)
{
	for (u32 i = 0; i < TIPTOE_MAX_POINTS; i++)
		if (breakpoints->pcs[i] == pc)
			return pc;
	return pc && breakpoints->return_addr == pc;
}

void tiptoe_breakpoints_release(struct tiptoe_breakpoints *breakpoints)
{
	for (u32 i = 0; i < breakpoints->count; i++)
		give_up(&breakpoints->points[i]);
	give_up(&breakpoints->returning);
	*breakpoints = (struct tiptoe_breakpoints){};
}
