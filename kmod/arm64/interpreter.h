/* SPDX-License-Identifier: GPL-2.0-only */
/* What the interpreter asks of the real CPU, and whether it can stand in for it. */
#ifndef TIPTOE_INTERPRETER_H
#define TIPTOE_INTERPRETER_H

#include "isa/a64/a64_run.h"

struct pt_regs;
struct tiptoe_thread;
struct tiptoe_value_cache;

struct tiptoe_interpreter {
	struct a64_cpu cpu;
	struct tiptoe_thread *thread;
	unsigned int empty_runs; /* in a row */
	struct tiptoe_value_cache *cache; /* its space's or its own; without one, it only follows */
	bool owns_cache;
	struct a64_sve *sve; /* only on a CPU that has it */
};

/* Context: Process. */
struct tiptoe_interpreter *tiptoe_interpreter_create(struct tiptoe_thread *thread);
void tiptoe_interpreter_destroy(struct tiptoe_interpreter *interpreter);

/*
 * The first returns false, and the second must not follow, if the thread has work pending or state
 * that the interpreter does not model. Context: Trap hook, with interrupts off across both.
 */
bool tiptoe_interpreter_enter(struct tiptoe_interpreter *interpreter, const struct pt_regs *regs);
void tiptoe_interpreter_leave(struct tiptoe_interpreter *interpreter, struct pt_regs *regs);

enum tiptoe_ran {
	TIPTOE_RAN_NOTHING,
	TIPTOE_RAN_UP_TO_HARDWARE, /* the stream has room for that instruction */
	TIPTOE_RAN_SOME,
};

/* Starts with the instruction that was just fetched. Context: Trap hook. */
enum tiptoe_ran tiptoe_run_ahead(struct tiptoe_thread *thread, struct pt_regs *regs);

#endif
