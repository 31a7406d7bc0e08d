/* SPDX-License-Identifier: MIT */
/* Memory at one moment, from all that the trace shows on both sides of it. */
#ifndef TIPTOE_MEMORY_AT_H
#define TIPTOE_MEMORY_AT_H

#include "state/memory.h"
#include "state/timeline.h"

/* What a byte that was never seen can be, to those who have the files that were mapped. */
enum byte_past {
	BYTE_HAS_CHANGED, /* or it has been seen */
	BYTE_AS_AT_START,
	BYTE_AS_MAPPED,
	BYTE_PAST_MASK = 3,
	BYTE_AFTER_GAP = 4, /* with the last two: something unrecorded may have changed it since */
};

struct memory_window {
	uint64_t addr; /* a tag is ignored */
	size_t size;
	uint8_t *bytes, *states; /* the caller's, @size of each; see memory_read() */
	uint8_t *pasts; /* likewise, or NULL */
	size_t counts[BYTE_KNOWN + 1]; /* of the bytes in each state */
};

/* Returns -1 if the timeline has failed. */
int memory_at(struct timeline *timeline, uint64_t n, struct memory_window *windows, size_t count);

#endif
