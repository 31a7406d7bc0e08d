// SPDX-License-Identifier: MIT
#include "util/dirty_ranges.h"

#include <string.h>

static void join_with_next(struct dirty_ranges *dirty_ranges, size_t at)
{
	struct range *list = dirty_ranges->list;

	if (list[at + 1].end > list[at].end)
		list[at].end = list[at + 1].end;
	memmove(&list[at + 1], &list[at + 2], (--dirty_ranges->count - at - 1) * sizeof(*list));
}

static uint64_t gap_after(const struct dirty_ranges *dirty_ranges, size_t at)
{
	return dirty_ranges->list[at + 1].start - dirty_ranges->list[at].end;
}

void dirty_ranges_add(struct dirty_ranges *dirty_ranges, uint64_t start, uint64_t end)
{
	struct range *list = dirty_ranges->list;
	size_t at = 0, closest = 0;

	while (at < dirty_ranges->count && list[at].end < start)
		at++;
	if (at == dirty_ranges->count || start < list[at].start) {
		memmove(&list[at + 1], &list[at], (dirty_ranges->count++ - at) * sizeof(*list));
		list[at] = (struct range){ .start = start, .end = end };
	} else if (end > list[at].end) {
		list[at].end = end;
	}
	while (at + 1 < dirty_ranges->count && list[at + 1].start <= list[at].end)
		join_with_next(dirty_ranges, at);
	if (dirty_ranges->count <= DIRTY_RANGES_MAX)
		return;
	for (at = 1; at + 1 < dirty_ranges->count; at++)
		if (gap_after(dirty_ranges, at) < gap_after(dirty_ranges, closest))
			closest = at;
	join_with_next(dirty_ranges, closest);
}
