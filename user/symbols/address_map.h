/* SPDX-License-Identifier: MIT */
/* Which module is at which address at one moment, and the names of addresses. */
#ifndef TIPTOE_ADDRESS_MAP_H
#define TIPTOE_ADDRESS_MAP_H

#include "symbols/module_table.h"

struct address_map {
	const struct module_table *modules;
	struct ranges ranges; /* to modules */
	size_t applied; /* of the table's mappings */
	const struct mapping **last_mappings; /* of each module so far, or NULL; by index */
};

struct location {
	const struct module *module; /* NULL if unknown */
	uint64_t offset; /* the ELF address */
	const struct symbol *symbol; /* NULL if unknown */
};

void address_map_init(struct address_map *map, const struct module_table *modules);
void address_map_free(struct address_map *map);

/* Moves forwards or backwards, so that the mappings before @position hold. */
void address_map_seek(struct address_map *map, uint64_t position);

/* Whether its code has been mapped, and neither unloaded nor covered by another file's since. */
bool address_map_has(const struct address_map *map, const struct module *module);

/* For an address that was in @module, which may be NULL or unmapped since. */
struct location location_in(const struct module *module, uint64_t addr);

/* Adds "loc" and "symbol" to @object, as far as they are known. */
void location_to_json(const struct location *location, json_t *object);

/* "libc.so.6+0x8a4c0 <memcpy+0x40>", or as much of it as is known, or the bare address. */
char *location_describe(const struct module *module, uint64_t addr);

/* "memcpy+0x40", or NULL. The caller frees these two. */
char *location_symbol_text(const struct location *location);

#endif
