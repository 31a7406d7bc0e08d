/* SPDX-License-Identifier: GPL-2.0-only */
/* The fast engine: interprets and records instructions in the trap hook. */
#ifndef TIPTOE_RUN_AHEAD_H
#define TIPTOE_RUN_AHEAD_H

#include "thread.h"

enum tiptoe_run {
	TIPTOE_RAN_NOTHING,
	TIPTOE_RAN_UP_TO_HARDWARE, /* the stream has room for that instruction */
	TIPTOE_RAN_SOME,
};

/* Starts with the instruction that was just fetched. Context: Trap hook. */
enum tiptoe_run tiptoe_run_ahead(struct tiptoe_thread *thread, struct pt_regs *regs);

#endif
