/* SPDX-License-Identifier: MIT */
/* The modules of a trace, their symbols, and every mapping that they ever have. */
#ifndef TIPTOE_MODULE_TABLE_H
#define TIPTOE_MODULE_TABLE_H

#include <sys/queue.h>

#include "util/json.h"
#include "util/map.h"
#include "util/ranges.h"

struct symbol {
	SLIST_ENTRY(symbol) link;
	uint64_t addr; /* in the ELF file */
	uint64_t size;
	size_t serial;
	const struct module *module;
	char *name; /* demangled and printable */
	char *mangled; /* NULL if it is the same */
};

struct module {
	uint64_t id;
	json_t *description; /* as `info` gives it; it owns the text below, which may be "" */
	const char *name, *path, *build_id, *soname;
	uint64_t base, slide;
	uint64_t image_end; /* past its highest address, or 0 if that is not known */
	uint64_t text, text_size; /* that section, or zeros */
	uint64_t dynamic; /* the ELF address of that segment, or 0 */
	bool is_main;

	/* The table sets the rest. */
	bool is_anonymous;
	size_t index; /* from 0, for arrays about each module */
	uint64_t start, end; /* ELF addresses: of all of it, or of as much as is known */
	uint64_t code_start, code_end; /* of what is ever mapped as code */
	const struct module *file; /* the first that was loaded from the same file */
	struct ranges symbols;
	STAILQ_ENTRY(module) link;
};

struct mapping {
	uint64_t position; /* from which it holds, by any measure that never falls; 0 for always */
	uint64_t start, end;
	struct module *module;
	bool is_unloaded; /* the module has gone, though its addresses keep their names */
	uint64_t n; /* the instructions before it */
};

/* After module_table_finish() nothing changes it, so threads can share it. */
struct module_table {
	STAILQ_HEAD(, module) list;
	size_t count;
	struct map by_id;
	void *files;
	SLIST_HEAD(, symbol) symbols;
	size_t symbol_count;
	struct mapping *mappings; /* in order */
	size_t mapping_count, mapping_capacity;
	size_t longest_name; /* of a module and one of its symbols together */
};

void module_table_init(struct module_table *table);
void module_table_free(struct module_table *table);

/* Takes over its description. Of two with one id, the first counts. */
struct module *module_table_add(struct module_table *table, const struct module *module);
void module_table_add_mapping(struct module_table *table, struct mapping mapping);
/* @name is printable. Of two at one address, the later is shown. */
void module_table_add_symbol(struct module_table *table, const struct module *module,
			     const char *name, uint64_t addr, uint64_t size);
void module_table_finish(struct module_table *table);

/*
 * The first module that a user who typed @name means, or NULL. Sets each of them in @is_match, by
 * index, unless that is NULL.
 */
struct module *module_table_match(const struct module_table *table, const char *name,
				  bool *is_match);

#endif
