/* SPDX-License-Identifier: MIT */
/* Makes each process's filter table from the locations that were named, and says which were never found. */
#ifndef TIPTOE_FILTER_BUILDER_H
#define TIPTOE_FILTER_BUILDER_H

#include "record/filters/loaded.h"

/* Starts zeroed, but for @locations. */
struct filter_builder {
	const struct locations *locations;
	bool *found; /* for each location, in any process */
	struct seen_file {
		char *name;
		const struct image *image;
	} * seen;
	size_t seen_count, seen_capacity;
};

struct filter_table {
	struct tiptoe_point points[TIPTOE_MAX_POINTS];
	struct tiptoe_zone *zones; /* the caller frees them */
	uint32_t point_count, zone_count, flags;
	const struct loaded_file *scoped; /* the first named as in scope, or the program, or NULL */
};

void filter_builder_note_file(struct filter_builder *builder, const struct loaded_file *file);

/* Reports a location that cannot be right, and returns -1. */
int filter_builder_build(struct filter_builder *builder, const struct loaded *loaded,
			 bool has_other_code, struct filter_table *table);

/* Warns of each location that no process had. Returns whether there was one. */
bool filter_builder_report_missing(const struct filter_builder *builder);
void filter_builder_report_loaded(const struct filter_builder *builder);
void filter_builder_destroy(struct filter_builder *builder);

#endif
