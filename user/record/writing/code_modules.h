/* SPDX-License-Identifier: MIT */
/* The code of one address space, and its module, map and symbol lines. */
#ifndef TIPTOE_CODE_MODULES_H
#define TIPTOE_CODE_MODULES_H

#include "qbdt.h"
#include "record/chunks.h"
#include "trace/meta_writer.h"
#include "util/ranges.h"

#define CHECKED_PCS 16384

/* Starts zeroed, but for the first two. */
struct modules {
	struct meta_writer *meta;
	const uint64_t *n; /* the trace's count of instructions, which each line gets */
	struct code_module **all; /* those that are mapped */
	size_t count, capacity;
	unsigned int next_id;
	struct ranges ranges; /* to modules */
	bool has_program;
	struct qbdt_module program; /* its placement, without a name */
	struct code_copy *copies;
	size_t copy_count, copy_capacity;
	uint64_t *checked; /* CHECKED_PCS recent ones; NULL until an address changes hands */
};

/* Where an image is loaded, given one of its mappings. */
struct qbdt_module module_placement(const struct stage_map *map);

/* The file's path; for a member of an archive, ARCHIVE!/MEMBER. The caller frees it. */
char *module_path(const struct stage_map *map);

/* Anonymous memory, or a file that is neither on disk nor ELF. */
bool module_has_no_file(const struct stage_map *map);

/* The kernel takes the loader for the program, if the program is only its argument. */
bool module_is_program(const struct stage_map *map, bool has_program);

/* Takes over the caller's reference to the image. */
void modules_add_map(struct modules *modules, const struct stage_map *map);

/* After munmap(): says so of each module that lay wholly in those pages. */
void modules_unmap(struct modules *modules, uint64_t start, uint64_t size);

/* Whether an instruction at @pc needs modules_check_code(), even if the trace has had its bytes. */
static inline bool modules_want_code(const struct modules *modules, uint64_t pc)
{
	return modules->checked && modules->checked[pc % CHECKED_PCS] != pc;
}

void modules_check_code(struct modules *modules, uint64_t pc, const void *code, size_t size);

/* Names the function at @pc, if this is the first time that it runs. */
void modules_note_code(struct modules *modules, uint64_t pc);

/* Gives the code at @pc a name that its file does not, if it has none such yet. @size may be 0. */
void modules_name_code(struct modules *modules, uint64_t pc, uint64_t size, const char *name);

/* As the lines have it. The names last until the next mapping, and may be NULL. */
struct code_location {
	const char *module, *symbol;
	uint64_t offset, symbol_offset;
};

struct code_location modules_locate(const struct modules *modules, uint64_t pc);

void modules_destroy(struct modules *modules);

#endif
