/* SPDX-License-Identifier: GPL-2.0-only */
/* The call of a function in which a trigger fired, and whether a thread is on its stack. */
#ifndef TIPTOE_ACTIVATION_H
#define TIPTOE_ACTIVATION_H

#include <linux/list.h>

#include "filter/frames.h"
#include "isa/sp_use.h"

struct tiptoe_arch_thread;

/* A call, a return or an indirect jump, or a move by the kernel, which has TIPTOE_FLOW_OTHER. */
struct tiptoe_transfer {
	enum tiptoe_flow flow;
	u64 pc;
	struct tiptoe_frame frame; /* after it; of a call, with the caller's sp */
	u64 from_sp; /* what was replaced on the way, or 0 */
	u64 copied_sp; /* by a function that had not returned by then, or 0 */
	bool is_restored; /* see TIPTOE_SP_RESTORED */
	u64 result, goroutine; /* the registers that would have these */
};

struct tiptoe_activation {
	u64 hit; /* its number, or 0 if it was skipped */
	struct tiptoe_frames frames;
	u64 low, high; /* the part of the stack that it is known to use; all of a goroutine's */
	u64 goroutine; /* the address of Go's struct g, or 0 */
	u32 status_offset; /* in that, or 0 */
	bool on_signal_stack;

	/* How the thread last left its stack. */
	enum tiptoe_flow left_by;
	u64 left_for; /* that sp */

	/* A skipped call in Go is followed until it cannot start again. */
	u32 prologue_steps;
	bool will_restart;
};

enum tiptoe_stack_state {
	TIPTOE_ON_ITS_STACK,
	TIPTOE_ON_OTHER_STACK,
	TIPTOE_IS_OVER,
};

/* An activation whose thread is on another stack. */
struct tiptoe_waiting_call {
	struct list_head link;
	struct tiptoe_stacks *last_thread; /* NULL once that has ended */
	struct tiptoe_activation activation;
};

/* Returns how many had a hit. Context: Any. */
u32 tiptoe_waiting_calls_free(struct list_head *calls);

/* Context: Trap hook. Locking: That of the list, if the activation is in one. */

void tiptoe_activation_begin(struct tiptoe_activation *activation,
			     const struct tiptoe_arch_thread *arch, u64 hit);

/* For a thread that was on its stack. */
enum tiptoe_stack_state tiptoe_activation_follow(struct tiptoe_activation *activation,
						 const struct tiptoe_transfer *transfer);

/*
 * For a thread that was on another, and at @last_sp at the last search. With @has_left_it, it was
 * the last to run the function.
 */
enum tiptoe_stack_state tiptoe_activation_find(struct tiptoe_activation *activation,
					       const struct tiptoe_transfer *transfer, u64 last_sp,
					       bool has_left_it);

/* Whether a thread that is now at @sp may be in one of the function's callers. */
bool tiptoe_activation_may_be_below(const struct tiptoe_activation *activation, u64 sp);

#endif
