/* SPDX-License-Identifier: MIT */
/* The files that one process has mapped as code, and what each has of the locations that were named. */
#ifndef TIPTOE_LOADED_H
#define TIPTOE_LOADED_H

#include "record/chunks.h"
#include "record/filters/filter_location.h"
#include "symbols/image.h"
#include "symbols/match.h"

#define MAX_CANDIDATES 8

/* What one file has of one location. */
struct match {
	enum fit module, symbol;
	const struct image_symbol *candidates[MAX_CANDIDATES];
	unsigned int count;
};

struct loaded_file {
	struct stage_map *map; /* its first mapping, with @is_program if it is that */
	const struct image *image;
	uint64_t slide;
	char *path; /* with the member, for one in an archive */
	struct match *matches; /* for each location */
};

/* Starts zeroed. */
struct loaded {
	struct loaded_file *files;
	size_t count, capacity;
};

/* The image must outlive @loaded. Returns the file if it is new, until the next change; else NULL. */
const struct loaded_file *loaded_add(struct loaded *loaded, const struct stage_map *map,
				     const struct locations *locations);

/* A file is gone when its first mapping's first page is, unless that befalls its code alone. */
void loaded_unmap(struct loaded *loaded, uint64_t start, uint64_t end);

/* NULL if it is not loaded. */
const struct loaded_file *loaded_program(const struct loaded *loaded);
const struct loaded_file *loaded_file_at(const struct loaded *loaded, uint64_t addr);

/* Gives the file's part number @index, if it has one. Other files may lie between its parts. */
bool loaded_part(const struct loaded_file *file, size_t index, uint64_t *addr, uint64_t *size);
void loaded_destroy(struct loaded *loaded);

#endif
