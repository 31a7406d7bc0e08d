/* SPDX-License-Identifier: MIT */
/* The code of one address space, and its module, map and symbol lines. @n is as in those lines. */
#ifndef TIPTOE_MODULES_H
#define TIPTOE_MODULES_H

#include <stdio.h>

#include "image/image.h"
#include "qbdt.h"
#include "uapi.h"

/* Starts zeroed. */
struct modules {
	struct code_module **all; /* those that are mapped */
	size_t count, capacity;
	unsigned int next_id;
	struct code_range *ranges; /* by address */
	size_t range_count, range_capacity;
};

/* Where @image is loaded, given one of its mappings. */
struct qbdt_module module_placement(const struct tiptoe_map *map, const struct image *image);

/* The file's path; for a member of an archive, ARCHIVE!/MEMBER. The caller frees it. */
char *module_path(const struct tiptoe_map *map, const struct image *image);

/* Takes over the caller's reference to @image. */
void modules_add_map(struct modules *modules, const struct tiptoe_map *map,
		     const struct image *image, FILE *meta, uint64_t n);

/* Names the function at @pc, if this is the first time that it runs. */
void modules_note_code(struct modules *modules, uint64_t pc, FILE *meta, uint64_t n);

/* Gives the function at @pc a name that its file does not, if it has none such yet. */
void modules_name_code(struct modules *modules, uint64_t pc, const char *name, FILE *meta,
		       uint64_t n);

/* As the lines have it. The names last until the next mapping, and may be NULL. */
struct code_place {
	const char *module, *symbol;
	uint64_t offset, symbol_offset;
};

struct code_place modules_place(const struct modules *modules, uint64_t pc);

void modules_destroy(struct modules *modules);

#endif
