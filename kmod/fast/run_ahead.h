/* SPDX-License-Identifier: GPL-2.0-only */
/* The fast engine's driver, for both architectures. */
#ifndef TIPTOE_RUN_AHEAD_H
#define TIPTOE_RUN_AHEAD_H

struct pt_regs;
struct tiptoe_interpreter;
struct tiptoe_thread;

/* Context: Process. */
struct tiptoe_interpreter *tiptoe_interpreter_create(struct tiptoe_thread *thread);
void tiptoe_interpreter_destroy(struct tiptoe_interpreter *interpreter);

enum tiptoe_ran {
	TIPTOE_RAN_NOTHING,
	TIPTOE_RAN_UP_TO_HARDWARE, /* the stream has room for that instruction */
	TIPTOE_RAN_SOME,
};

/* Starts with the instruction that was just fetched. Context: Trap hook. */
enum tiptoe_ran tiptoe_run_ahead(struct tiptoe_thread *thread, struct pt_regs *regs);

#endif
