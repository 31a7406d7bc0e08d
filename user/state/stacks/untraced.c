// SPDX-License-Identifier: MIT
#include "state/stacks/untraced.h"

#include <string.h>

#include "state/stacks/branches.h"
#include "state/stacks/golang.h"
#include "state/stacks/switches.h"
#include "state/effects.h"
#include "util/alloc.h"

#define MAX_POPPED_ARGUMENTS 512
#define MAX_CALLBACK_DISTANCE 32768 /* a lower one may be on a coroutine's stack */

static void find_exception(void *context, const struct cursor_item *item,
			   const struct effect *effect)
{
	/* The first word of each kind's _Unwind_Exception. */
	static const char classes[][8] = { "\0++CCUNG", "\1++CCUNG", "\0++CGNLC",
					   "\1++CGNLC", "MOZ\0RUST", "TSUR\0ZOM" };
	struct tracked_thread *thread = context;

	(void)item;
	if (effect->kind != EFFECT_WRITE || !effect->value)
		return;
	for (uint64_t at = -effect->addr % 8; at + 8 <= effect->size; at += 8)
		for (size_t i = 0; i < ARRAY_SIZE(classes); i++)
			if (!memcmp(effect->value + at, classes[i], 8))
				thread->thrown = effect->addr + at;
}

void untraced_note_writes(struct tracker *tracker, const struct cursor_item *item)
{
	effects_visit(tracker->shared.cursor, item, find_exception, tracker->thread);
}

static bool has_in_name(const struct open_frame *frame, const char *part)
{
	return (frame->symbol && strstr(frame->symbol->name, part)) ||
	       (frame->frame.stub && strstr(frame->frame.stub->name, part));
}

/* A handler's code may directly follow the call of a function that never returns. */
static bool has_thrown(const struct tracked_thread *thread, const struct open_frame *top,
		       uint64_t result)
{
	static const char *const names[] = { "std::__throw_",  "__cxa_throw",
					     "__cxa_rethrow",  "__cxa_bad_",
					     "_Unwind_Resume", "std::rethrow_exception" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (has_in_name(top, names[i]))
			return true;
	return thread->thrown && thread->thrown == result;
}

/* A callback that ends in a tail call out of the scope returns unseen. */
static void leave_callback(struct stack *stack, uint64_t sp)
{
	const struct open_frame *top = stack_top(stack);
	const struct open_frame *first = &stack->frames[stack_chain_start(stack)];

	if (top->frame.is_untraced && first->frame.kind == FRAME_CALLBACK &&
	    sp + stack->shared->calling->pushed >= top->top && stack_is_near(sp, top->top))
		stack_leave(stack, FRAME_RETURNED, NULL);
}

static bool try_return(struct tracked_thread *thread, const struct landing *landing)
{
	const struct open_frame *top = stack_top(thread->stack);

	if (!returns_to(top, landing->pc) || landing->sp - top->top > MAX_POPPED_ARGUMENTS)
		return false;
	if (top->frame.is_untraced && has_thrown(thread, top, landing->result))
		stack_leave(thread->stack, FRAME_UNWOUND, NULL);
	else
		stack_leave(thread->stack, FRAME_RETURNED, &landing->result);
	return true;
}

static void call_back(struct tracker *tracker, const struct cursor_item *item,
		      const struct landing *landing)
{
	struct stack *stack = tracker->thread->stack;
	const struct open_frame *top = stack_top(stack);
	const bool is_far = top->top - landing->sp > MAX_CALLBACK_DISTANCE;

	if (top->frame.pc == landing->pc)
		return;
	if (top->is_binding && landing->sp + stack->shared->calling->pushed == top->top)
		branches_bind(tracker, landing->pc);
	else if (!(item->discont & DISCONT_UNTRACED))
		branches_push_uncalled(tracker, FRAME_RUNNING, landing->pc, landing->sp, NULL);
	else if (branches_push_uncalled(tracker, FRAME_CALLBACK, landing->pc, landing->sp,
					item->record->before) &&
		 is_far)
		stack_make_top_foreign(stack);
}

/* Whether the top frame, which was not recorded, has gone to a coroutine. */
static bool has_switched(const struct tracker *tracker, const struct landing *landing)
{
	const struct open_frame *top = stack_top(tracker->thread->stack);
	const struct location location = tracker_locate(tracker, landing->pc);

	if (has_in_name(top, "swapcontext") || has_in_name(top, "setcontext") ||
	    has_in_name(top, "_fcontext"))
		return true;
	return location.symbol && !location_starts_symbol(&location) &&
	       top->top - landing->sp > MAX_CALLBACK_DISTANCE;
}

static void come_from_call(struct tracker *tracker, const struct cursor_item *item,
			   const struct landing *landing)
{
	struct stack *stack = tracker->thread->stack;
	const struct open_frame *top = stack_top(stack), *foreign = stack_foreign(stack);
	const struct open_frame *catcher = switches_catcher(stack, landing->pc, landing->sp);

	if (switches_try_parked(tracker, catcher, landing))
		return;
	if (catcher && catcher != top && !(foreign && catcher < foreign)) {
		stack_cut(stack, catcher->frame.depth + 1, FRAME_UNWOUND, NULL);
		if (catcher->frame.is_untraced)
			call_back(tracker, item, landing);
	} else if ((catcher && catcher != top) || has_switched(tracker, landing)) {
		switches_leave_for(tracker, landing);
	} else {
		call_back(tracker, item, landing);
	}
}

/* Nothing says what ran in between. */
static void come_from_gap(struct tracker *tracker, const struct cursor_item *item,
			  const struct landing *landing)
{
	struct tracked_thread *thread = tracker->thread;
	const struct location location = tracker_locate(tracker, landing->pc);
	const struct open_frame *top = stack_top(thread->stack);

	if (switches_unwind(tracker, landing->pc, landing->sp)) {
		top = stack_top(thread->stack);
		if (top && top->frame.is_untraced)
			call_back(tracker, item, landing);
	} else if (landing->sp < thread->step.sp &&
		   (!location.symbol || location.symbol != top->symbol)) {
		branches_push_uncalled(tracker, FRAME_RUNNING, landing->pc, landing->sp, NULL);
	}
}

void untraced_come_back(struct tracker *tracker, const struct cursor_item *item)
{
	const struct arch *arch = tracker->shared.cursor->arch;
	const struct qbdt_state *state = item->record->before;
	const struct landing landing = { item->record->pc, state->regs[arch->sp_slot],
					 state->regs[arch->result_slot],
					 golang_goroutine(arch, state) };
	struct tracked_thread *thread = tracker->thread;

	if (thread->stack->depth)
		leave_callback(thread->stack, landing.sp);
	if (!thread->stack->depth)
		switches_resume(tracker, &landing);
	else if (!try_return(thread, &landing))
		(stack_top(thread->stack)->frame.is_untraced ? come_from_call : come_from_gap)(
			tracker, item, &landing);
	thread->thrown = 0;
	stack_announce(thread->stack);
}
