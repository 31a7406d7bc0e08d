// SPDX-License-Identifier: MIT
#include "util/ranges.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "util/alloc.h"

static size_t first_ending_after(const struct ranges *ranges, uint64_t addr)
{
	size_t low = 0, high = ranges->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (ranges->list[middle].end > addr)
			high = middle;
		else
			low = middle + 1;
	}
	return low;
}

void ranges_set(struct ranges *ranges, uint64_t start, uint64_t end, void *value)
{
	size_t first = first_ending_after(ranges, start), past = first, count = 0;
	struct range pieces[3], *list;

	if (start >= end)
		return;
	list = ranges->list =
		xgrow(ranges->list, &ranges->capacity, ranges->count + 2, sizeof(*list));
	while (past < ranges->count && list[past].start < end)
		past++;
	if (first < past && list[first].start < start)
		pieces[count++] = (struct range){ list[first].start, start, list[first].value };
	if (value)
		pieces[count++] = (struct range){ start, end, value };
	if (first < past && list[past - 1].end > end)
		pieces[count++] = (struct range){ end, list[past - 1].end, list[past - 1].value };
	memmove(list + first + count, list + past, (ranges->count - past) * sizeof(*list));
	memcpy(list + first, pieces, count * sizeof(*list));
	ranges->count += count - (past - first);
}

void *ranges_search(const struct ranges *ranges, uint64_t addr)
{
	size_t index = first_ending_after(ranges, addr);

	if (index == ranges->count || ranges->list[index].start > addr)
		return NULL;
	__atomic_store_n(&((struct ranges *)ranges)->last_found, index, __ATOMIC_RELAXED);
	return ranges->list[index].value;
}

struct range ranges_from(const struct ranges *ranges, uint64_t addr)
{
	const size_t index = first_ending_after(ranges, addr);

	return index < ranges->count ? ranges->list[index] : (struct range){};
}

bool ranges_overlap(const struct ranges *ranges, uint64_t start, uint64_t end)
{
	const struct range first = ranges_from(ranges, start);

	return first.value && first.start < end;
}

struct range ranges_first_in(const struct ranges *ranges, uint64_t start, uint64_t end)
{
	const struct range first = ranges_from(ranges, start);

	if (start >= end || !first.value || first.start >= end)
		return (struct range){};
	return (struct range){ MAX(start, first.start), MIN(end, first.end), first.value };
}

void ranges_free(struct ranges *ranges)
{
	free(ranges->list);
}
