/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What the driver needs from an architecture, which gives its interpreter the real CPU. Its own header
 * has the structures, TIPTOE_LONGEST_RUN, TIPTOE_WORK_BEFORE_RUN, which is a set of thread flags, and
 * TIPTOE_INTERPRETER_TAIL, the zeroed bytes that it wants after a struct tiptoe_interpreter.
 */
#ifndef TIPTOE_INTERPRETER_H
#define TIPTOE_INTERPRETER_H

#include "isa/common/isa_run.h"
#include "thread.h"

#ifdef CONFIG_ARM64
#include "arm64/arm64_interpreter.h"
#else
#include "x86/x86_interpreter.h"
#endif

struct tiptoe_value_cache;

struct tiptoe_interpreter {
	struct tiptoe_arch_interpreter arch;
	struct tiptoe_thread *thread;
	u64 instructions; /* of all its runs */
	unsigned int empty_runs; /* in a row */
	struct tiptoe_value_cache *cache; /* its space's or its own; without one, it only follows */
	bool owns_cache;
	void *extra; /* a cache of the architecture's own, or NULL */
};

/* Context: Process. */

void tiptoe_interpreter_init(struct tiptoe_interpreter *interpreter);

/* Context: Trap hook. */

/* Whether it knows the instruction that was just fetched. */
bool tiptoe_interpreter_takes(const struct tiptoe_interpreter *interpreter);
/* After a run that was not empty. */
void tiptoe_interpreter_tell_filter(struct tiptoe_interpreter *interpreter,
				    const struct isa_run *run);

/*
 * The first returns false, and no other must follow, if the thread has state that the interpreter does
 * not model. One of the next two may come before the last. Interrupts are off across them all.
 */
bool tiptoe_interpreter_enter(struct tiptoe_interpreter *interpreter, struct pt_regs *regs);
/*
 * False if nothing ran. Otherwise @record has its size, its addresses, its context, the flags that tell
 * of its end, and the registers: the daemon follows those without a replay, and a replay checks them.
 */
bool tiptoe_interpreter_log(struct tiptoe_interpreter *interpreter, struct tiptoe_arch_cache *cache,
			    struct isa_run *run, struct tiptoe_run *record);
void tiptoe_interpreter_follow(struct tiptoe_interpreter *interpreter, struct isa_run *run);
void tiptoe_interpreter_leave(struct tiptoe_interpreter *interpreter, struct pt_regs *regs);

/* The code around the last fetch through which a run may go on. */
static inline struct tiptoe_span tiptoe_window_of(const struct tiptoe_thread *thread)
{
	const struct tiptoe_code_range *range = tiptoe_maps_fetched_from(&thread->maps);

	return tiptoe_thread_is_filtered(thread) ?
		       thread->filter.window :
		       (struct tiptoe_span){ range->start, range->start + range->size };
}

/* False ends the run. */
static inline bool tiptoe_move_window(struct tiptoe_thread *thread, u64 pc)
{
	return tiptoe_maps_range_at(&thread->maps, pc) &&
	       (!tiptoe_thread_is_filtered(thread) || tiptoe_filter_move_window(thread, pc));
}

#endif
