/* SPDX-License-Identifier: MIT */
/* For tracker.c: a thread's open frames, and which of them a stack pointer lies in. */
#ifndef TIPTOE_STACK_H
#define TIPTOE_STACK_H

#include "arch/calling.h"
#include "common/map.h"
#include "flow/tracker.h"

struct open_frame {
	struct frame frame;
	const struct symbol *symbol; /* that covers its pc */
	uint64_t top; /* the stack pointer after it returns; if it was running, the highest seen */
	uint64_t first_top; /* as it was at first */
	uint64_t return_pc; /* 0 if unknown */
	uint64_t callee_sp; /* the stack pointer when the frame above it began */
	uint64_t executed_before; /* by the thread */
	uint64_t signals_below; /* handlers that were set up but have yet to run; a byte each */
	uint32_t base; /* the depth of the first frame on the same stretch of stack */
	uint32_t stretch; /* how many lie below that one */
	uint8_t tail_calls; /* in a row, up to this one */
	bool is_announced;
	bool has_used_stack;
	bool has_returned; /* a handler, which lasts until sigreturn */
};

/* What the threads share. */
struct stacks {
	struct replay *trace;
	const struct calling *calling;
	struct tracker_hooks hooks;
	struct map return_pcs; /* of every call so far */
	size_t frames;
	bool was_full;
};

struct stack {
	struct stacks *shared;
	uint64_t tid;
	uint64_t now; /* the n of the item being fed */
	uint64_t executed, end_n;
	struct open_frame *frames;
	size_t depth, capacity;
	size_t dropped; /* calls past the limit that have yet to return */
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

static inline bool place_starts_symbol(const struct place *place)
{
	return place->symbol && place->symbol->addr == place->offset;
}

/* The new frame is not announced yet. @sp is the caller's. NULL past the limit. */
struct open_frame *stack_push(struct stack *stack, enum frame_kind kind, uint64_t pc, uint64_t sp,
			      uint64_t top);

/* Makes @pc the start of the top frame. */
void stack_name_top(struct stack *stack, uint64_t pc);

/* Calls the hook for the top frame, unless that has been done. */
void stack_announce(struct stack *stack);

/* Leaves frames until @depth remain. @result may be NULL. */
void stack_cut(struct stack *stack, size_t depth, enum frame_end end, const uint64_t *result);

/* The depth of the frame that began the top one's chain of tail calls. */
size_t stack_chain_start(const struct stack *stack);

/* Ends the top frame, and those that it is a tail call of. */
void stack_leave(struct stack *stack, enum frame_end end, uint64_t result);

/* The innermost signal handler, or NULL. */
struct open_frame *stack_handler(const struct stack *stack);

/* The frame that a jump to @pc with @sp goes on in, or NULL if @sp is on another stack. */
struct open_frame *stack_owner(const struct stack *stack, uint64_t pc, uint64_t sp);

/* Whether the two can be on one stack. */
bool stack_is_near(uint64_t a, uint64_t b);

#endif
