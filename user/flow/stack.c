// SPDX-License-Identifier: MIT
/*
 * A signal handler or a coroutine may run anywhere in memory, so each begins a stretch of its own.
 * Within a stretch, the frames' tops only ever fall.
 */
#include "flow/stack.h"

#include "common/alloc.h"

#define MAX_FRAME_SIZE (8 << 20)

/* Searches stop after this many, so that each takes a bounded time. */
#define MAX_STRETCHES 16

static struct open_frame *stretch_below(const struct stack *stack, const struct open_frame *last)
{
	struct open_frame *below = last->base ? &stack->frames[last->base - 1] : NULL;

	return below && stack_top(stack)->stretch - below->stretch < MAX_STRETCHES ? below : NULL;
}

void stack_announce(struct stack *stack)
{
	const struct tracker_hooks *hooks = &stack->shared->hooks;
	struct open_frame *top = stack_top(stack);

	if (!top || top->is_announced)
		return;
	top->is_announced = true;
	if (hooks->enter)
		hooks->enter(hooks->context, &top->frame, stack->depth > 1 ? &top[-1].frame : NULL);
}

void stack_name_top(struct stack *stack, uint64_t pc)
{
	struct place place = places_find(&stack->shared->trace->places, pc);
	struct open_frame *top = stack_top(stack);

	top->frame.pc = pc;
	top->frame.module = place.module;
	top->symbol = place.symbol;
}

struct open_frame *stack_push(struct stack *stack, enum frame_kind kind, uint64_t pc, uint64_t sp,
			      uint64_t top)
{
	const bool is_base = kind == FRAME_SIGNAL || kind == FRAME_RUNNING;
	struct open_frame *new;

	stack_announce(stack);
	if (stack->depth && stack->shared->frames >= TRACKER_MAX_FRAMES) {
		stack->shared->was_full = true;
		stack->dropped += kind == FRAME_CALL;
		return NULL;
	}
	stack->shared->frames++;
	stack->frames = xgrow(stack->frames, &stack->capacity, stack->depth + 1, sizeof(*new));
	new = &stack->frames[stack->depth];
	*new = (struct open_frame){
		.frame = { .kind = kind,
			   .tid = stack->tid,
			   .depth = stack->depth,
			   .n = stack->now },
		.top = top,
		.first_top = top,
		.executed_before = stack->executed,
	};
	if (stack->depth++) {
		new[-1].callee_sp = sp;
		new->base = is_base ? new->frame.depth : new[-1].base;
		new->stretch = new[-1].stretch + is_base;
	}
	stack_name_top(stack, pc);
	return new;
}

void stack_cut(struct stack *stack, size_t depth, enum frame_end end, const uint64_t *result)
{
	const struct tracker_hooks *hooks = &stack->shared->hooks;

	stack_announce(stack);
	for (; stack->depth > depth; stack->depth--) {
		struct open_frame *top = stack_top(stack);
		struct frame *frame = &top->frame;

		frame->end = end;
		frame->has_result = result;
		frame->result = result ? *result : 0;
		frame->instructions = stack->executed - top->executed_before;
		frame->end_n = stack->end_n > frame->n ? stack->end_n : frame->n;
		if (hooks->leave)
			hooks->leave(hooks->context, frame);
		json_decref(frame->strings);
		stack->shared->frames--;
		stack->dropped = 0;
	}
}

size_t stack_chain_start(const struct stack *stack)
{
	return stack->depth - 1 - stack_top(stack)->tail_calls;
}

void stack_leave(struct stack *stack, enum frame_end end, uint64_t result)
{
	size_t start = stack_chain_start(stack);
	const bool is_handler = stack->frames[start].frame.kind == FRAME_SIGNAL;

	stack->frames[start].has_returned = true;
	stack_cut(stack, start + is_handler, end, end == FRAME_RETURNED ? &result : NULL);
}

struct open_frame *stack_handler(const struct stack *stack)
{
	for (struct open_frame *last = stack_top(stack); last; last = stretch_below(stack, last))
		if (stack->frames[last->base].frame.kind == FRAME_SIGNAL)
			return &stack->frames[last->base];
	return NULL;
}

bool stack_is_near(uint64_t a, uint64_t b)
{
	return (a > b ? a - b : b - a) <= MAX_FRAME_SIZE;
}

/* Whether a frame of this stretch made its call, or was interrupted, with exactly @sp. */
static bool was_left_at(const struct stack *stack, const struct open_frame *last, uint64_t sp)
{
	const struct open_frame *first = &stack->frames[last->base];

	while (first < last) {
		const struct open_frame *middle = first + (last - first) / 2;

		if (middle->callee_sp > sp)
			first = middle + 1;
		else
			last = middle;
	}
	return first->callee_sp == sp;
}

/* The last frame of the stretch that @sp is in, or NULL. */
static struct open_frame *find_stretch(const struct stack *stack, uint64_t sp)
{
	struct open_frame *top = stack_top(stack), *last;

	for (last = top; last; last = stretch_below(stack, last))
		if (last != top && was_left_at(stack, last, sp))
			return last;
	for (last = top; last; last = stretch_below(stack, last))
		if (sp <= stack->frames[last->base].first_top &&
		    (last == top ? sp >= last->top || stack_is_near(sp, last->top) :
				   sp >= last->callee_sp))
			return last;
	/* Where a frame that was already running ends is not known. */
	for (last = top; last; last = stretch_below(stack, last)) {
		const struct open_frame *base = &stack->frames[last->base];

		if (base->frame.kind == FRAME_RUNNING && sp > base->first_top &&
		    (sp <= base->top || stack_is_near(sp, base->top)))
			return last;
	}
	return NULL;
}

/*
 * With a link register, a function without a stack frame has the same stack pointer as its caller.
 * Only the target tells a jump in it, or a tail call, from a longjmp to the caller.
 */
static bool jump_stays_in(const struct stack *stack, const struct open_frame *frame, uint64_t pc)
{
	struct place place = places_find(&stack->shared->trace->places, pc);
	const bool is_top = frame == stack_top(stack);

	if (place_starts_symbol(&place))
		return is_top;
	if (map_get(&stack->shared->return_pcs, pc))
		return false;
	if (!place.symbol)
		return is_top;
	return place.symbol == frame->symbol ||
	       (is_top && place.symbol != stack->frames[stack_chain_start(stack) - 1].symbol);
}

struct open_frame *stack_owner(const struct stack *stack, uint64_t pc, uint64_t sp)
{
	struct open_frame *frame = find_stretch(stack, sp);

	if (!frame || (frame != stack_top(stack) && frame->callee_sp == sp))
		return frame;
	for (; frame->frame.depth - frame->tail_calls > frame->base && frame->top <= sp; frame--)
		if (frame->top == sp && !stack->shared->calling->pushed &&
		    jump_stays_in(stack, frame, pc))
			break;
	return frame;
}
