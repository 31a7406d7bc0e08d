/* SPDX-License-Identifier: MIT */
/* A map from ranges of addresses to pointers, in which a later range covers earlier ones. */
#ifndef TIPTOE_RANGES_H
#define TIPTOE_RANGES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct range {
	uint64_t start, end;
	void *value;
};

/* Starts zeroed. The list is sorted and has no overlaps. */
struct ranges {
	struct range *list;
	size_t count, capacity;
	size_t last_found; /* a guess for the next look-up; threads that only read may share it */
};

/* A NULL @value empties the range. */
void ranges_set(struct ranges *ranges, uint64_t start, uint64_t end, void *value);
/* The first range that ends after @addr, whole; zeros if there is none. */
struct range ranges_from(const struct ranges *ranges, uint64_t addr);
void *ranges_search(const struct ranges *ranges, uint64_t addr);
bool ranges_overlap(const struct ranges *ranges, uint64_t start, uint64_t end);
/* The first range that overlaps these addresses, cut down to them; its value is NULL if none does. */
struct range ranges_first_in(const struct ranges *ranges, uint64_t start, uint64_t end);
void ranges_free(struct ranges *ranges);

/* NOLINTBEGIN(bugprone-macro-parentheses): it assigns to @part */
#define for_each_overlap(part, ranges, from, to)                   \
	for (part = ranges_first_in(ranges, from, to); part.value; \
	     part = ranges_first_in(ranges, part.end, to))
/* NOLINTEND(bugprone-macro-parentheses) */

static inline void *ranges_get(const struct ranges *ranges, uint64_t addr)
{
	const size_t last_found = __atomic_load_n(&ranges->last_found, __ATOMIC_RELAXED);

	if (last_found < ranges->count) {
		const struct range *guess = &ranges->list[last_found];

		if (addr - guess->start < guess->end - guess->start)
			return guess->value;
	}
	return ranges_search(ranges, addr);
}

/* The end of @size bytes at @start, short of wrapping around. */
static inline uint64_t range_end(uint64_t start, uint64_t size)
{
	return start + size < start ? UINT64_MAX : start + size;
}

#endif
