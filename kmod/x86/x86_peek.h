/* SPDX-License-Identifier: GPL-2.0-only */
/* Looking at the target's memory with its own rights, and never at a device's. */
#ifndef TIPTOE_X86_PEEK_H
#define TIPTOE_X86_PEEK_H

#include "architecture.h"

/* Whether nothing but the calling thread can write there. Context: Any. */
bool tiptoe_is_private(u64 addr, u32 size, bool runs_alone);

/* Makes the bytes readable, if their mapping has @rights and is no device's. Context: Task work. */
void tiptoe_fault_in(u64 addr, u32 size, unsigned long rights);

/* Whether the target has a page there that is no device's. With interrupts off. */
bool tiptoe_is_ordinary(u64 addr);

#endif
