/* SPDX-License-Identifier: MIT */
/* What lies behind the memory that a trace's own system calls have mapped. */
#ifndef TIPTOE_MAPPINGS_H
#define TIPTOE_MAPPINGS_H

#include "analysis/taint/descriptors.h"
#include "util/ranges.h"

struct data_mapping {
	uint64_t start, end; /* as it was made */
	struct file_position data; /* at @start; its detail is 0 if there is no file */
	bool is_fixed; /* the caller chose the location, as a loader does for a library's segments */
};

/* Starts zeroed. */
struct mappings {
	struct ranges current; /* to one more than an index */
	struct data_mapping *list;
	size_t count, capacity;
};

void mappings_add(struct mappings *all, const struct data_mapping *mapping);
void mappings_remove(struct mappings *all, uint64_t addr, uint64_t size);
void mappings_free(struct mappings *all);

/* NULL if it is not known. Shortens *@size, if given, to as far as the answer holds. */
const struct data_mapping *mappings_at(const struct mappings *all, uint64_t addr, uint64_t *size);

static inline struct file_position mapping_position(const struct data_mapping *mapping,
						    uint64_t addr)
{
	struct file_position data = mapping->data;

	data.offset += addr - mapping->start;
	return data;
}

#endif
