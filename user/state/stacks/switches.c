// SPDX-License-Identifier: MIT
/*
 * Frames are unwound only by a jump that lands where one of their callers is known to be. After any
 * other change of stacks they are parked, since the thread may come back.
 */
#include "state/stacks/switches.h"

#include <elf.h>
#include <string.h>

#include "state/stacks/golang.h"
#include "state/stacks/parking.h"
#include "isa/sp_use.h"

#define MAX_PUSHED_ARGUMENTS 512
#define MAX_SWITCH_FRAMES 4
#define MAX_GO_ALLOCA 16 /* only its assembly does that, before it calls C */

static unsigned int sp_use_of(const struct arch *arch, const struct qbdt_inst *inst)
{
	union {
		uint8_t bytes[8];
		uint32_t word;
	} code = {};

	if (inst->code_size == sizeof(code.word))
		memcpy(&code, inst->code, sizeof(code.word));
	else if (inst->code_size)
		memcpy(&code, inst->code,
		       inst->code_size < sizeof(code) ? inst->code_size : sizeof(code));
	if (arch->elf_machine == EM_AARCH64)
		return tiptoe_a64_sp_use(code.word);
	return arch->elf_machine == EM_X86_64 ? tiptoe_x86_sp_use(code.bytes) : 0;
}

void switches_note_instruction(struct tracker *tracker, const struct qbdt_record *record,
			       uint64_t before, uint64_t after)
{
	const unsigned int use = sp_use_of(tracker->shared.cursor->arch, &record->inst);
	struct open_frame *top = stack_top(tracker->thread->stack);
	const uint64_t from = top->left_sp ? top->left_sp : before;
	/* The stack of Go's scheduler may end right below a goroutine's. */
	const uint64_t max_alloca = top->is_go ? MAX_GO_ALLOCA : TIPTOE_MAX_ALLOCA;
	/* On AArch64, Go makes a large frame in that way too. */
	const bool may_restore =
		after - from < TIPTOE_MAX_ARRAY || (top->is_go && !tracker->shared.calling->pushed);

	if (!use && !top->left_sp)
		return;
	if (use & TIPTOE_SP_COPIED && !top->left_sp) {
		top->has_copied_sp = true;
		top->has_copied_callers_sp =
			use & TIPTOE_SP_OF_CALLER ||
			(!tracker->shared.calling->pushed && before == top->top);
	}
	if (after + max_alloca >= from && after + tracker->shared.calling->pushed <= top->top)
		top->left_sp = 0;
	else if (use & TIPTOE_SP_REPLACED || (use & TIPTOE_SP_RESTORED && !may_restore))
		top->left_sp = from;
}

/* Whether the frames that replaced sp kept it first, and so can be gone back to. */
static bool has_saved_context(const struct stack *stack)
{
	const struct open_frame *top = stack_top(stack);

	for (size_t i = 0; i < MAX_SWITCH_FRAMES && i <= top->frame.depth - top->base; i++)
		if ((top - i)->has_copied_sp)
			return true;
	return false;
}

/* Whether they did so at the very depth at which they replaced it. */
static bool is_switch(const struct stack *stack)
{
	const struct open_frame *top = stack_top(stack);

	return top->has_copied_sp ||
	       (top->frame.depth && !top->has_used_stack && top[-1].has_copied_sp);
}

/* A coroutine's stack may be an array in a caller's frame. */
struct open_frame *switches_catcher(const struct stack *stack, uint64_t pc, uint64_t sp)
{
	const struct location location = cursor_locate(stack->shared->cursor, pc);
	struct open_frame *owner = stack_owner(stack, pc, sp);

	if (!owner || (location_starts_symbol(&location) && !owner->frame.is_untraced &&
		       owner != stack_top(stack)))
		return NULL;
	if (stack_frame_has_code(stack, owner, pc))
		return owner;
	if (owner == stack_top(stack))
		return sp == owner->top ? owner : NULL;
	return sp - owner->callee_sp <= MAX_PUSHED_ARGUMENTS && sp <= owner->top ? owner : NULL;
}

/* Whether @sp is in a caller of a frame that was running before the trace began. */
static bool is_past_first_frame(const struct stack *stack, uint64_t sp)
{
	const struct open_frame *first = stack->frames;

	return first->frame.kind == FRAME_RUNNING && sp >= first->top &&
	       stack_is_near(sp, first->top);
}

bool switches_unwind(struct tracker *tracker, uint64_t pc, uint64_t sp)
{
	struct stack *stack = tracker->thread->stack;
	const struct open_frame *owner = stack_owner(stack, pc, sp), *top = stack_top(stack);
	size_t depth;

	if (owner == top)
		return false;
	if (!owner) {
		switches_leave_for(tracker, &(struct landing){ .pc = pc, .sp = sp });
		return true;
	}
	depth = owner->frame.depth + 1;
	if (owner->frame.kind == FRAME_RUNNING && sp >= owner->top && sp != owner->callee_sp &&
	    !stack_frame_has_code(stack, owner, pc))
		depth--;
	stack_cut(stack, depth, FRAME_UNWOUND, NULL);
	return true;
}

/* A coroutine that was started by a call is now one in its own right. */
static void split_off_coroutines(struct stack *stack)
{
	for (const struct open_frame *first; !stack->has_go && (first = stack_foreign(stack));)
		parking_split(stack, first);
}

static void park(struct stack *stack)
{
	const struct open_frame *scheduler = stack->has_go ? stack_foreign(stack) : NULL;

	if (scheduler)
		stack_cut(stack, scheduler->frame.depth, FRAME_UNFINISHED, NULL);
	split_off_coroutines(stack);
	parking_park(stack);
}

static void go_to(struct tracker *tracker, struct stack *stack)
{
	struct stack *old = tracker->thread->stack;

	if (stack == old)
		return;
	/* In this order, so that the new one is not closed to make room. */
	parking_resume(stack, tracker->thread);
	park(old);
}

static bool returns_at(const struct stack *stack, const struct landing *landing)
{
	const struct open_frame *top = stack_top(stack);

	return top && returns_to(top, landing->pc) && top->top == landing->sp;
}

/* The frame that waits for @landing in a stack that was left, or NULL. */
static const struct open_frame *waiting_frame(const struct tracker *tracker,
					      const struct stack *stack,
					      const struct landing *landing)
{
	const struct location location = tracker_locate(tracker, landing->pc);
	const struct open_frame *top, *owner;

	if (!stack->depth || stack->goroutine)
		return NULL;
	top = stack_top(stack);
	if (returns_at(stack, landing))
		return top;
	/* A new coroutine may have the memory of one that has ended. */
	if (location_starts_symbol(&location))
		return NULL;
	if (landing->sp == top->left_sp && landing->sp != top->top)
		owner = top;
	else if (landing->sp == top->left_sp && !top->has_copied_sp && is_switch(stack))
		owner = top - 1; /* as swapcontext(), which calls setcontext() */
	else
		owner = switches_catcher(stack, landing->pc, landing->sp);
	return owner && (owner->frame.depth || owner->has_used_stack ||
			 stack_frame_has_code(stack, owner, landing->pc)) ?
		       owner :
		       NULL;
}

static void go_on_in(struct stack *stack, size_t depth, const struct landing *landing)
{
	const struct open_frame *top = stack_top(stack);

	if (returns_at(stack, landing)) {
		stack_leave(stack, FRAME_RETURNED, &landing->result);
	} else {
		/* What made the switch has not been unwound, but will never return either. */
		stack_cut(stack, depth + 1,
			  top->left_sp == landing->sp ? FRAME_UNFINISHED : FRAME_UNWOUND, NULL);
		stack_top(stack)->left_sp = 0;
	}
}

/*
 * Whether another thread may have run it since it was left: one that was not recorded, or in a
 * concurrent chunk that comes later in the file. The module sees to it that neither happens to a
 * stack with a triggered call.
 */
static bool may_have_run_unseen(const struct tracker *tracker, const struct stack *stack)
{
	return !stack->hit_depth && (tracker->has_triggers || tracker->has_concurrency);
}

static bool resume(struct tracker *tracker, struct stack *stack, const struct landing *landing)
{
	const struct open_frame *frame =
		stack && stack->is_parked ? waiting_frame(tracker, stack, landing) : NULL;
	size_t depth;

	if (!frame || (stack->thread != tracker->thread && may_have_run_unseen(tracker, stack)))
		return false;
	depth = frame->frame.depth; /* the frames may move */
	go_to(tracker, stack);
	go_on_in(stack, depth, landing);
	return true;
}

/* The last frame on the goroutine's own stack, which has called the scheduler; or NULL. */
static struct open_frame *goroutine_frame(const struct stack *stack, uint64_t goroutine)
{
	struct open_frame *last = stack && stack->depth ? stack_top(stack) : NULL;

	if (last && !stack->is_parked && !last->left_sp)
		last = stack_segment_below(stack, last);
	while (last && last->goroutine != goroutine)
		last = stack_segment_below(stack, last);
	return last;
}

/* A function asks for more stack before it has a frame. */
static bool asks_for_stack(const struct stack *stack, const struct open_frame *last)
{
	const size_t first = last->frame.depth - last->tail_calls;

	return first && last->top + stack->shared->calling->pushed == stack->frames[first - 1].top;
}

static const struct open_frame *recovering_frame(const struct stack *stack,
						 const struct open_frame *last, uint64_t sp)
{
	const struct open_frame *frame = last;

	while (frame > &stack->frames[last->base] && (--frame)->callee_sp < sp)
		;
	return frame != last && frame->callee_sp == sp &&
			       sp + stack->shared->calling->pushed < frame->top ?
		       frame :
		       NULL;
}

static bool resume_goroutine(struct tracker *tracker, const struct landing *landing)
{
	struct stack *stack = tracker->thread->stack;
	struct open_frame *last = goroutine_frame(stack, landing->goroutine);
	const struct open_frame *frame;
	size_t depth, kept;
	bool returns;

	if (!last) {
		stack = map_get(&tracker->shared.by_goroutine, landing->goroutine);
		last = goroutine_frame(stack, landing->goroutine);
	}
	if (!last)
		return false;
	returns = returns_to(last, landing->pc);
	frame = returns ? last : NULL;
	if (!returns && stack == tracker->thread->stack)
		frame = recovering_frame(stack, last, landing->sp);
	if (!frame || (returns && may_have_run_unseen(tracker, stack) &&
		       !(stack == tracker->thread->stack && asks_for_stack(stack, last)))) {
		if (stack->is_parked)
			parking_close(stack, FRAME_UNFINISHED);
		return false;
	}
	depth = last->frame.depth + 1;
	kept = frame->frame.depth + 1;
	if (returns)
		stack_move(stack, last, landing->sp - last->top);
	if (!stack->is_parked && stack->thread != tracker->thread)
		parking_take_from_scheduler(stack, last + 1);
	go_to(tracker, stack);
	stack_cut(stack, depth, FRAME_UNFINISHED, NULL);
	if (returns)
		stack_leave(stack, FRAME_RETURNED, NULL);
	else
		stack_cut(stack, kept, FRAME_UNWOUND, NULL);
	return true;
}

bool switches_resume(struct tracker *tracker, const struct landing *landing)
{
	struct tracked_thread *thread = tracker->thread;

	if (landing->goroutine && (thread->stack->has_go || !thread->stack->depth) &&
	    resume_goroutine(tracker, landing))
		return true;
	/* A longjmp from a coroutine may go further down the stack that it came from. */
	return resume(tracker, map_get(&tracker->shared.by_sp, landing->sp), landing) ||
	       resume(tracker, LIST_FIRST(&thread->parked), landing) ||
	       resume(tracker, thread->own, landing);
}

void switches_leave_for(struct tracker *tracker, const struct landing *landing)
{
	struct stack *stack = tracker->thread->stack;
	const bool has_go = stack->has_go;

	if (!has_go && stack_foreign(stack)) {
		const struct open_frame *frame;

		split_off_coroutines(stack);
		frame = waiting_frame(tracker, stack, landing);
		if (frame) {
			go_on_in(stack, frame->frame.depth, landing);
			return;
		}
	}
	if (switches_resume(tracker, landing))
		return;
	park(stack);
	parking_start(&tracker->shared, tracker->thread);
	tracker->thread->stack->has_go = has_go;
}

bool switches_try_parked(struct tracker *tracker, const struct open_frame *catcher,
			 const struct landing *landing)
{
	const struct stack *stack = tracker->thread->stack;
	const struct open_frame *foreign = stack_foreign(stack);

	/* The memory of a coroutine that was dropped may have become this stack's. */
	if (!stack->has_go &&
	    ((catcher && catcher != stack_top(stack) && catcher->callee_sp == landing->sp) ||
	     (foreign && foreign[-1].top == landing->sp) ||
	     !map_get(&tracker->shared.by_sp, landing->sp)))
		return false;
	return switches_resume(tracker, landing);
}

bool switches_land(struct tracker *tracker, const struct landing *landing)
{
	struct stack *stack = tracker->thread->stack;
	const struct open_frame *top = stack_top(stack), *foreign = stack_foreign(stack);
	const struct open_frame *catcher = switches_catcher(stack, landing->pc, landing->sp);
	const bool has_saved = has_saved_context(stack);
	/* Go has no longjmp, and only resume_goroutine() can tell a recovered panic. */
	const bool is_go =
		top->is_go ||
		golang_seems_to_run(tracker->shared.cursor->arch, landing->goroutine, landing->sp,
				    tracker_locate(tracker, landing->pc).symbol);

	if (switches_try_parked(tracker, catcher, landing))
		return true;
	if (catcher == top)
		return false;
	if (is_go ||
	    (catcher && is_switch(stack) &&
	     (landing->sp > catcher->top || !stack_frame_has_code(stack, catcher, landing->pc))))
		catcher = NULL;
	if (catcher && !(foreign && catcher < foreign && (has_saved || stack->has_go)))
		stack_cut(stack, catcher->frame.depth + 1, FRAME_UNWOUND, NULL);
	else if (!has_saved && !is_go && !stack->has_go && !stack->number &&
		 is_past_first_frame(stack, landing->sp))
		stack_cut(stack, 0, FRAME_UNWOUND, NULL);
	else
		switches_leave_for(tracker, landing);
	return true;
}

void switches_end(struct tracker *tracker)
{
	struct tracked_thread *thread = tracker->thread;
	struct stack *stack = thread->stack, *next;

	if (stack->has_go && stack_foreign(stack) && stack->hit_depth)
		park(stack);
	else
		parking_close(stack, FRAME_UNFINISHED);
	/* The module keeps watch only over stacks that have a triggered call. */
	for (stack = LIST_FIRST(&thread->parked); stack; stack = next) {
		next = LIST_NEXT(stack, thread_link);
		if (tracker->has_triggers && !stack->hit_depth)
			parking_close(stack, FRAME_UNFINISHED);
	}
	parking_start(&tracker->shared, thread);
}
