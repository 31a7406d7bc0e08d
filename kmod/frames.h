/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Tells when the function in which a trigger fired has returned, from its branches and its stack
 * pointer alone. The trigger may be anywhere in it. Only that function's own calls are remembered:
 * whatever happens deeper in the stack cannot end it.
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
	TIPTOE_FLOW_EXCLUSIVE_OPEN, /* a load-exclusive, or a store-exclusive that failed */
	TIPTOE_FLOW_EXCLUSIVE_DONE,
};

struct tiptoe_frame {
	u64 sp;
	u64 return_addr;
};

struct tiptoe_frames {
	struct tiptoe_frame trigger;
	struct tiptoe_frame callee; /* its sp is 0 while there is none */
};

/* @now and @pc are as the instruction left them. Returns whether the function is over. */
static inline bool tiptoe_frames_follow(struct tiptoe_frames *frames, enum tiptoe_flow flow,
					struct tiptoe_frame now, u64 pc)
{
	struct tiptoe_frame *callee = &frames->callee;
	bool is_above = now.sp >= frames->trigger.sp;

	/* A call of the next instruction only learns its own address. */
	if (flow == TIPTOE_FLOW_CALL && pc != now.return_addr &&
	    (!callee->sp || now.sp > callee->sp))
		*callee = now;
	if (flow != TIPTOE_FLOW_RETURN && flow != TIPTOE_FLOW_INDIRECT_JUMP)
		return false;
	if (!callee->sp)
		return is_above &&
		       (flow == TIPTOE_FLOW_RETURN || pc == frames->trigger.return_addr);
	if (now.sp == callee->sp && pc == callee->return_addr)
		callee->sp = 0;
	if (!callee->sp || now.sp <= callee->sp)
		return false;
	/* The callee never came back: a longjmp or an exception has unwound the stack. */
	callee->sp = 0;
	return is_above;
}

#endif
