/* SPDX-License-Identifier: MIT */
/* What the parts of the tracker share. */
#ifndef TIPTOE_TRACKED_THREAD_H
#define TIPTOE_TRACKED_THREAD_H

#include "state/stacks/stack.h"

#define STACK_WORDS 32

/* A thread's last instruction. Only a branch has the fields after @sp. */
struct last_step {
	struct arch_control control; /* CONTROL_NONE once it has been judged */
	uint64_t pc, next_pc;
	uint64_t sp; /* after it */
	uint64_t n, sp_before, result, goroutine;
	uint64_t args[FRAME_MAX_ARGS], go_args[FRAME_MAX_ARGS];
	uint8_t arg_count;
};

struct tracked_thread {
	uint64_t tid; /* first, for map_get_or_add() */
	uint64_t now; /* the n of the item being fed */
	struct stack *stack; /* never NULL */
	struct stack *own; /* the one with number 0, or NULL */
	LIST_HEAD(, stack) parked; /* those that it has left, the latest first */
	struct last_step step;
	struct meta_strings *strings; /* of the library call that it is about to make */
	uint64_t thrown; /* an exception that code out of scope has thrown, or 0 */
	bool has_run;
	bool has_new_hit; /* at its next instruction */
	uint64_t hit_key; /* the pc and sp of that hit, mixed; or 0 */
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
	struct map entry_pcs; /* that have been called, by code_key() */
	struct map by_tid;
	struct map late_hits; /* by hit_key, until that instruction runs: an enum late_hit */
	STAILQ_HEAD(, tracked_thread) threads;
	struct tracked_thread *thread; /* the current one */
	const struct qbdt_record *next; /* the instruction that is being fed, or NULL */
	bool has_triggers; /* so some code runs unrecorded */
	bool has_concurrency; /* so the file's order may not be the true one */
};

static inline struct location tracker_locate(const struct tracker *tracker, uint64_t pc)
{
	return cursor_locate(tracker->shared.cursor, pc);
}

static inline const struct module *tracker_module(const struct tracker *tracker, uint64_t pc)
{
	return cursor_module_at(tracker->shared.cursor, pc);
}

#endif
