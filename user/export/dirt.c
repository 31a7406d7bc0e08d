// SPDX-License-Identifier: MIT
#include "export/dirt.h"

#include <string.h>

static void join_with_next(struct dirt *dirt, size_t at)
{
	struct range *list = dirt->list;

	if (list[at + 1].end > list[at].end)
		list[at].end = list[at + 1].end;
	memmove(&list[at + 1], &list[at + 2], (--dirt->count - at - 1) * sizeof(*list));
}

static uint64_t gap_after(const struct dirt *dirt, size_t at)
{
	return dirt->list[at + 1].start - dirt->list[at].end;
}

void dirt_add(struct dirt *dirt, uint64_t start, uint64_t end)
{
	struct range *list = dirt->list;
	size_t at = 0, closest = 0;

	while (at < dirt->count && list[at].end < start)
		at++;
	if (at == dirt->count || start < list[at].start) {
		memmove(&list[at + 1], &list[at], (dirt->count++ - at) * sizeof(*list));
		list[at] = (struct range){ .start = start, .end = end };
	} else if (end > list[at].end) {
		list[at].end = end;
	}
	while (at + 1 < dirt->count && list[at + 1].start <= list[at].end)
		join_with_next(dirt, at);
	if (dirt->count <= DIRT_RANGES)
		return;
	for (at = 1; at + 1 < dirt->count; at++)
		if (gap_after(dirt, at) < gap_after(dirt, closest))
			closest = at;
	join_with_next(dirt, closest);
}
