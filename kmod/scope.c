// SPDX-License-Identifier: GPL-2.0-only
#include "scope.h"

#include <linux/pagemap.h>
#include <linux/sched/signal.h>
#include <linux/sched/task_stack.h>
#include <linux/uaccess.h>

#include "plan.h"
#include "questions.h"
#include "regions.h"

#define MAX_CALLEES 4096

/* The interpreter must stop where the hook has something to compare. */
static void avoid_points(struct tiptoe_aim *aim, u64 pc)
{
	const bool awaits_hit = !aim->stacks.is_running || !aim->stacks.running.hit;
	struct tiptoe_span *window = &aim->window;

	for (u32 i = 0; i < aim->plan->point_count; i++) {
		u32 kind = aim->plan->points[i].kind;
		u64 addr = aim->plan->points[i].addr;

		if (kind == TIPTOE_POINT_START ?
			    !awaits_hit :
			    kind != TIPTOE_POINT_STOP && aim->stage != TIPTOE_WAITING)
			continue;
		if (addr == pc || kind > TIPTOE_POINT_STOP)
			*window = (struct tiptoe_span){};
		else if (addr > pc)
			window->end = min(window->end, addr);
		else if (window->end)
			window->start = max(window->start, addr + 1);
	}
}

/* Sets the window to the code around @pc that is alike. Returns whether that is to be recorded. */
static bool place_window(struct tiptoe_aim *aim, const struct tiptoe_code_range *range, u64 pc)
{
	struct tiptoe_span *window = &aim->window;
	u64 flags;

	*window = (struct tiptoe_span){ range->start, range->start + range->size };
	flags = tiptoe_plan_zone(aim->plan, pc, &window->start, &window->end);
	avoid_points(aim, pc);
	return aim->stage != TIPTOE_WAITING &&
	       flags & (range->has_file ? TIPTOE_ZONE_FILE_CODE : TIPTOE_ZONE_OTHER_CODE);
}

bool tiptoe_scope_move_window(struct tiptoe_thread *thread, u64 pc)
{
	struct tiptoe_aim *aim = &thread->aim;

	return place_window(aim, tiptoe_maps_fetched_from(&thread->maps), pc) == !thread->quiet &&
	       aim->window.end;
}

void tiptoe_scope_forget_callees(struct tiptoe_space *space)
{
	xa_destroy(&space->callees);
	atomic_set(&space->callee_count, 0);
}

/* Returns which arguments are strings. */
static u8 ask_about_callee(struct tiptoe_thread *thread, const struct tiptoe_leave *leave)
{
	struct tiptoe_space *space = thread->stream->space;
	struct tiptoe_leave *upcall =
		tiptoe_stream_add(thread->stream, TIPTOE_RECORD_UPCALL, sizeof(*upcall));
	struct tiptoe_reply answer;
	struct tiptoe_record header;

	if (!upcall)
		return 0;
	header = upcall->upcall.record;
	*upcall = *leave;
	upcall->upcall = (struct tiptoe_upcall){ header, TIPTOE_UPCALL_CALLEE };
	if (!tiptoe_ask(thread, &answer))
		return 0;
	if (atomic_inc_return(&space->callee_count) > MAX_CALLEES)
		tiptoe_scope_forget_callees(space);
	if (!answer.only_once)
		tiptoe_xa_store(&space->callees, leave->target, xa_mk_value(answer.strings));
	return answer.strings;
}

/* The callee may read no further than a buffer's first byte, so no other page is faulted in. */
static bool capture_string(struct tiptoe_stream *stream, unsigned int arg, u64 addr, bool may_sleep)
{
	bool captured;
	u8 first;

	if (may_sleep)
		get_user(first, (u8 __user *)u64_to_user_ptr(addr));
	pagefault_disable();
	captured = tiptoe_capture_string(stream, arg, addr, TIPTOE_MAX_CALLEE_STRING);
	if (!captured && may_sleep)
		tiptoe_capture_string(
			stream, arg, addr,
			min_t(u64, TIPTOE_MAX_CALLEE_STRING, PAGE_SIZE - offset_in_page(addr)));
	pagefault_enable();
	return captured || may_sleep;
}

static bool capture_arguments(struct tiptoe_thread *thread, const struct tiptoe_leave *leave,
			      bool may_sleep)
{
	void *known = xa_load(&thread->stream->space->callees, leave->target);
	unsigned long strings;
	unsigned int arg;
	u32 used;

	if (!known && !may_sleep)
		return false;
	strings = known ? xa_to_value(known) : ask_about_callee(thread, leave);
	used = thread->stream->used;
	for_each_set_bit(arg, &strings, TIPTOE_SYSCALL_ARGS) {
		if (!capture_string(thread->stream, arg, leave->args[arg], may_sleep)) {
			thread->stream->used = used;
			return false;
		}
	}
	return true;
}

static bool came_by_call_or_jump(const struct tiptoe_aim *aim, u64 pc)
{
	return aim->last.target == pc &&
	       (aim->last.flow == TIPTOE_FLOW_CALL || aim->last.flow == TIPTOE_FLOW_JUMP ||
		aim->last.flow == TIPTOE_FLOW_INDIRECT_JUMP);
}

/* A jump within one mapping may stay within its function, where the link register means nothing. */
static bool will_return(const struct tiptoe_aim *aim, const struct tiptoe_code_range *range,
			const struct tiptoe_leave *leave)
{
	return (aim->last.flow == TIPTOE_FLOW_CALL || leave->site - range->start >= range->size) &&
	       leave->return_addr && leave->return_addr < TASK_SIZE &&
	       IS_ALIGNED(leave->return_addr, TIPTOE_CODE_ALIGNMENT);
}

/* A breakpoint would miss a stack that moves, and a switch to a call that is waiting for one. */
static bool may_run_natively(const struct tiptoe_thread *thread)
{
	const struct tiptoe_stacks *stacks = &thread->aim.stacks;

	return tiptoe_recording_has(thread->recording, TIPTOE_RUN_OUTSIDE) && stacks->is_running &&
	       !stacks->running.goroutine && !stacks->has_transfer &&
	       !READ_ONCE(thread->stream->space->switched_out.count);
}

/* Returns false, having done nothing, if it needs to sleep and may not. */
static bool leave_scope(struct tiptoe_thread *thread, const struct tiptoe_code_range *range,
			bool may_sleep)
{
	struct tiptoe_aim *aim = &thread->aim;
	struct tiptoe_leave leave = { .site = aim->last.pc,
				      .target = tiptoe_arch_pc(&thread->arch) };
	bool is_call = came_by_call_or_jump(aim, leave.target);
	struct tiptoe_leave *record;

	if (is_call) {
		tiptoe_arch_describe_call(&thread->arch, &leave);
		if (!capture_arguments(thread, &leave, may_sleep))
			return false;
	}
	record = tiptoe_stream_add(thread->stream, TIPTOE_RECORD_LEAVE, sizeof(*record));
	if (record) {
		leave.upcall.record = record->upcall.record;
		leave.upcall.record.flags = is_call ? TIPTOE_LEAVE_CALL : 0;
		*record = leave;
	}
	thread->quiet = true;
	aim->stage = TIPTOE_OUTSIDE;
	if (is_call && may_run_natively(thread) && will_return(aim, range, &leave)) {
		aim->stage = TIPTOE_AWAY;
		aim->away = (struct tiptoe_frame){ leave.sp, leave.return_addr };
	}
	return true;
}

/* Here rather than at the next trap, which a signal could move to its handler. */
void tiptoe_scope_leave(struct tiptoe_thread *thread)
{
	u64 pc = tiptoe_arch_pc(&thread->arch);
	const struct tiptoe_code_range *range;

	tiptoe_maps_load_code(thread, pc);
	range = tiptoe_maps_range_at(&thread->maps, pc);
	if (!range || !range->size || place_window(&thread->aim, range, pc))
		return;
	if (!tiptoe_stream_due(thread->stream) || tiptoe_stream_publish_killable(thread->stream))
		leave_scope(thread, range, true);
}

static void enter_scope(struct tiptoe_thread *thread)
{
	struct tiptoe_aim *aim = &thread->aim;

	thread->causes = aim->stage == TIPTOE_OUTSIDE ? TIPTOE_CAUSE_SCOPE : TIPTOE_CAUSE_TRIGGER;
	thread->quiet = false;
	aim->stage = TIPTOE_INSIDE;
	aim->has_recorded = true;
	tiptoe_arch_sync(thread, current_pt_regs());
}

unsigned int tiptoe_scope_check(struct tiptoe_thread *thread, u64 pc)
{
	const struct tiptoe_code_range *range = tiptoe_maps_range_at(&thread->maps, pc);
	struct tiptoe_aim *aim = &thread->aim;

	if (!range)
		return aim->stage == TIPTOE_INSIDE ? TIPTOE_WANT_LEAVE : TIPTOE_WANT_CODE;
	/* There is no code here: the hardware will fault, and that belongs to where we were. */
	if (!range->size) {
		aim->window = (struct tiptoe_span){};
		return 0;
	}
	if (place_window(aim, range, pc)) {
		if (!aim->introduced)
			return TIPTOE_WANT_BEGIN;
		if (aim->stage != TIPTOE_INSIDE)
			enter_scope(thread);
	} else if (aim->stage == TIPTOE_INSIDE && !leave_scope(thread, range, false)) {
		return TIPTOE_WANT_LEAVE;
	}
	return aim->stage == TIPTOE_AWAY ? TIPTOE_WANT_AIM : 0;
}
