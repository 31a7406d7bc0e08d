/* SPDX-License-Identifier: MIT */
/* Names for addresses: the modules of a trace, where they are mapped, and their functions. */
#ifndef TIPTOE_PLACES_H
#define TIPTOE_PLACES_H

#include <sys/queue.h>

#include "qbdt.h"
#include "read/meta.h"
#include "read/ranges.h"
#include "symbols/match.h"

struct symbol {
	SLIST_ENTRY(symbol) link;
	uint64_t addr; /* in the ELF file */
	uint64_t size;
	size_t serial;
	struct module *module;
	char *name; /* demangled and printable */
	char *mangled; /* NULL if it is the same */
};

struct module {
	uint64_t id;
	json_t *json; /* as a .meta line has it */
	const char *name, *path;
	uint64_t slide;
	uint64_t start, end; /* ELF addresses: of all of it, or of as much as is known */
	uint64_t code_start, code_end; /* of what is ever mapped as code */
	const struct module *file; /* the first that was loaded from the same file */
	const struct mapping *last_mapping; /* so far, or NULL */
	bool is_anonymous;
	bool is_named; /* by the last places_module_called() */
	bool is_selected; /* by --module */
	struct ranges symbols;
	uint64_t instructions; /* for whoever counts them */
	STAILQ_ENTRY(module) link;
};

struct mapping {
	uint64_t line_offset; /* in the .meta */
	uint64_t start, end;
	struct module *module;
	bool is_unloaded; /* the module has gone, though its addresses keep their names */
};

struct places {
	STAILQ_HEAD(, module) modules;
	void *modules_by_id, *files;
	SLIST_HEAD(, symbol) symbols;
	size_t symbol_count;
	struct mapping *mappings; /* of the whole trace, in order */
	size_t mapping_count, mapping_capacity, mappings_applied;
	struct ranges mapped; /* now */
	size_t longest_name; /* of a module and one of its symbols together */
	void **kept;
	size_t kept_count, kept_capacity;
};

struct place {
	struct module *module; /* NULL if unknown */
	uint64_t offset; /* the ELF address */
	const struct symbol *symbol; /* NULL if unknown */
};

void places_init(struct places *places);
void places_free(struct places *places);

/* Takes in the module, symbol or map line at @line_offset. */
void places_learn(struct places *places, const struct meta_line *line, uint64_t line_offset);

/* Sets @mapped from the map lines before @line_offset, and from the mappings of no line. */
void places_map_before(struct places *places, uint64_t line_offset);

/* For a trace without map lines: the addresses belong to @module throughout. */
void places_map_always(struct places *places, struct module *module, uint64_t start, uint64_t end);

/* Call it once, after the last symbol. Of two at one address, the later is shown. */
void places_settle(struct places *places);

/* @name is printable. */
void places_add_symbol(struct places *places, struct module *module, const char *name,
		       uint64_t addr, uint64_t size);

/* For a trace without a .meta: the module in its header. */
void places_learn_header(struct places *places, const struct qbdt_module *module);

struct place places_find(const struct places *places, uint64_t addr);

/* For an address that was in @module, which may be NULL or unmapped since. */
struct place place_in(struct module *module, uint64_t addr);

/* Sets @is_named in the modules that a user who typed @name means. Returns the first, or NULL. */
struct module *places_module_called(const struct places *places, const char *name);

/* The one that a trace's header describes: its first in scope, or else the program. May be NULL. */
struct module *places_header_module(const struct places *places, const struct qbdt_module *header);

/* Whether its code has been mapped, and neither unloaded nor covered by another file's since. */
bool module_is_loaded(const struct places *places, const struct module *module);

/* Frees @memory when @places is freed. */
void places_keep(struct places *places, void *memory);

/* Adds "loc" and "symbol" to @object, as far as they are known. */
void place_to_json(const struct place *place, json_t *object);

/* "libc.so.6+0x8a4c0 <memcpy+0x40>", or as much of it as is known, or the bare address. */
char *places_describe(const struct places *places, uint64_t addr);

/* The function of a QBDT_CALL record, or NULL. */
char *places_name_callee(const struct places *places, const struct qbdt_record *record);

/* "memcpy+0x40", or NULL. The caller frees these. */
char *place_symbol_text(const struct place *place);

#endif
