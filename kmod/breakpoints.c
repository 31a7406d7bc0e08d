// SPDX-License-Identifier: GPL-2.0-only
#include "breakpoints.h"

#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>

#include "plan.h"
#include "step.h"

/* One exception reports its registers one by one, in any order. */
static void note_hit(struct tiptoe_thread *thread, struct perf_event *event, u64 pc)
{
	struct tiptoe_breakpoints *breakpoints = &thread->aim.breakpoints;
	u32 vetoed;

	tiptoe_aim_wake(thread, pc, event->attr.bp_type != HW_BREAKPOINT_X);
	for (u32 i = 0; i < breakpoints->count; i++)
		breakpoints->fired |= (u32)(breakpoints->points[i] == event) << i;
	vetoed = breakpoints->fired & breakpoints->vetoes;
	if (vetoed && !(breakpoints->fired & ~(vetoed | vetoed << 1)))
		thread->aim.woken = false;
}

/*
 * In the debug exception. Where that comes before the instruction and nobody steps past it for us,
 * it fires again until task work has turned it off, or a thread that was taken away has been freed.
 */
static void on_hit(struct perf_event *event, struct perf_sample_data *data, struct pt_regs *regs)
{
	struct tiptoe_thread *thread = user_mode(regs) ? tiptoe_thread_claim() : NULL;

	/* That of an earlier recording may share its exception with a step, which must stay ours. */
	if (!thread || (TIPTOE_WATCHES_FIRE_AFTERWARDS && tiptoe_thread_armed(thread)))
		return;
	if (event->overflow_handler_context == &thread->aim.breakpoints)
		note_hit(thread, event, instruction_pointer(regs));
	tiptoe_step_suspend(thread);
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
	claimed = perf_event_create_kernel_counter(&attributes, -1, current, on_hit, breakpoints);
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

int tiptoe_breakpoints_claim(struct tiptoe_breakpoints *breakpoints, const struct tiptoe_plan *plan,
			     bool for_calls)
{
	static const struct tiptoe_point nowhere = { .kind = TIPTOE_POINT_STOP };

	tiptoe_breakpoints_release(breakpoints);
	for (u32 i = 0; i < plan->point_count; i++) {
		struct tiptoe_point point = plan->points[i];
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
