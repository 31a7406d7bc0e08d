/* SPDX-License-Identifier: MIT */
/* Makes each process's plan from the places that were named, and says which were never found. */
#ifndef TIPTOE_PLANNER_H
#define TIPTOE_PLANNER_H

#include "record/loaded.h"

/* Starts zeroed, but for @locations. */
struct planner {
	const struct locations *locations;
	bool *found; /* for each location, in any process */
	struct seen_file {
		char *name;
		const struct image *image;
	} * seen;
	size_t seen_count, seen_capacity;
};

struct plan {
	struct tiptoe_point points[TIPTOE_MAX_POINTS];
	struct tiptoe_zone *zones; /* the caller frees them */
	uint32_t point_count, zone_count, flags;
	const struct loaded_file
		*scoped; /* the first that is named as in scope, or the program, or NULL */
};

void planner_note_file(struct planner *planner, const struct loaded_file *file);

/* Reports a place that cannot be right, and returns -1. */
int planner_plan(struct planner *planner, const struct loaded *loaded, bool has_other_code,
		 struct plan *plan);

/* Warns of each place that no process had. Returns whether there was one. */
bool planner_report_missing(const struct planner *planner);
void planner_report_loaded(const struct planner *planner);
void planner_destroy(struct planner *planner);

#endif
