/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Tells when the function in which a trigger fired has returned, from the branches on its own stack.
 * The trigger may be anywhere in it. Only that function's own calls are remembered: whatever happens
 * deeper in the stack cannot end it.
 */
#ifndef TIPTOE_FRAMES_H
#define TIPTOE_FRAMES_H

#include <linux/types.h>

enum tiptoe_flow {
	TIPTOE_FLOW_OTHER,
	TIPTOE_FLOW_CALL,
	TIPTOE_FLOW_RETURN,
	TIPTOE_FLOW_INDIRECT_JUMP,
	TIPTOE_FLOW_JUMP,
	TIPTOE_FLOW_EXCLUSIVE_OPEN,
	TIPTOE_FLOW_EXCLUSIVE_FAILED,
	TIPTOE_FLOW_EXCLUSIVE_DONE,
};

static __always_inline bool tiptoe_flow_changes_frame(enum tiptoe_flow flow)
{
	return flow >= TIPTOE_FLOW_CALL && flow <= TIPTOE_FLOW_INDIRECT_JUMP;
}

struct tiptoe_frame {
	u64 sp;
	u64 return_addr;
};

struct tiptoe_frames {
	struct tiptoe_frame trigger;
	/* Its sp is 0 while there is none. A signal's handler counts, and has no return address. */
	struct tiptoe_frame callee;
	bool has_stack_on_top; /* a coroutine's stack is the last thing in the function's frame */
};

/* @now and @pc are as the instruction left them. Returns whether the function is over. */
static inline bool tiptoe_frames_follow(struct tiptoe_frames *frames, enum tiptoe_flow flow,
					struct tiptoe_frame now, u64 pc)
{
	struct tiptoe_frame *callee = &frames->callee;
	bool is_at_caller = pc == frames->trigger.return_addr;
	bool is_above = now.sp >= frames->trigger.sp + (frames->has_stack_on_top && !is_at_caller);

	/* A call of the next instruction only learns its own address. */
	if (flow == TIPTOE_FLOW_CALL && pc != now.return_addr &&
	    (!callee->sp || now.sp > callee->sp))
		*callee = now;
	if (flow != TIPTOE_FLOW_RETURN && flow != TIPTOE_FLOW_INDIRECT_JUMP)
		return false;
	if (!callee->sp)
		return is_above && (flow == TIPTOE_FLOW_RETURN || is_at_caller);
	if (now.sp == callee->sp && (pc == callee->return_addr || !callee->return_addr)) {
		callee->sp = 0;
		return false;
	}
	/* With a link register, a function need have no frame: swapcontext() calls setcontext() so. */
	if (now.sp <= callee->sp)
		return now.sp == frames->trigger.sp && now.sp == callee->sp && is_at_caller;
	/* The callee never came back: a longjmp or an exception has unwound the stack. */
	callee->sp = 0;
	return is_above;
}

#endif
