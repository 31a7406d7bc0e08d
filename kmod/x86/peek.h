/* SPDX-License-Identifier: GPL-2.0-only */
/* Looking at the target's memory with its own rights, and never at a device's. */
#ifndef TIPTOE_PEEK_H
#define TIPTOE_PEEK_H

#include <linux/types.h>

/* With page faults off. At most a page's worth. */
bool tiptoe_peek(u64 addr, void *to, u32 size);

/* Whether nothing but the calling thread can write there. */
bool tiptoe_is_private(u64 addr, u32 size, bool runs_alone);

/* From task work: makes the bytes readable, if their mapping has @rights and is no device's. */
void tiptoe_fault_in(u64 addr, u32 size, unsigned long rights);

#endif
