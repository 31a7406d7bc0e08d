/* SPDX-License-Identifier: MIT */
/* For tracker.c: what a branch does to a thread's frames. */
#ifndef TIPTOE_BRANCHES_H
#define TIPTOE_BRANCHES_H

#include "flow/stack.h"

#define STACK_WORDS 32

/* A thread's last instruction. Only a branch has the fields after @sp. */
struct step {
	struct arch_control control; /* CONTROL_NONE once it has been judged */
	uint64_t pc, next_pc;
	uint64_t sp; /* after it */
	uint64_t sp_before, result;
	uint64_t args[FRAME_MAX_ARGS];
	uint8_t arg_count;
};

struct tracked_thread {
	struct stack stack;
	struct step step;
	json_t *strings; /* of the library call that it is about to make */
	/*
 * Since its last instruction, or 0. The .meta's lines come before the record which says that
 * the instruction left the scope, so these have to wait.
 */
	uint64_t interrupted_pc, handler_pc;
	uint64_t signals; /* whose handlers are about to run; a byte each */
	/* Recent accesses, where arguments are on the stack. */
	struct {
		uint32_t addr, value;
	} words[STACK_WORDS];
	STAILQ_ENTRY(tracked_thread) link;
};

struct tracker {
	struct stacks shared;
	struct map entry_pcs; /* that have been called */
	struct map by_tid;
	STAILQ_HEAD(, tracked_thread) threads;
	struct tracked_thread *thread; /* the current one */
};

/* The last instruction led to @pc. With @is_untraced, that was not recorded, and may be 0. */
void branches_judge(struct tracker *tracker, uint64_t pc, bool is_untraced);

/* @pc is 0 if it is not known. Returns false if the instruction only served as a jump. */
bool branches_try_return(struct tracker *tracker, uint64_t pc, uint64_t sp);

/* Makes the frame that has @sp the top one. Returns false if it was that already. */
bool branches_land(struct tracker *tracker, uint64_t pc, uint64_t sp);

/* A frame that nothing in the trace called. NULL past the limit. */
struct open_frame *branches_push_uncalled(struct tracker *tracker, enum frame_kind kind,
					  uint64_t pc, uint64_t sp);

#endif
