// SPDX-License-Identifier: GPL-2.0-only
#include "breakpoints.h"

#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>

#include "plan.h"
#include "step.h"

/*
 * In the debug exception, before the instruction runs. Nobody steps past it for us, so it fires
 * again until task work has turned it off, or until a thread that was taken away has been freed.
 */
static void on_hit(struct perf_event *event, struct perf_sample_data *data, struct pt_regs *regs)
{
	struct tiptoe_thread *thread = user_mode(regs) ? tiptoe_thread_claim() : NULL;

	if (!thread)
		return;
	if (event->overflow_handler_context == &thread->aim.breakpoints)
		tiptoe_aim_wake(thread, instruction_pointer(regs),
				event->attr.bp_type != HW_BREAKPOINT_X);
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
	claimed = register_user_hw_breakpoint(&attributes, on_hit, breakpoints, current);
	if (!IS_ERR(claimed))
		*event = claimed;
	return PTR_ERR_OR_ZERO(claimed);
}

int tiptoe_breakpoints_claim(struct tiptoe_breakpoints *breakpoints, const struct tiptoe_plan *plan,
			     bool for_calls)
{
	static const struct tiptoe_point nowhere = { .kind = TIPTOE_POINT_STOP };

	tiptoe_breakpoints_release(breakpoints);
	for (u32 i = 0; i < plan->point_count; i++) {
		bool is_stop = plan->points[i].kind == TIPTOE_POINT_STOP;
		int err;

		if (is_stop && !for_calls)
			continue;
		err = claim(breakpoints, &plan->points[i],
			    &breakpoints->points[breakpoints->count]);
		if (err)
			return err;
		breakpoints->stops |= (u32)is_stop << breakpoints->count++;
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
}

int tiptoe_breakpoints_enable(struct tiptoe_breakpoints *breakpoints, u64 return_addr)
{
	struct perf_event_attr attributes;

	set_enabled(breakpoints, return_addr ? U32_MAX : ~breakpoints->stops);
	if (!return_addr || !breakpoints->returning || breakpoints->awaits_return)
		return 0;
	attributes = breakpoints->returning->attr;
	attributes.bp_addr = return_addr;
	attributes.disabled = false;
	breakpoints->awaits_return = true;
	return modify_user_hw_breakpoint(breakpoints->returning, &attributes);
}

void tiptoe_breakpoints_disable(struct tiptoe_breakpoints *breakpoints)
{
	set_enabled(breakpoints, 0);
	if (breakpoints->awaits_return)
		perf_event_disable(breakpoints->returning);
	breakpoints->awaits_return = false;
}

void tiptoe_breakpoints_release(struct tiptoe_breakpoints *breakpoints)
{
	for (u32 i = 0; i < breakpoints->count; i++)
		unregister_hw_breakpoint(breakpoints->points[i]);
	unregister_hw_breakpoint(breakpoints->returning);
	*breakpoints = (struct tiptoe_breakpoints){};
}
