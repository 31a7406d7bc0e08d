/* SPDX-License-Identifier: MIT */
/* Where x86's registers are in a struct qbdt_state, in both widths. */
#ifndef TIPTOE_X86_H
#define TIPTOE_X86_H

#include <stdint.h>

#define X86_SP_SLOT 15
#define X86_FLAGS_SLOT 17

/* By a register's number in an instruction: ax, cx, dx, bx, sp, bp, si, di, r8 to r15. */
extern const uint8_t x86_slots[16];

#endif
