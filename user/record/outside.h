/* SPDX-License-Identifier: MIT */
/*
 * Gives what code outside the scope wrote to the instruction that left the scope, as a system call's
 * writes go to its instruction. So a thread's last instruction is held back until something else
 * than such writes happens. Only the last value of each byte is kept.
 */
#ifndef TIPTOE_OUTSIDE_H
#define TIPTOE_OUTSIDE_H

#include "record/chunks.h"

#define RECENT_BLOCKS 1024

/* One thread's. Starts zeroed. */
struct outside {
	struct bytes held; /* the instruction, and the records that lead out of the scope */
	void *blocks; /* a tree of what was written */
	size_t block_count;
	struct block **recent;
};

static inline bool outside_is_empty(const struct outside *outside)
{
	return !outside->held.size && !outside->blocks;
}

/* These add what is ready to the chunk in @out. The last drops writes that nothing will read. */
void outside_add(struct outside *outside, const struct tiptoe_record *record, struct bytes *out);
void outside_flush(struct outside *outside, struct bytes *out);
void outside_end(struct outside *outside, struct bytes *out);

void outside_destroy(struct outside *outside);

#endif
