/* SPDX-License-Identifier: MIT */
/* For tracker.c: the open frames of a thread, coroutine or goroutine, and which has a stack pointer. */
#ifndef TIPTOE_STACK_H
#define TIPTOE_STACK_H

#include "state/stacks/tracker.h"
#include "arch/calling.h"
#include "util/map.h"

/* A switch leaves from one of the last few frames, so a parked stack is found by their sp. */
#define STACK_KEYS 5
/* Instructions from a switch's new sp to its return, as it restores the other registers. */
#define MAX_SWITCH_TAIL 64

struct open_frame {
	struct frame frame;
	const struct symbol *symbol; /* that covers its pc */
	uint64_t top; /* the stack pointer after it returns; if it was running, the highest seen */
	uint64_t first_top; /* as it was at first */
	uint64_t return_pc; /* 0 if unknown */
	uint64_t callee_sp; /* the stack pointer when the frame above it began */
	uint64_t interrupted_pc; /* by a handler */
	uint64_t left_sp; /* the one that it has replaced with another stack's, or 0 */
	uint64_t goroutine; /* the address of Go's struct g, or 0 */
	uint64_t executed_before; /* on the stack */
	uint64_t log_id; /* frame_log.c's; 0 whenever it is new or has changed */
	uint64_t signals_below; /* handlers that were set up but have yet to run; a byte each */
	uint32_t base; /* the depth of the first frame on the same segment of stack */
	uint32_t segment; /* how many lie below that one */
	uint8_t tail_calls; /* in a row, up to this one */
	bool is_announced;
	bool has_used_stack;
	bool has_returned; /* a handler, which lasts until sigreturn */
	bool has_copied_sp; /* itself, or by a call such as setjmp() */
	bool has_copied_callers_sp;
	bool is_foreign; /* it was called on another stack than its caller's */
	bool is_injected; /* a signal's handler made the thread call it */
	bool is_binding; /* a stub that has gone to the dynamic linker */
	bool is_go; /* it has Go's calling convention */
};

struct tracked_thread;

/* What the threads share. */
struct stacks {
	struct cursor *cursor;
	const struct calling *calling;
	struct tracker_hooks hooks;
	struct map return_pcs; /* of every call so far, by code_key(): where its caller began */
	size_t frames;
	bool was_full;
	bool starts_late; /* the first record that was fed is not the trace's first */

	/* For parking.c. */
	TAILQ_HEAD(, stack) parked; /* the oldest first */
	size_t parked_count;
	struct map by_sp, by_goroutine;
	uint64_t numbers;
};

struct stack {
	struct stacks *shared;
	struct tracked_thread *thread; /* that runs on it, or last did */
	uint64_t number; /* for its frames */
	uint64_t executed, end_n;
	struct open_frame *frames;
	size_t depth, capacity;
	size_t dropped; /* calls past the limit that have yet to return */
	size_t hit_depth; /* of the outermost open call in which a trigger fired, plus one; or 0 */
	bool has_number;
	bool has_go;
	bool is_scheduler; /* Go's, which starts anew each time and so is never parked */

	/* For parking.c. */
	bool is_parked;
	uint64_t keys[STACK_KEYS], goroutine;
	TAILQ_ENTRY(stack) link;
	LIST_ENTRY(stack) thread_link;
};

/* NULL if it is empty. */
static inline struct open_frame *stack_top(const struct stack *stack)
{
	return stack->depth ? &stack->frames[stack->depth - 1] : NULL;
}

static inline bool returns_to(const struct open_frame *frame, uint64_t pc)
{
	return frame->return_pc && frame->return_pc == pc;
}

static inline bool location_starts_symbol(const struct location *location)
{
	return location->symbol && location->symbol->addr == location->offset;
}

/* For maps: a library that is loaded at another's address has other code. */
static inline uint64_t code_key(const struct module *module, uint64_t pc)
{
	return map_mix(module ? module->id + 1 : 0, pc);
}

/* The new frame is not announced yet. @sp is the caller's. NULL past the limit. */
struct open_frame *stack_push(struct stack *stack, enum frame_kind kind, uint64_t pc, uint64_t sp,
			      uint64_t top);

/* Makes the top frame the first of a segment: a call on another stack. */
void stack_make_top_foreign(struct stack *stack);

/* Makes @pc the start of the top frame. If that is announced, the hooks hear of it. */
void stack_name_top(struct stack *stack, uint64_t pc);

/* Calls the hook for the top frame, unless that has been done. */
void stack_announce(struct stack *stack);

/* Leaves frames until @depth remain. @result may be NULL. */
void stack_cut(struct stack *stack, size_t depth, enum frame_end end, const uint64_t *result);

/* Moves the frames from @first, which begins a segment, to the empty stack @to. */
void stack_split(struct stack *stack, const struct open_frame *first, struct stack *to);

/* The segment that ends with @last has been copied to @distance higher addresses. */
void stack_move(struct stack *stack, struct open_frame *last, uint64_t distance);

/* The depth of the frame that began the top one's chain of tail calls. */
size_t stack_chain_start(const struct stack *stack);

/* Ends the top frame, and those that it is a tail call of. */
void stack_leave(struct stack *stack, enum frame_end end, const uint64_t *result);

/* The last frame of the segment below that of @last. NULL after a few, to bound each search. */
struct open_frame *stack_segment_below(const struct stack *stack, const struct open_frame *last);

/* The innermost signal handler, or NULL. */
struct open_frame *stack_handler(const struct stack *stack);

/* The innermost frame that was called on another stack, or NULL. */
struct open_frame *stack_foreign(const struct stack *stack);

/* The frame that a jump to @pc with @sp goes on in, or NULL if @sp is on another stack. */
struct open_frame *stack_owner(const struct stack *stack, uint64_t pc, uint64_t sp);

/* Whether the code at @pc is known to be of the function that runs in @frame. */
bool stack_frame_has_code(const struct stack *stack, const struct open_frame *frame, uint64_t pc);

/* Whether the two can be on one stack. */
bool stack_is_near(uint64_t a, uint64_t b);

#endif
