/* SPDX-License-Identifier: GPL-2.0-only */
/* No register holds what a stage of cpy or set has moved, so it is read back from memory. */
#ifndef TIPTOE_COPIES_H
#define TIPTOE_COPIES_H

#include "thread.h"

/* Whether the CPU does as A64_HAS_SHORT_MOPS says. Context: Process, may sleep. */
bool tiptoe_has_short_mops(void);

/*
 * For the accesses, from @first to @end, of a stage that has just run. Returns the bytes of a short
 * copy in @scratch. It leaves a long stage's to tiptoe_copy_add_piece(). Context: Any.
 */
bool tiptoe_copy_read_back(struct tiptoe_thread *thread, const struct tiptoe_access *first,
			   const struct tiptoe_access *end, u8 scratch[A64_MAX_ACCESS_BYTES]);

/* Records the next of those, or gives up on them all. Context: Trap hook, with room. */
void tiptoe_copy_add_piece(struct tiptoe_thread *thread);

#endif
