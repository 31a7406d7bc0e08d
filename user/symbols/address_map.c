// SPDX-License-Identifier: MIT
#include "symbols/address_map.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "util/alloc.h"

void address_map_init(struct address_map *map, const struct module_table *modules)
{
	*map = (struct address_map){ modules,
				     .last_mappings = xcalloc(modules->count, sizeof(void *)) };
	address_map_seek(map, 0);
}

void address_map_free(struct address_map *map)
{
	ranges_free(&map->ranges);
	free(map->last_mappings);
}

static bool is_before(const struct mapping *mapping, uint64_t position)
{
	return !mapping->position || mapping->position < position;
}

void address_map_seek(struct address_map *map, uint64_t position)
{
	const struct module_table *modules = map->modules;

	if (map->applied && !is_before(&modules->mappings[map->applied - 1], position)) {
		map->applied = map->ranges.count = 0;
		memset(map->last_mappings, 0, modules->count * sizeof(void *));
	}
	for (; map->applied < modules->mapping_count; map->applied++) {
		const struct mapping *mapping = &modules->mappings[map->applied];

		if (!is_before(mapping, position))
			break;
		ranges_set(&map->ranges, mapping->start, mapping->end, mapping->module);
		if (mapping->module)
			map->last_mappings[mapping->module->index] = mapping;
	}
}

static bool is_covered(const struct address_map *map, const struct module *module, uint64_t addr)
{
	const struct module *owner = ranges_get(&map->ranges, addr);

	return owner && owner != module && !owner->is_anonymous;
}

bool address_map_has(const struct address_map *map, const struct module *module)
{
	const struct mapping *last = map->last_mappings[module->index];

	/* [anon] is many mappings, so the fate of one says nothing. */
	return last && !last->is_unloaded &&
	       (module->is_anonymous ||
		(!is_covered(map, module, last->start) && !is_covered(map, module, last->end - 1)));
}

struct location location_in(const struct module *module, uint64_t addr)
{
	struct location location = { .module = module };

	if (module) {
		location.offset = addr - module->slide;
		location.symbol = ranges_get(&module->symbols, location.offset);
	}
	return location;
}

char *location_symbol_text(const struct location *location)
{
	const struct symbol *symbol = location->symbol;

	if (!symbol)
		return NULL;
	if (location->offset == symbol->addr)
		return xstrdup(symbol->name);
	return xasprintf("%s+0x%" PRIx64, symbol->name, location->offset - symbol->addr);
}

void location_to_json(const struct location *location, json_t *object)
{
	char *symbol = location_symbol_text(location);

	if (location->module)
		json_put(object, "loc",
			 json_sprintf("%s+0x%" PRIx64, location->module->name, location->offset));
	json_put(object, "symbol", json_string(symbol));
	free(symbol);
}

char *location_describe(const struct module *module, uint64_t addr)
{
	const struct location location = location_in(module, addr);
	char *symbol = location_symbol_text(&location), *text;

	if (!module)
		return xasprintf("0x%" PRIx64, addr);
	text = xasprintf("%s+0x%" PRIx64 "%s%s%s", module->name, location.offset,
			 symbol ? " <" : "", symbol ?: "", symbol ? ">" : "");
	free(symbol);
	return text;
}
