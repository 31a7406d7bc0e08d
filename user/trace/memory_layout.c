// SPDX-License-Identifier: MIT
#include "trace/memory_layout.h"

#include <stdlib.h>
#include <string.h>

#include "util/alloc.h"

#define SPARE_BACKINGS 64

/* Each exists once, so that pointers can be compared. */
struct backing {
	uint64_t distance; /* from an address to its offset; 0 without a file */
	char rights[sizeof("rwxp")];
	char path[];
};

static bool has_file(const char *path)
{
	return *path && *path != '[';
}

static struct backing *intern(struct memory_layout *layout, const struct meta_mapping *mapping)
{
	const size_t size = sizeof(struct backing) + strlen(mapping->path) + 1;
	struct backing *new = xcalloc(size, 1), *old;
	uint64_t key;

	new->distance = has_file(mapping->path) ? mapping->offset - mapping->start : 0;
	snprintf(new->rights, sizeof(new->rights), "%s", mapping->rights);
	strcpy(new->path, mapping->path); /* NOLINT: it has the room */
	for (key = map_hash(new, size); (old = map_get(&layout->backings, key)); key++) {
		if (!strcmp(old->path, new->path) && !memcmp(old, new, size)) {
			free(new);
			return old;
		}
	}
	return *map_slot(&layout->backings, key) = new;
}

static void drop_unused(struct memory_layout *layout)
{
	struct memory_layout used = {};

	for (size_t i = 0; i < layout->ranges.count; i++) {
		const struct meta_mapping mapping = memory_layout_get(layout, i);

		ranges_set(&used.ranges, mapping.start, mapping.end, intern(&used, &mapping));
	}
	memory_layout_free(layout);
	*layout = used;
}

static bool set(struct memory_layout *layout, const struct meta_mapping *mapping)
{
	struct backing *backing = *mapping->rights ? intern(layout, mapping) : NULL;
	const struct range below = ranges_from(&layout->ranges, mapping->start - !!mapping->start);
	const struct range above = ranges_from(&layout->ranges, mapping->end);
	const struct range old = ranges_first_in(&layout->ranges, mapping->start, mapping->end);
	uint64_t start = mapping->start, end = mapping->end;

	if (start >= end ||
	    (old.value == backing && (!backing || (old.start == start && old.end == end))))
		return false;
	if (backing && below.value == backing && below.start < start)
		start = below.start;
	if (backing && above.value == backing && above.start <= end)
		end = above.end;
	ranges_set(&layout->ranges, start, end, backing);
	return true;
}

bool memory_layout_set(struct memory_layout *layout, const struct meta_mapping *mapping)
{
	const bool has_changed = set(layout, mapping);

	if (map_count(&layout->backings) > 2 * layout->ranges.count + SPARE_BACKINGS)
		drop_unused(layout);
	return has_changed;
}

static struct meta_mapping mapping_of(struct range range)
{
	const struct backing *backing = range.value;

	return (struct meta_mapping){ range.start, range.end,
				      has_file(backing->path) ? range.start + backing->distance : 0,
				      backing->rights, backing->path };
}

struct meta_mapping memory_layout_get(const struct memory_layout *layout, size_t index)
{
	return mapping_of(layout->ranges.list[index]);
}

struct meta_mapping memory_layout_at(const struct memory_layout *layout, uint64_t addr)
{
	const struct range next = ranges_from(&layout->ranges, addr);

	if (next.value && next.start <= addr)
		return mapping_of(next);
	return (struct meta_mapping){ addr, next.value ? next.start : UINT64_MAX, 0, "", "" };
}

void memory_layout_free(struct memory_layout *layout)
{
	ranges_free(&layout->ranges);
	map_free(&layout->backings, free);
	*layout = (struct memory_layout){};
}
