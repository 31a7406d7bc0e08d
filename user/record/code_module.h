/* SPDX-License-Identifier: MIT */
/* What modules.c, code_copies.c and code_names.c share. */
#ifndef TIPTOE_CODE_MODULE_H
#define TIPTOE_CODE_MODULE_H

#include "record/modules.h"

struct code_module {
	unsigned int id;
	unsigned int ranges; /* and copies */
	bool is_unloaded; /* by its last map line */
	bool needs_line; /* it was unloaded, or loaded elsewhere, since it was last mapped */
	bool is_retired; /* its given names no longer hold */
	const struct image *image;
	uint64_t slide;
	char *path;
	const char *name;
	bool *named; /* for each symbol of the image */
	void *given_names; /* a tree */
};

struct code_range {
	uint64_t start, end;
	struct code_module *module;
};

/* Either may be NULL. */
const struct code_range *modules_range_at(const struct modules *modules, uint64_t pc);
struct code_module *modules_at(const struct modules *modules, uint64_t pc);

/* Takes over a reference to @image. The module lasts only if it is given a range next. */
struct code_module *modules_add(struct modules *modules, const struct tiptoe_map *map,
				const struct image *image, struct meta_writer *meta, uint64_t n);
void modules_set_range(struct modules *modules, struct code_range range, struct meta_writer *meta,
		       uint64_t n);

/* From now on, each address gets modules_check_code() once more. */
void modules_check_again(struct modules *modules);

/* Before @range is set. Returns true if it is a copy that is known already. */
bool copies_note_map(struct modules *modules, struct code_range range, bool has_no_file,
		     struct meta_writer *meta, uint64_t n);
void copies_check(struct modules *modules, uint64_t pc, const void *code, size_t size,
		  struct meta_writer *meta, uint64_t n);
void copies_destroy(struct modules *modules);

#endif
