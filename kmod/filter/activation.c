// SPDX-License-Identifier: GPL-2.0-only
/*
 * Where sp goes does not tell a longjmp from a switch to a coroutine, whose stack may be an array in
 * a caller's frame. What happens to the old sp does: a switch keeps a copy to come back with.
 */
#include "filter/activation.h"

#include <linux/mm_types.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>

#include "architecture.h"

#define MAIN_STACK_SIZE SZ_128M /* the least that the kernel keeps free for it */
#define THREAD_STACK_SIZE SZ_8M
#define MAX_FRAME_SIZE SZ_1M
#define MAX_SIGNAL_FRAME SZ_16K
#define MAX_LONGJMP_DEPTH 256

/* The start of Go's struct g. Its compiler and cgo rely on this layout. */
struct go_stack {
	u64 low, high;
	u64 go_guard;
	u64 c_guard; /* all ones but for the scheduler's and the signal handlers' stacks */
};

#define GO_RUNNING 2
#define GO_DEAD 6

static bool read_go_stack(u64 goroutine, struct go_stack *stack)
{
	return IS_ALIGNED(goroutine, sizeof(u64)) &&
	       tiptoe_peek(goroutine, stack, sizeof(*stack)) && stack->c_guard == U64_MAX &&
	       stack->low < stack->high;
}

static bool has_go_status(u64 goroutine, u32 offset, u32 wanted)
{
	u32 status;

	return offset && tiptoe_peek(goroutine + offset, &status, sizeof(status)) &&
	       status == wanted;
}

static void find_goroutine(struct tiptoe_activation *activation, u64 goroutine, u64 sp)
{
	static const u8 status_offsets[] = { 144, 152 }; /* it depends on Go's version */
	struct go_stack stack;

	if (!read_go_stack(goroutine, &stack) || sp < stack.low || sp > stack.high)
		return;
	activation->goroutine = goroutine;
	activation->low = stack.low;
	activation->high = stack.high;
	for (int i = 0; i < ARRAY_SIZE(status_offsets) && !activation->status_offset; i++)
		if (has_go_status(goroutine, status_offsets[i], GO_RUNNING))
			activation->status_offset = status_offsets[i];
}

/* Go copies a stack to grow or shrink it. Frames keep their distance from its top. */
static void follow_go_stack(struct tiptoe_activation *activation)
{
	struct tiptoe_frames *frames = &activation->frames;
	struct go_stack stack;

	if (!read_go_stack(activation->goroutine, &stack))
		return;
	frames->trigger.sp += stack.high - activation->high;
	if (frames->callee.sp)
		frames->callee.sp += stack.high - activation->high;
	activation->low = stack.low;
	activation->high = stack.high;
}

void tiptoe_activation_begin(struct tiptoe_activation *activation,
			     const struct tiptoe_arch_thread *arch, u64 hit)
{
	struct tiptoe_frame frame = tiptoe_arch_frame(arch);

	*activation = (struct tiptoe_activation){ .hit = hit,
						  .frames.trigger = frame,
						  .low = frame.sp,
						  .high = frame.sp,
						  .on_signal_stack = __on_sig_stack(frame.sp) };
	find_goroutine(activation, tiptoe_arch_goroutine(arch), frame.sp);
}

/* C libraries put a thread's own storage right above the stack that they give it. */
static bool is_on_thread_stack(u64 sp)
{
	if (current->mm->start_stack - sp < MAIN_STACK_SIZE)
		return true;
	return !thread_group_leader(current) &&
	       tiptoe_arch_thread_pointer() - sp < THREAD_STACK_SIZE;
}

bool tiptoe_activation_may_be_below(const struct tiptoe_activation *activation, u64 sp)
{
	if (is_on_thread_stack(activation->high))
		return sp >= activation->high && is_on_thread_stack(sp);
	return sp - activation->high < THREAD_STACK_SIZE || is_on_thread_stack(sp);
}

static bool covers(const struct tiptoe_activation *activation, u64 sp, u64 slack)
{
	return sp + (activation->goroutine ? 0 : slack) >= activation->low &&
	       sp <= activation->high;
}

/* Whether sp was copied at the very depth at which it was replaced, or a call will come back. */
static bool is_switch(const struct tiptoe_transfer *transfer)
{
	return transfer->copied_sp - transfer->from_sp <= TIPTOE_PUSHED_BY_CALL ||
	       transfer->flow == TIPTOE_FLOW_CALL;
}

/* Whether the code that replaced sp can come back. One kind of coroutine does it with setjmp(). */
static bool has_saved_context(const struct tiptoe_transfer *transfer)
{
	u64 depth = transfer->copied_sp - transfer->from_sp;

	if (is_switch(transfer))
		return true;
	return depth <= MAX_LONGJMP_DEPTH &&
	       !(is_on_thread_stack(transfer->from_sp) && is_on_thread_stack(transfer->frame.sp));
}

static enum tiptoe_stack_state stay(struct tiptoe_activation *activation,
				    const struct tiptoe_transfer *transfer)
{
	struct tiptoe_frames *frames = &activation->frames;

	if (transfer->flow == TIPTOE_FLOW_OTHER && transfer->frame.sp == frames->callee.sp &&
	    !frames->callee.return_addr)
		frames->callee.sp = 0;
	return tiptoe_frames_follow(frames, transfer->flow, transfer->frame, transfer->pc) ?
		       TIPTOE_IS_OVER :
		       TIPTOE_ON_ITS_STACK;
}

static enum tiptoe_stack_state leave(struct tiptoe_activation *activation,
				     const struct tiptoe_transfer *transfer)
{
	activation->left_by = transfer->flow;
	activation->left_for = transfer->frame.sp;
	return TIPTOE_ON_OTHER_STACK;
}

enum tiptoe_stack_state tiptoe_activation_follow(struct tiptoe_activation *activation,
						 const struct tiptoe_transfer *transfer)
{
	const bool by_kernel = transfer->flow == TIPTOE_FLOW_OTHER;
	const u64 sp = transfer->frame.sp, from = transfer->from_sp;

	if (!from)
		return stay(activation, transfer);
	/* Go's handler makes the thread call a function, which must not pass for a return. */
	if (by_kernel && !activation->frames.callee.sp)
		activation->frames.callee = (struct tiptoe_frame){ .sp = from };
	if (activation->goroutine)
		return (covers(activation, sp, 0) ? stay : leave)(activation, transfer);

	activation->low = min(activation->low, from);
	activation->high = max3(activation->high, from, activation->frames.callee.sp);
	if (sp == activation->frames.trigger.sp && !by_kernel && is_switch(transfer))
		activation->frames.has_stack_on_top = true;
	if (covers(activation, sp, by_kernel ? MAX_SIGNAL_FRAME : TIPTOE_MAX_ALLOCA) ||
	    (transfer->is_restored && sp - from < TIPTOE_MAX_ARRAY))
		return stay(activation, transfer);
	if (by_kernel || has_saved_context(transfer))
		return leave(activation, transfer);
	if (tiptoe_activation_may_be_below(activation, sp) ||
	    (activation->on_signal_stack && !__on_sig_stack(sp)))
		return TIPTOE_IS_OVER;
	return leave(activation, transfer);
}

/* From another stack to a caller. setcontext() passes 0 where longjmp() never does. */
static bool is_longjmp_past(const struct tiptoe_activation *activation,
			    const struct tiptoe_transfer *transfer)
{
	const bool in_handler = activation->left_by == TIPTOE_FLOW_OTHER;
	const u64 sp = transfer->frame.sp, from = transfer->from_sp;

	if (transfer->flow == TIPTOE_FLOW_OTHER || transfer->is_restored || !transfer->result ||
	    !tiptoe_activation_may_be_below(activation, sp))
		return false;
	if (in_handler && !is_switch(transfer))
		return sp < from || sp > activation->left_for;
	return !has_saved_context(transfer) && is_on_thread_stack(activation->high) &&
	       !(from > activation->high && from < sp);
}

static enum tiptoe_stack_state find_goroutine_again(struct tiptoe_activation *activation,
						    const struct tiptoe_transfer *transfer,
						    bool has_left_it)
{
	if (!has_left_it && transfer->goroutine != activation->goroutine)
		return TIPTOE_ON_OTHER_STACK;
	follow_go_stack(activation);
	/* The stack that a goroutine has outgrown is soon another's, so its bounds must be fresh. */
	if (covers(activation, transfer->frame.sp, 0))
		return stay(activation, transfer);
	return has_go_status(activation->goroutine, activation->status_offset, GO_DEAD) ?
		       TIPTOE_IS_OVER :
		       TIPTOE_ON_OTHER_STACK;
}

enum tiptoe_stack_state tiptoe_activation_find(struct tiptoe_activation *activation,
					       const struct tiptoe_transfer *transfer, u64 last_sp,
					       bool has_left_it)
{
	const u64 sp = transfer->frame.sp;

	if (activation->goroutine)
		return find_goroutine_again(activation, transfer, has_left_it);
	if (covers(activation, sp, TIPTOE_MAX_ALLOCA) &&
	    (transfer->from_sp || activation->left_by == TIPTOE_FLOW_CALL))
		return stay(activation, transfer);
	if (transfer->from_sp)
		return has_left_it && is_longjmp_past(activation, transfer) ? TIPTOE_IS_OVER :
									      TIPTOE_ON_OTHER_STACK;
	/* A stack has grown over its frame. */
	if (last_sp > activation->high && sp <= activation->high && last_sp - sp < MAX_FRAME_SIZE)
		return TIPTOE_IS_OVER;
	/* What seemed to be a lower stack was its own. */
	if (has_left_it && last_sp < activation->low && sp >= activation->low &&
	    sp - last_sp < MAX_FRAME_SIZE)
		return stay(activation, transfer);
	return TIPTOE_ON_OTHER_STACK;
}

u32 tiptoe_waiting_calls_free(struct list_head *calls)
{
	struct tiptoe_waiting_call *call, *next;
	u32 hits = 0;

	list_for_each_entry_safe(call, next, calls, link) {
		hits += !!call->activation.hit;
		kfree(call);
	}
	return hits;
}
