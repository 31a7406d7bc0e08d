/* SPDX-License-Identifier: MIT */
/* What code_modules.c, code_copies.c and code_names.c share. */
#ifndef TIPTOE_CODE_MODULES_INTERNAL_H
#define TIPTOE_CODE_MODULES_INTERNAL_H

#include "record/writing/code_modules.h"
#include "symbols/image.h"

struct code_module {
	unsigned int id;
	unsigned int ranges; /* and copies */
	bool is_unloaded; /* by its last map line */
	bool needs_line; /* it was unloaded, or loaded elsewhere, since it was last mapped */
	bool is_retired; /* its given names no longer hold */
	const struct image *image;
	uint64_t base, slide;
	char *path;
	const char *name;
	bool *named; /* for each symbol of the image */
	struct map given_names;
};

struct code_range {
	uint64_t start, end;
	struct code_module *module;
};

/* May be NULL. */
static inline struct code_module *modules_at(const struct modules *modules, uint64_t pc)
{
	return ranges_get(&modules->ranges, pc);
}

/* Takes over a reference to the image. The module lasts only if it is given a range next. */
struct code_module *modules_add(struct modules *modules, const struct stage_map *map);
void modules_set_range(struct modules *modules, struct code_range range);

/* From now on, each address gets modules_check_code() once more. */
void modules_check_again(struct modules *modules);

/* Before @range is set. Returns true if it is a copy that is known already. */
bool code_copies_note_map(struct modules *modules, struct code_range range, bool has_no_file);
void code_copies_check(struct modules *modules, uint64_t pc, const void *code, size_t size);
void code_copies_destroy(struct modules *modules);

#endif
