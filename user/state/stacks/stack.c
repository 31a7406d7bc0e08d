// SPDX-License-Identifier: MIT
/*
 * A signal handler may run anywhere in memory, and so may a function that is called on another stack,
 * so each begins a segment of its own. Within a segment, the frames' tops only ever fall.
 */
#include "state/stacks/stack.h"

#include "state/stacks/golang.h"
#include "state/stacks/tracked_thread.h"
#include "util/alloc.h"

#define MAX_FRAME_SIZE (8 << 20)

/* Searches stop after this many, so that each takes a bounded time. */
#define MAX_SEGMENTS 16

struct open_frame *stack_segment_below(const struct stack *stack, const struct open_frame *last)
{
	struct open_frame *below = last->base ? &stack->frames[last->base - 1] : NULL;

	return below && stack_top(stack)->segment - below->segment < MAX_SEGMENTS ? below : NULL;
}

/* A thread's first stack is its own, unless it is a goroutine's. */
static uint64_t number_of(struct stack *stack)
{
	if (!stack->has_number && !stack->thread->own && !stack->has_go)
		stack->thread->own = stack;
	else if (!stack->has_number)
		stack->number = ++stack->shared->numbers;
	stack->has_number = true;
	return stack->number;
}

static void call_enter(struct stack *stack, struct open_frame *open, enum frame_change change)
{
	const struct tracker_hooks *hooks = &stack->shared->hooks;
	struct frame *frame = &open->frame;

	frame->change = change;
	frame->change_n = change == FRAME_IS_NEW ? frame->n : stack->thread->now;
	frame->stack = number_of(stack);
	if (hooks->enter)
		hooks->enter(hooks->context, frame, frame->depth ? &open[-1].frame : NULL);
}

/* What it did to sp before the listing began is unseen, so it may return on another stack. */
static bool may_be_switching(const struct stack *stack, const struct open_frame *open)
{
	return stack->shared->starts_late && open->frame.kind == FRAME_RUNNING && !open->symbol &&
	       stack->executed <= MAX_SWITCH_TAIL;
}

static void call_leave(const struct stack *stack, struct open_frame *open, enum frame_end end,
		       const uint64_t *result)
{
	const struct tracker_hooks *hooks = &stack->shared->hooks;
	struct frame *frame = &open->frame;

	frame->end = end;
	frame->has_result =
		result && !golang_uses_stack(open->symbol) && !may_be_switching(stack, open);
	frame->result = frame->has_result ? *result : 0;
	frame->instructions = stack->executed - open->executed_before;
	frame->end_n = stack->end_n > frame->change_n ? stack->end_n : frame->change_n;
	if (hooks->leave)
		hooks->leave(hooks->context, frame);
}

void stack_announce(struct stack *stack)
{
	struct open_frame *top = stack_top(stack);

	if (!top || top->is_announced)
		return;
	top->is_announced = true;
	call_enter(stack, top, FRAME_IS_NEW);
}

void stack_name_top(struct stack *stack, uint64_t pc)
{
	struct location location = cursor_locate(stack->shared->cursor, pc);
	struct open_frame *top = stack_top(stack);

	if (top->is_announced)
		call_leave(stack, top, FRAME_CONTINUED, NULL);
	top->frame.pc = pc;
	top->frame.module = location.module;
	top->symbol = location.symbol;
	top->log_id = 0;
	if (top->is_announced)
		call_enter(stack, top, FRAME_WAS_BOUND);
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
			   .tid = stack->thread->tid,
			   .stack = stack->number,
			   .depth = stack->depth,
			   .n = stack->thread->now },
		.top = top,
		.first_top = top,
		.executed_before = stack->executed,
	};
	if (stack->depth++) {
		new[-1].callee_sp = sp;
		new->base = is_base ? new->frame.depth : new[-1].base;
		new->segment = new[-1].segment + is_base;
		new->goroutine = is_base ? 0 : new[-1].goroutine;
	}
	stack_name_top(stack, pc);
	return new;
}

void stack_make_top_foreign(struct stack *stack)
{
	struct open_frame *top = stack_top(stack);

	top->is_foreign = true;
	top->base = top->frame.depth;
	top->segment++;
	top->goroutine = 0;
}

void stack_cut(struct stack *stack, size_t depth, enum frame_end end, const uint64_t *result)
{
	stack_announce(stack);
	for (; stack->depth > depth; stack->depth--) {
		struct open_frame *top = stack_top(stack);

		call_leave(stack, top, end, result);
		free(top->frame.strings);
		stack->shared->frames--;
		stack->dropped = 0;
	}
	if (stack->hit_depth > depth)
		stack->hit_depth = 0;
}

void stack_split(struct stack *stack, const struct open_frame *first, struct stack *to)
{
	const uint32_t kept = first->frame.depth, segments = first->segment;

	stack_announce(stack);
	for (size_t i = stack->depth; i-- > kept;)
		call_leave(stack, &stack->frames[i], FRAME_CONTINUED, NULL);
	to->frames = xgrow(to->frames, &to->capacity, stack->depth - kept, sizeof(*first));
	to->executed = stack->executed;
	to->end_n = stack->end_n;
	to->hit_depth = stack->hit_depth > kept ? stack->hit_depth - kept : 0;
	for (; kept + to->depth < stack->depth; to->depth++) {
		struct open_frame *moved = &to->frames[to->depth];

		*moved = first[to->depth];
		moved->frame.depth -= kept;
		moved->frame.tid = to->thread->tid;
		moved->log_id = 0;
		moved->base -= kept;
		moved->segment -= segments;
		moved->is_foreign &= to->depth > 0;
		call_enter(to, moved, FRAME_WAS_MOVED);
	}
	stack->depth = kept;
	stack->dropped = 0;
	if (to->hit_depth)
		stack->hit_depth = 0;
}

void stack_move(struct stack *stack, struct open_frame *last, uint64_t distance)
{
	for (struct open_frame *frame = &stack->frames[last->base]; distance && frame <= last;
	     frame++) {
		frame->top += distance;
		frame->first_top += distance;
		frame->callee_sp += distance;
	}
}

size_t stack_chain_start(const struct stack *stack)
{
	return stack->depth - 1 - stack_top(stack)->tail_calls;
}

void stack_leave(struct stack *stack, enum frame_end end, const uint64_t *result)
{
	size_t start = stack_chain_start(stack);
	struct open_frame *first = &stack->frames[start];

	for (const struct open_frame *frame = first; start && frame <= stack_top(stack); frame++)
		first[-1].has_copied_sp |= frame->has_copied_callers_sp;
	first->has_returned = true;
	stack_cut(stack, start + (first->frame.kind == FRAME_SIGNAL), end, result);
}

struct open_frame *stack_foreign(const struct stack *stack)
{
	for (struct open_frame *last = stack_top(stack); last;
	     last = stack_segment_below(stack, last))
		if (stack->frames[last->base].is_foreign)
			return &stack->frames[last->base];
	return NULL;
}

struct open_frame *stack_handler(const struct stack *stack)
{
	for (struct open_frame *last = stack_top(stack); last;
	     last = stack_segment_below(stack, last))
		if (stack->frames[last->base].frame.kind == FRAME_SIGNAL)
			return &stack->frames[last->base];
	return NULL;
}

bool stack_is_near(uint64_t a, uint64_t b)
{
	return (a > b ? a - b : b - a) <= MAX_FRAME_SIZE;
}

/* Whether a frame of this segment made its call, or was interrupted, with exactly @sp. */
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

/* The last frame of the segment that @sp is in, or NULL. */
static struct open_frame *find_segment(const struct stack *stack, uint64_t sp)
{
	struct open_frame *top = stack_top(stack), *last;

	for (last = top; last; last = stack_segment_below(stack, last))
		if (last != top && was_left_at(stack, last, sp))
			return last;
	for (last = top; last; last = stack_segment_below(stack, last))
		if (sp <= stack->frames[last->base].first_top &&
		    (last == top ? sp >= last->top || stack_is_near(sp, last->top) :
				   sp >= last->callee_sp))
			return last;
	/* Where a frame that was already running ends is not known. */
	for (last = top; last; last = stack_segment_below(stack, last)) {
		const struct open_frame *base = &stack->frames[last->base];

		if (base->frame.kind == FRAME_RUNNING && sp > base->first_top &&
		    (sp <= base->top || stack_is_near(sp, base->top)))
			return last;
	}
	return NULL;
}

static bool follows_call(const struct stack *stack, uint64_t pc)
{
	return map_get(&stack->shared->return_pcs,
		       code_key(cursor_module_at(stack->shared->cursor, pc), pc));
}

/*
 * With a link register, a function without a stack frame has the same stack pointer as its caller.
 * Only the target tells a jump in it, or a tail call, from a longjmp to the caller.
 */
static bool jump_stays_in(const struct stack *stack, const struct open_frame *frame, uint64_t pc)
{
	struct location location = cursor_locate(stack->shared->cursor, pc);
	const bool is_top = frame == stack_top(stack);

	if (location_starts_symbol(&location))
		return is_top;
	if (follows_call(stack, pc))
		return false;
	if (!location.symbol)
		return is_top;
	return location.symbol == frame->symbol ||
	       (is_top && location.symbol != stack->frames[stack_chain_start(stack) - 1].symbol);
}

bool stack_frame_has_code(const struct stack *stack, const struct open_frame *frame, uint64_t pc)
{
	struct location location = cursor_locate(stack->shared->cursor, pc);

	if (location.symbol && location.symbol == frame->symbol)
		return true;
	return frame->frame.pc &&
	       (uintptr_t)map_get(&stack->shared->return_pcs, code_key(location.module, pc)) ==
		       frame->frame.pc;
}

struct open_frame *stack_owner(const struct stack *stack, uint64_t pc, uint64_t sp)
{
	struct open_frame *frame = find_segment(stack, sp);

	if (!frame)
		return NULL;
	/* Of a frame that was not recorded, only the sp that it was called with may be known. */
	if (frame != stack_top(stack) && frame->callee_sp == sp &&
	    !(frame->frame.is_untraced && follows_call(stack, pc)))
		return frame;
	for (; frame->frame.depth - frame->tail_calls > frame->base && frame->top <= sp; frame--)
		if (frame->top == sp && !stack->shared->calling->pushed &&
		    jump_stays_in(stack, frame, pc))
			break;
	return frame;
}
