// SPDX-License-Identifier: MIT
#include "flow/branches.h"

#include <string.h>

#define MAX_STUB_BYTES 32
#define MAX_NESTED_TAIL_CALLS 16
#define MAX_REMEMBERED_PCS 1000000

static void remember(struct map *pcs, uint64_t pc)
{
	if (pcs->table.count < MAX_REMEMBERED_PCS)
		*map_slot(pcs, pc) = pcs;
}

static bool may_be_stub(const struct open_frame *frame)
{
	const char *suffix = frame->symbol ? strrchr(frame->symbol->name, '@') : NULL;

	return !frame->symbol || (suffix && !strcmp(suffix, "@plt"));
}

/* A frame that the last instruction made. */
static struct open_frame *push_callee(struct tracker *tracker, enum frame_kind kind, uint64_t pc,
				      uint64_t top, uint64_t return_pc)
{
	struct stack *stack = &tracker->thread->stack;
	const struct step *step = &tracker->thread->step;
	struct open_frame *new = stack_push(stack, kind, pc, top, top);

	if (!new)
		return NULL;
	new->return_pc = return_pc;
	new->frame.call_pc = step->pc;
	new->frame.call_module = ranges_get(&tracker->shared.trace->places.mapped, step->pc);
	new->frame.arg_count = step->arg_count;
	memcpy(new->frame.args, step->args, sizeof(step->args));
	if (!may_be_stub(new))
		stack_announce(stack);
	return new;
}

struct open_frame *branches_push_uncalled(struct tracker *tracker, enum frame_kind kind,
					  uint64_t pc, uint64_t sp)
{
	struct tracked_thread *thread = tracker->thread;
	const unsigned int pushed = tracker->shared.calling->pushed;

	return stack_push(&thread->stack, kind, pc,
			  kind == FRAME_CALLBACK ? sp + pushed : thread->step.sp, sp + pushed);
}

static void call(struct tracker *tracker, uint64_t pc)
{
	const struct step *step = &tracker->thread->step;

	/* That only fetches the pc. */
	if (pc == step->next_pc && step->control.is_direct) {
		struct place place = places_find(&tracker->shared.trace->places, pc);

		if (!place_starts_symbol(&place))
			return;
	}
	remember(&tracker->shared.return_pcs, step->next_pc);
	if (push_callee(tracker, FRAME_CALL, pc, step->sp_before, step->next_pc) &&
	    !stack_top(&tracker->thread->stack)->symbol)
		remember(&tracker->entry_pcs, pc);
}

static void tail_call(struct tracker *tracker, uint64_t pc)
{
	struct stack *stack = &tracker->thread->stack;
	struct open_frame *top = stack_top(stack), *new;
	const uint64_t sp = top->top, return_pc = top->return_pc;
	uint8_t count = top->tail_calls + 1;

	if (count > MAX_NESTED_TAIL_CALLS) {
		stack_cut(stack, stack->depth - 1, FRAME_REPLACED, NULL);
		count--;
	}
	new = push_callee(tracker, FRAME_TAIL_CALL, pc, sp, return_pc);
	if (new)
		new->tail_calls = count;
}

static bool is_tail_call(const struct tracker *tracker, const struct open_frame *top,
			 const struct place *place, uint64_t pc, uint64_t sp)
{
	const struct arch_control *control = &tracker->thread->step.control;

	if (sp + tracker->shared.calling->pushed != top->top)
		return false;
	if (place->symbol)
		return place_starts_symbol(place) && !strstr(place->symbol->name, ".cold");
	if (place->module !=
		    ranges_get(&tracker->shared.trace->places.mapped, tracker->thread->step.pc) ||
	    map_get(&tracker->entry_pcs, pc))
		return true;
	if (control->kind != CONTROL_JUMP || !control->is_direct)
		return false;
	if (top->symbol)
		return top->symbol->size > 1 && !may_be_stub(top);
	/* Without names: a jump to below the function's start, or after its epilogue. */
	return top->frame.kind != FRAME_RUNNING && (pc < top->frame.pc || top->has_used_stack);
}

/* A stub that has yet to be bound jumps to the linker's, which lie before it or right behind it. */
static bool is_stub_target(const struct open_frame *stub, const struct place *place, uint64_t pc)
{
	return place->module != stub->frame.module || place_starts_symbol(place) ||
	       pc > stub->frame.pc + MAX_STUB_BYTES;
}

/* A jump that leaves the stack as it is. */
static void jump(struct tracker *tracker, uint64_t pc, uint64_t sp, bool is_untraced)
{
	struct stack *stack = &tracker->thread->stack;
	const struct step *step = &tracker->thread->step;
	struct open_frame *top = stack_top(stack);
	struct place place;

	if (pc == top->frame.pc ||
	    (top->symbol && pc - top->frame.module->slide - top->symbol->addr < top->symbol->size &&
	     top->is_announced))
		return;
	place = places_find(&tracker->shared.trace->places, pc);
	if (!top->is_announced && !step->control.is_direct &&
	    (is_untraced || is_stub_target(top, &place, pc))) {
		top->frame.stub = top->symbol;
		if (pc)
			stack_name_top(stack, pc);
		top->frame.is_untraced = is_untraced;
		stack_announce(stack);
	} else if (!top->is_announced && !step->control.is_direct) {
		stack_announce(stack); /* or it would be named after the linker's resolver */
	} else if (is_untraced && top->symbol && may_be_stub(top)) {
		/* It goes by way of the linker, whose name would say less. */
		top->frame.is_untraced = true;
	} else if (is_untraced || is_tail_call(tracker, top, &place, pc, sp)) {
		tail_call(tracker, pc);
	}
}

bool branches_land(struct tracker *tracker, uint64_t pc, uint64_t sp)
{
	struct stack *stack = &tracker->thread->stack;
	const struct open_frame *owner = stack_owner(stack, pc, sp), *top = stack_top(stack);

	if (owner) {
		if (owner != top)
			stack_cut(stack, owner->frame.depth + 1, FRAME_UNWOUND, NULL);
		return owner != top;
	}
	/* From one coroutine to the next, the depth must not grow. */
	if (top->base && stack->frames[top->base].frame.kind == FRAME_RUNNING)
		stack_cut(stack, top->base, FRAME_UNWOUND, NULL);
	tracker->thread->step.sp = stack_top(stack)->top - tracker->shared.calling->pushed;
	branches_push_uncalled(tracker, FRAME_RUNNING, pc, sp);
	stack_announce(stack);
	return true;
}

bool branches_try_return(struct tracker *tracker, uint64_t pc, uint64_t sp)
{
	struct stack *stack = &tracker->thread->stack;
	const uint64_t result = tracker->thread->step.result;
	const struct open_frame *top = stack_top(stack);
	const struct open_frame *first = &stack->frames[stack_chain_start(stack)];

	if (stack->dropped && sp < top->top) {
		stack->dropped--;
		return true;
	}
	if (first->frame.kind == FRAME_RUNNING) {
		if (sp < top->top || !stack_is_near(sp, top->top))
			return false;
		stack_leave(stack, FRAME_RETURNED, result);
		top = stack_top(stack);
		if (top && returns_to(top, pc))
			stack_leave(stack, FRAME_RETURNED, result);
		else if (top && pc)
			branches_land(tracker, pc, sp);
		return true;
	}
	if (returns_to(top, pc) || (sp == top->top && (!pc || !top->return_pc))) {
		stack_leave(stack, FRAME_RETURNED, result);
		return true;
	}
	if (sp == top->top)
		stack_leave(stack, FRAME_UNWOUND, 0);
	return false;
}

static void judge_branch(struct tracker *tracker, uint64_t pc, bool is_untraced)
{
	struct stack *stack = &tracker->thread->stack;
	const struct step *step = &tracker->thread->step;
	const unsigned int pushed = tracker->shared.calling->pushed;
	const enum control_kind kind = step->control.kind;
	const uint64_t sp = kind == CONTROL_CALL ? step->sp_before : step->sp;
	const bool is_indirect = kind != CONTROL_CALL && !step->control.is_direct;
	const struct open_frame *top;

	if (kind == CONTROL_CONDITIONAL)
		stack_announce(stack); /* a stub has none */
	if ((kind == CONTROL_CONDITIONAL && pc == step->next_pc) ||
	    (kind == CONTROL_RETURN && (branches_try_return(tracker, pc, sp) || !pc)))
		return;
	top = stack_top(stack);
	if (is_indirect && returns_to(top, pc) && sp == top->top) {
		stack_leave(stack, FRAME_RETURNED, step->result);
		return;
	}
	/* Any instruction can take the return address off the stack. */
	if ((is_indirect || sp + pushed > top->top) && branches_land(tracker, pc, sp) &&
	    kind != CONTROL_CALL)
		return;
	if (kind == CONTROL_CALL)
		call(tracker, pc);
	else
		jump(tracker, pc, sp, is_untraced);
}

void branches_judge(struct tracker *tracker, uint64_t pc, bool is_untraced)
{
	struct tracked_thread *thread = tracker->thread;
	struct stack *stack = &thread->stack;
	struct open_frame *top;

	if (!thread->step.control.kind)
		return;
	if (stack->depth)
		judge_branch(tracker, pc, is_untraced);
	thread->step.control.kind = CONTROL_NONE;
	top = stack_top(stack);
	if (is_untraced && top && top->frame.pc == pc) {
		top->frame.is_untraced = true;
		stack_announce(stack);
	}
}
