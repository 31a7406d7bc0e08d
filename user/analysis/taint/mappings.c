// SPDX-License-Identifier: MIT
#include "analysis/taint/mappings.h"

#include <stdlib.h>

#include "util/alloc.h"

void mappings_add(struct mappings *all, const struct data_mapping *mapping)
{
	ARRAY_ADD(all->list, all->count, all->capacity) = *mapping;
	ranges_set(&all->current, mapping->start, mapping->end, (void *)all->count);
}

void mappings_remove(struct mappings *all, uint64_t addr, uint64_t size)
{
	ranges_set(&all->current, addr, range_end(addr, size), NULL);
}

void mappings_free(struct mappings *all)
{
	ranges_free(&all->current);
	free(all->list);
}

const struct data_mapping *mappings_at(const struct mappings *all, uint64_t addr, uint64_t *size)
{
	const struct range first =
		ranges_first_in(&all->current, addr, range_end(addr, size ? *size : 1));

	if (!first.value)
		return NULL;
	if (size)
		*size = (first.start == addr ? first.end : first.start) - addr;
	return first.start == addr ? &all->list[(uintptr_t)first.value - 1] : NULL;
}
