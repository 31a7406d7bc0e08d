/* SPDX-License-Identifier: MIT */
/* A label says which bytes of the value in question a location is tied to, and how. It is never 0. */
#ifndef TIPTOE_LABELS_H
#define TIPTOE_LABELS_H

#include "util/map.h"

/* The low bits. Above them are the first and the last byte, or the index of a set. */
enum label_flag {
	LABEL_COPIED = 1 << 0, /* by some route */
	LABEL_COMPUTED = 1 << 1, /* likewise */
	LABEL_UNCERTAIN = 1 << 2, /* something unrecorded may have rewritten it on the way */
	LABEL_INEXACT = 1 << 3, /* it may name more bytes than it should */
	LABEL_ASCENDS = 1 << 4, /* of a run: its first location's; each next has the next byte */
	LABEL_IS_SET = 1 << 5,
};

#define LABEL_HOW (LABEL_COPIED | LABEL_COMPUTED | LABEL_UNCERTAIN)
#define LABEL_FLAG_BITS 8
#define LABEL_BYTE_BITS 28
#define LABEL_STEP (UINT64_C(1) << LABEL_FLAG_BITS | UINT64_C(1) << (64 - LABEL_BYTE_BITS))
#define LABEL_MAX_SPANS 64
#define LABEL_MEMOS 4096

struct label_span {
	uint32_t first, last;
};

/* The sets of more than one span. Starts zeroed. */
struct labels {
	struct label_span *spans; /* each set's, after one that holds their count */
	size_t count, capacity;
	struct map by_hash;
	struct {
		uint64_t a, b, both;
	} memos[LABEL_MEMOS];
};

static inline bool label_is_copy(uint64_t label)
{
	return !(label & LABEL_COMPUTED);
}

static inline bool label_is_one_byte(uint64_t label)
{
	return !(label & LABEL_IS_SET) && (label >> LABEL_FLAG_BITS) % (1 << LABEL_BYTE_BITS) ==
						  label >> (64 - LABEL_BYTE_BITS);
}

/* For the rest of a run, from @distance locations on. */
static inline uint64_t label_from(uint64_t label, uint64_t distance)
{
	return label & LABEL_ASCENDS ? label + distance * LABEL_STEP : label;
}

/* For all @size locations of a run together. */
static inline uint64_t label_of_all(uint64_t label, uint64_t size)
{
	return label & LABEL_ASCENDS ?
		       label - LABEL_ASCENDS + ((size - 1) << (64 - LABEL_BYTE_BITS)) :
		       label;
}

/* Whether locations with @next can follow @size locations with *@label in one run. If so, updates it. */
static inline bool label_continues(uint64_t *label, uint64_t size, uint64_t next,
				   uint64_t next_size)
{
	if (*label == next && !(next & LABEL_ASCENDS))
		return true;
	if ((size > 1 && !(*label & LABEL_ASCENDS)) || (next_size > 1 && !(next & LABEL_ASCENDS)) ||
	    (*label | LABEL_ASCENDS) + size * LABEL_STEP != (next | LABEL_ASCENDS) ||
	    !label_is_one_byte(next))
		return false;
	*label |= LABEL_ASCENDS;
	return true;
}

uint64_t labels_merge(struct labels *labels, uint64_t a, uint64_t b);

/* Neither may ascend. */
static inline uint64_t labels_union(struct labels *labels, uint64_t a, uint64_t b)
{
	return a == b ? a : labels_merge(labels, a, b);
}

/* Fills in the spans of bytes, in order, and returns how many there are. */
size_t labels_spans(const struct labels *labels, uint64_t label,
		    struct label_span spans[LABEL_MAX_SPANS]);

void labels_free(struct labels *labels);

#endif
