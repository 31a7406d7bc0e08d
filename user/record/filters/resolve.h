/* SPDX-License-Identifier: MIT */
/* Where a named location is in one process. */
#ifndef TIPTOE_RESOLVE_H
#define TIPTOE_RESOLVE_H

#include "record/filters/loaded.h"

/* A file that is loaded twice, or a symbol that has versions, gives several. */
struct resolved {
	struct resolved_location {
		const struct loaded_file *file; /* NULL for a bare address */
		uint64_t addr,
			size; /* the size is the symbol's, or 0; a whole module has neither */
	} locations[MAX_CANDIDATES];
	unsigned int count; /* 0 if it is not loaded */
};

/* Finds location number @index. Reports one that is ambiguous or cannot be right, and returns -1. */
int resolve(const struct loaded *loaded, const struct locations *locations, size_t index,
	    struct resolved *resolved);

#endif
