/* SPDX-License-Identifier: MIT */
/*
 * Gives what code outside the scope wrote to the instruction that left the scope, as a system call's
 * writes go to its instruction. So a thread's last instruction is held back until something else
 * than such writes happens. Only the last value of each byte is kept.
 */
#ifndef TIPTOE_OUTSIDE_WRITES_H
#define TIPTOE_OUTSIDE_WRITES_H

#include "record/chunks.h"

/* One thread's. Starts zeroed. */
struct outside_writes {
	struct bytes held; /* the instruction, and the records that lead out of the scope */
	struct map blocks; /* of what was written */
};

static inline bool outside_is_empty(const struct outside_writes *outside)
{
	return !outside->held.size && !map_count(&outside->blocks);
}

/* These add what is ready to the chunk in @out. The last drops writes that nothing will read. */
void outside_add(struct outside_writes *outside, const struct tiptoe_record *record,
		 struct bytes *out);
void outside_flush(struct outside_writes *outside, struct bytes *out);
void outside_end(struct outside_writes *outside, struct bytes *out);

/* That it holds back: one, or a run's. */
uint32_t outside_instructions(const struct outside_writes *outside);

void outside_destroy(struct outside_writes *outside);

#endif
