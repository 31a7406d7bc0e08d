// SPDX-License-Identifier: MIT
#include "analysis/taint/labels.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "util/alloc.h"

#define MAX_KEPT_SPANS (1 << 22)

static struct label_span span_of(uint64_t label)
{
	return (struct label_span){ (label >> LABEL_FLAG_BITS) % (1 << LABEL_BYTE_BITS),
				    label >> (64 - LABEL_BYTE_BITS) };
}

static uint64_t label_of(uint64_t first, uint64_t last)
{
	return first << LABEL_FLAG_BITS | last << (64 - LABEL_BYTE_BITS);
}

size_t labels_spans(const struct labels *labels, uint64_t label,
		    struct label_span spans[LABEL_MAX_SPANS])
{
	const struct label_span *set;

	if (!(label & LABEL_IS_SET)) {
		spans[0] = span_of(label);
		return 1;
	}
	set = labels->spans + (label >> LABEL_FLAG_BITS);
	memcpy(spans, set + 1, set->first * sizeof(*set));
	return set->first;
}

static uint64_t intern(struct labels *labels, const struct label_span *spans, size_t count)
{
	const uint64_t hull = label_of(spans[0].first, spans[count - 1].last);
	uint64_t hash = 0, index;

	if (count == 1)
		return hull;
	for (size_t i = 0; i < count; i++)
		hash = map_mix(hash, label_of(spans[i].first, spans[i].last));
	for (; (index = (uintptr_t)map_get(&labels->by_hash, hash)); hash++)
		if (labels->spans[index - 1].first == count &&
		    !memcmp(labels->spans + index, spans, count * sizeof(*spans)))
			return (index - 1) << LABEL_FLAG_BITS | LABEL_IS_SET;
	if (count > LABEL_MAX_SPANS || labels->count + count >= MAX_KEPT_SPANS)
		return hull | LABEL_INEXACT;
	index = labels->count;
	labels->count += count + 1;
	labels->spans = xgrow(labels->spans, &labels->capacity, labels->count, sizeof(*spans));
	labels->spans[index].first = count;
	memcpy(labels->spans + index + 1, spans, count * sizeof(*spans));
	*map_slot(&labels->by_hash, hash) = (void *)(index + 1);
	return index << LABEL_FLAG_BITS | LABEL_IS_SET;
}

static uint64_t merge_sets(struct labels *labels, uint64_t a, uint64_t b)
{
	struct label_span left[LABEL_MAX_SPANS], right[LABEL_MAX_SPANS], both[2 * LABEL_MAX_SPANS];
	size_t lefts = labels_spans(labels, a, left), rights = labels_spans(labels, b, right);
	size_t i = 0, j = 0, count = 0;

	do {
		bool is_left = j == rights || (i < lefts && left[i].first < right[j].first);
		struct label_span next = is_left ? left[i++] : right[j++];

		if (count && next.first <= both[count - 1].last + 1)
			both[count - 1].last = MAX(both[count - 1].last, next.last);
		else
			both[count++] = next;
	} while (i < lefts || j < rights);
	return intern(labels, both, count);
}

/* The bytes of both, without the flags that say how. */
static uint64_t merge_bytes(struct labels *labels, uint64_t a, uint64_t b)
{
	const struct label_span left = span_of(a), right = span_of(b);
	__auto_type memo = &labels->memos[(map_mix(map_mix(0, a), b) * 0x9e3779b97f4a7c15 >> 40) %
					  LABEL_MEMOS];

	if (!((a | b) & LABEL_IS_SET) && left.first <= right.last + 1 &&
	    right.first <= left.last + 1)
		return label_of(MIN(left.first, right.first), MAX(left.last, right.last));
	if (memo->a != a || memo->b != b) {
		memo->a = a;
		memo->b = b;
		memo->both = merge_sets(labels, a, b);
	}
	return memo->both;
}

uint64_t labels_merge(struct labels *labels, uint64_t a, uint64_t b)
{
	const uint64_t bytes = ~(uint64_t)(LABEL_HOW | LABEL_INEXACT);
	const uint64_t both = merge_bytes(labels, a & bytes, b & bytes);

	/* Where an exact label takes in the other, it does not matter what that one is. */
	if (both == (a & ~(uint64_t)LABEL_HOW) || both == (b & ~(uint64_t)LABEL_HOW))
		return both | ((a | b) & LABEL_HOW);
	return both | ((a | b) & ~bytes);
}

void labels_free(struct labels *labels)
{
	free(labels->spans);
	map_free(&labels->by_hash, NULL);
}
