/* SPDX-License-Identifier: MIT */
/* How functions are called. */
#ifndef TIPTOE_CALLING_H
#define TIPTOE_CALLING_H

#include "arch/arch.h"

#define CALLING_MAX_ARGS 8

struct calling {
	unsigned int pushed; /* bytes that a call puts on the stack; 0 with a link register */
	unsigned int arg_count; /* in registers; 0 if all are on the stack */
	uint8_t arg_slots[CALLING_MAX_ARGS];
};

const struct calling *calling_of(const struct arch *arch, bool is_windows);

#endif
