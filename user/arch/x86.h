/* SPDX-License-Identifier: MIT */
/* Where x86's registers are in a struct qbdt_state, in both widths. */
#ifndef TIPTOE_X86_H
#define TIPTOE_X86_H

#include <stdbool.h>
#include <stdint.h>

#include "isa/x86/x64_op.h"

#define X86_SP_SLOT 15
#define X86_FLAGS_SLOT 17

/* How a processor departs from a recent one of Intel's. */
enum x86_quirk {
	X86_IS_AMD = 1 << 0, /* in 64-bit code too, prefix 66 makes a near branch one of 16 bits */
	X86_LACKS_LZCNT = 1 << 1, /* and runs it as bsr */
	X86_LACKS_TZCNT = 1 << 2, /* and runs it as bsf */
	X86_ALL_QUIRKS = (1 << 3) - 1,
};

/* @condition is the low four bits of an opcode. */
bool x86_condition_holds(unsigned int condition, uint64_t flags);

#endif
