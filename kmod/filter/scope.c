// SPDX-License-Identifier: GPL-2.0-only
#include "filter/scope.h"

#include <linux/pagemap.h>
#include <linux/sched/signal.h>
#include <linux/sched/task_stack.h>
#include <linux/uaccess.h>

#include "filter/filter_table.h"
#include "filter/upcall.h"
#include "string_records.h"

#define MAX_CALLEES 4096

/* Returns which arguments are strings. */
static u8 look_up_callee(struct tiptoe_thread *thread, const struct tiptoe_leave *leave)
{
	struct tiptoe_address_space *space = thread->stream->space;
	struct tiptoe_leave *upcall =
		tiptoe_stream_add(thread->stream, TIPTOE_RECORD_UPCALL, sizeof(*upcall));
	struct tiptoe_reply reply;
	struct tiptoe_record header;

	if (!upcall)
		return 0;
	header = upcall->upcall.record;
	*upcall = *leave;
	upcall->upcall = (struct tiptoe_upcall){ header, TIPTOE_UPCALL_CALLEE };
	if (!tiptoe_upcall(thread, &reply))
		return 0;
	if (atomic_inc_return(&space->callee_count) > MAX_CALLEES)
		tiptoe_space_forget_callees(space);
	if (!reply.only_once)
		tiptoe_xa_store(&space->callees, leave->target, xa_mk_value(reply.strings));
	return reply.strings;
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
	strings = known ? xa_to_value(known) : look_up_callee(thread, leave);
	used = thread->stream->used;
	for_each_set_bit(arg, &strings, TIPTOE_SYSCALL_ARGS) {
		if (!capture_string(thread->stream, arg, leave->args[arg], may_sleep)) {
			thread->stream->used = used;
			return false;
		}
	}
	return true;
}

static bool came_by_call_or_jump(const struct tiptoe_filter *filter, u64 pc)
{
	return filter->last.target == pc &&
	       (filter->last.flow == TIPTOE_FLOW_CALL || filter->last.flow == TIPTOE_FLOW_JUMP ||
		filter->last.flow == TIPTOE_FLOW_INDIRECT_JUMP);
}

/* A jump within one mapping may stay within its function, where the link register means nothing. */
static bool will_return(const struct tiptoe_filter *filter, const struct tiptoe_code_range *range,
			const struct tiptoe_leave *leave)
{
	return (filter->last.flow == TIPTOE_FLOW_CALL ||
		leave->site - range->start >= range->size) &&
	       leave->return_addr && leave->return_addr < TASK_SIZE &&
	       IS_ALIGNED(leave->return_addr, TIPTOE_CODE_ALIGNMENT);
}

/* A breakpoint would miss a stack that moves, and a switch to a call that is waiting for one. */
static bool may_run_natively(const struct tiptoe_thread *thread)
{
	const struct tiptoe_stacks *stacks = &thread->filter.stacks;

	return tiptoe_recording_has(thread->recording, TIPTOE_RUN_OUTSIDE) && stacks->is_running &&
	       !stacks->running.goroutine && !stacks->has_transfer &&
	       !READ_ONCE(thread->stream->space->switched_out.count);
}

/* Returns false, having done nothing, if it needs to sleep and may not. */
static bool leave_scope(struct tiptoe_thread *thread, const struct tiptoe_code_range *range,
			bool may_sleep)
{
	struct tiptoe_filter *filter = &thread->filter;
	struct tiptoe_leave leave = { .site = filter->last.pc,
				      .target = tiptoe_arch_pc(&thread->arch) };
	bool is_call = came_by_call_or_jump(filter, leave.target), runs_natively;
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
	runs_natively = is_call && may_run_natively(thread) && will_return(filter, range, &leave);
	tiptoe_filter_move(thread, runs_natively ? TIPTOE_CALL_NATIVELY : TIPTOE_LEAVE_SCOPE);
	if (runs_natively)
		filter->native_call = (struct tiptoe_frame){ leave.sp, leave.return_addr };
	return true;
}

/* Here rather than at the next trap, which a signal could move to its handler. */
void tiptoe_scope_leave(struct tiptoe_thread *thread)
{
	u64 pc = tiptoe_arch_pc(&thread->arch);
	const struct tiptoe_code_range *range;

	tiptoe_maps_load_code(thread, pc);
	range = tiptoe_maps_range_at(&thread->maps, pc);
	if (!range || !range->size || tiptoe_filter_place_window(&thread->filter, range, pc))
		return;
	if (!tiptoe_stream_due(thread->stream) || tiptoe_stream_publish_killable(thread->stream))
		leave_scope(thread, range, true);
}

static void enter_scope(struct tiptoe_thread *thread)
{
	tiptoe_filter_move(thread, TIPTOE_ENTER_SCOPE);
	thread->filter.has_recorded = true;
	tiptoe_arch_sync(thread, current_pt_regs());
}

unsigned int tiptoe_scope_check(struct tiptoe_thread *thread, u64 pc)
{
	const struct tiptoe_code_range *range = tiptoe_maps_range_at(&thread->maps, pc);
	struct tiptoe_filter *filter = &thread->filter;

	if (!range)
		return filter->state == TIPTOE_IN_SCOPE ? TIPTOE_WORK_LEAVE : TIPTOE_WORK_CODE;
	/* There is no code here: the hardware will fault, and that belongs to where we were. */
	if (!range->size) {
		filter->window = (struct tiptoe_span){};
		return 0;
	}
	if (tiptoe_filter_place_window(filter, range, pc)) {
		if (!filter->introduced)
			return TIPTOE_WORK_BEGIN;
		if (filter->state != TIPTOE_IN_SCOPE)
			enter_scope(thread);
	} else if (filter->state == TIPTOE_IN_SCOPE && !leave_scope(thread, range, false)) {
		return TIPTOE_WORK_LEAVE;
	}
	return filter->state == TIPTOE_IN_NATIVE_CALL ? TIPTOE_WORK_FILTER : 0;
}
