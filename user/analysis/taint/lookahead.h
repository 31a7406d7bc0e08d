/* SPDX-License-Identifier: MIT */
/* Whether the memory in question holds what was last recorded, by what comes after it too. */
#ifndef TIPTOE_LOOKAHEAD_H
#define TIPTOE_LOOKAHEAD_H

#include "analysis/taint/memory_values.h"
#include "state/effects.h"

enum byte_verdict {
	VERDICT_SOUND,
	VERDICT_UNCERTAIN, /* it may have been rewritten, but the next read finds the same value */
	VERDICT_CHANGED,
	VERDICT_STALE,
	VERDICT_RACED,
};

struct lookahead {
	uint64_t addr, size;
	uint64_t n, tid, since; /* of the instruction; the last two matter only if @may_race */
	bool after, may_race;
	uint8_t *states; /* @size zeroed bytes, which the caller frees */

	/* The rest is lookahead.c's, and starts zeroed. */
	uint64_t waiting;
	bool has_begun;
};

/* Feed it each effect that overlaps the bytes, before @values has it. */
void lookahead_take(struct lookahead *ahead, struct memory_values *values,
		    const struct cursor_item *item, const struct effect *effect);

/* At the moment in question. With @wants_unseen, it also waits for bytes that were never seen. */
void lookahead_begin(struct lookahead *ahead, struct memory_values *values, bool wants_unseen);

/* Whether later effects can still change a verdict. */
static inline bool lookahead_waits(const struct lookahead *ahead)
{
	return ahead->waiting || ahead->may_race;
}

/* For the byte at @offset. Sets *@size to how many in a row have that verdict. */
enum byte_verdict lookahead_verdict(const struct lookahead *ahead, uint64_t offset, uint64_t *size);

#endif
