/* SPDX-License-Identifier: GPL-2.0-only */
/* What the interpreter asks of the real CPU, and whether it can stand in for it. */
#ifndef TIPTOE_MACHINE_H
#define TIPTOE_MACHINE_H

#include "a64_run.h"

struct tiptoe_thread;

struct tiptoe_interpreter {
	struct a64_cpu cpu;
	struct tiptoe_thread *thread;
	int generation; /* of the thread's mappings, when its known pages were last forgotten */
	unsigned int empty_runs; /* in a row */
	u64 last_pc; /* of the last instruction that it ran */
	u32 last_code;
	struct a64_sve *sve; /* only on a CPU that has it */
};

/* May sleep. */
struct tiptoe_interpreter *tiptoe_interpreter_create(struct tiptoe_thread *thread);
void tiptoe_interpreter_destroy(struct tiptoe_interpreter *interpreter);

/*
 * With interrupts off from the first to the second. The first returns false, and the second must not
 * follow, if the thread has work pending or state that the interpreter does not model.
 */
bool tiptoe_interpreter_enter(struct tiptoe_interpreter *interpreter, const struct pt_regs *regs);
void tiptoe_interpreter_leave(struct tiptoe_interpreter *interpreter, struct pt_regs *regs);

#endif
