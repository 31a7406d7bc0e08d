// SPDX-License-Identifier: MIT
#include "state/stacks/parking.h"

#include <stdlib.h>

#include "util/alloc.h"

static struct stack *new_stack(struct stacks *shared, struct tracked_thread *thread)
{
	struct stack *stack = xcalloc(1, sizeof(*stack));

	stack->shared = shared;
	stack->thread = thread;
	return stack;
}

void parking_start(struct stacks *shared, struct tracked_thread *thread)
{
	thread->stack = new_stack(shared, thread);
}

static void forget_key(struct map *map, uint64_t key, const struct stack *stack)
{
	if (key && map_get(map, key) == stack)
		map_take(map, key);
}

static void unpark(struct stack *stack)
{
	if (!stack->is_parked)
		return;
	stack->is_parked = false;
	stack->shared->parked_count--;
	TAILQ_REMOVE(&stack->shared->parked, stack, link);
	LIST_REMOVE(stack, thread_link);
	for (size_t i = 0; i < STACK_KEYS; i++) {
		forget_key(&stack->shared->by_sp, stack->keys[i], stack);
		stack->keys[i] = 0;
	}
}

void parking_close(struct stack *stack, enum frame_end end)
{
	stack_cut(stack, 0, end, NULL);
	unpark(stack);
	forget_key(&stack->shared->by_goroutine, stack->goroutine, stack);
	if (stack->thread->own == stack)
		stack->thread->own = NULL;
	free(stack->frames);
	free(stack);
}

void parking_note_goroutine(struct stack *stack, uint64_t goroutine)
{
	forget_key(&stack->shared->by_goroutine, stack->goroutine, stack);
	stack->goroutine = goroutine;
	*map_slot(&stack->shared->by_goroutine, goroutine) = stack;
}

static void add_key(struct stack *stack, size_t index, uint64_t sp)
{
	struct stack *older = map_get(&stack->shared->by_sp, sp);

	if (!sp || older == stack)
		return;
	if (older)
		parking_close(older, FRAME_UNFINISHED);
	*map_slot(&stack->shared->by_sp, sp) = stack;
	stack->keys[index] = sp;
}

static void give_back_room(struct stack *stack)
{
	struct open_frame *frames;

	if (stack->capacity <= 4 * stack->depth)
		return;
	frames = reallocarray(stack->frames, 2 * stack->depth, sizeof(*frames));
	if (!frames)
		out_of_memory();
	stack->frames = frames;
	stack->capacity = 2 * stack->depth;
}

void parking_park(struct stack *stack)
{
	struct stacks *shared = stack->shared;
	const struct open_frame *top;

	if (!stack->depth || stack->is_scheduler) {
		parking_close(stack, FRAME_UNFINISHED);
		return;
	}
	stack_announce(stack);
	give_back_room(stack);
	top = stack_top(stack);
	/* A goroutine's stack may move, and its old memory be another's. */
	for (size_t i = 0; !stack->goroutine && i < STACK_KEYS && i <= top->frame.depth - top->base;
	     i++)
		add_key(stack, i, i ? (top - i)->callee_sp : top->left_sp);
	if (shared->parked_count == TRACKER_MAX_PARKED) {
		shared->was_full = true;
		/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): closing takes it off the list */
		parking_close(TAILQ_FIRST(&shared->parked), FRAME_UNFINISHED);
	}
	stack->is_parked = true;
	shared->parked_count++;
	TAILQ_INSERT_TAIL(&shared->parked, stack, link);
	LIST_INSERT_HEAD(&stack->thread->parked, stack, thread_link);
}

void parking_split(struct stack *stack, const struct open_frame *first)
{
	struct stack *upper = new_stack(stack->shared, stack->thread);

	upper->has_number = true;
	upper->number = ++stack->shared->numbers;
	stack_split(stack, first, upper);
	parking_park(upper);
}

void parking_resume(struct stack *stack, struct tracked_thread *thread)
{
	unpark(stack);
	if (stack->thread->own == stack && stack->thread != thread) {
		struct stack old = *stack;

		stack->thread->own = NULL;
		stack->frames = NULL;
		stack->depth = stack->capacity = 0;
		stack->number = ++stack->shared->numbers;
		stack->thread = thread;
		stack_split(&old, old.frames, stack);
		free(old.frames);
	}
	stack->thread = thread;
	thread->stack = stack;
}

/* The scheduler's stack is its thread's own, whatever frames are still open there from its start. */
void parking_take_from_scheduler(struct stack *stack, const struct open_frame *first)
{
	struct tracked_thread *thread = stack->thread;

	parking_start(stack->shared, thread);
	thread->stack->has_number = thread->stack->has_go = thread->stack->is_scheduler = true;
	if (thread->own == stack)
		thread->stack->number = ++stack->shared->numbers;
	if (first <= stack_top(stack))
		stack_split(stack, first, thread->stack);
	parking_park(stack);
}

void parking_make_room(struct stacks *shared)
{
	while (shared->frames >= TRACKER_MAX_FRAMES && shared->parked_count) {
		shared->was_full = true;
		/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): closing takes it off the list */
		parking_close(TAILQ_FIRST(&shared->parked), FRAME_UNFINISHED);
	}
}
