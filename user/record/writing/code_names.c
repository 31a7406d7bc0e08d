// SPDX-License-Identifier: MIT
/* The symbol lines of an address space. */
#include <stdlib.h>
#include <string.h>

#include "record/images/image_cache.h"
#include "record/writing/code_modules_internal.h"
#include "symbols/match.h"
#include "util/map.h"

struct given_name {
	uint64_t addr, size;
	char name[];
};

static void write_symbol(const struct modules *modules, const struct code_module *module,
			 const char *name, uint64_t addr, uint64_t size)
{
	meta_write(modules->meta,
		   &(struct meta_event){ META_SYMBOL, .n = *modules->n,
					 .symbol = { module->id, addr, size, name } });
}

/* Returns whether there is one. */
static bool name_function(const struct modules *modules, struct code_module *module, uint64_t pc)
{
	const struct image_symbol *symbol = image_symbol_at(module->image, pc - module->slide);

	if (symbol && !module->named[symbol - module->image->symbols]) {
		module->named[symbol - module->image->symbols] = true;
		write_symbol(modules, module, module->image->names + symbol->name, symbol->addr,
			     symbol->size);
	}
	return symbol;
}

void modules_check_again(struct modules *modules)
{
	free(modules->checked);
	modules->checked = xcalloc(CHECKED_PCS, sizeof(*modules->checked));
}

void modules_check_code(struct modules *modules, uint64_t pc, const void *code, size_t size)
{
	struct code_module *module;

	code_copies_check(modules, pc, code, size);
	module = modules_at(modules, pc);
	if (module)
		name_function(modules, module, pc);
	modules->checked[pc % CHECKED_PCS] = pc;
}

/* Names hold for all of a module's life, so code that takes the place of named code gets another. */
static struct code_module *retire(struct modules *modules, uint64_t pc)
{
	const struct range range = ranges_from(&modules->ranges, pc);
	struct code_module *module = range.value;
	struct stage_map *map = xcalloc(1, sizeof(*map) + strlen(module->path) + 1);

	memcpy(map->path, module->path, strlen(module->path));
	map->start = module->base;
	map->image = image_cache_hold(module->image);
	module->is_retired = true;
	module = modules_add(modules, map);
	free(map);
	modules_set_range(modules, (struct code_range){ range.start, range.end, module });
	return module;
}

static bool is_anonymous(const struct code_module *module)
{
	return !module->image->segment_count && !strcmp(module->name, ANONYMOUS_CODE);
}

void modules_note_code(struct modules *modules, uint64_t pc)
{
	struct code_module *module = modules_at(modules, pc);
	const struct given_name *stub;

	if (!module || name_function(modules, module, pc))
		return;
	/* A stub is named after it has run, so its code has changed. */
	stub = map_get(&module->given_names, pc - module->slide);
	if (stub && stub->size && is_anonymous(module))
		retire(modules, pc);
}

void modules_name_code(struct modules *modules, uint64_t pc, uint64_t size, const char *name)
{
	struct code_module *module = modules_at(modules, pc);
	struct given_name *given =
		module ? map_get(&module->given_names, pc - module->slide) : NULL;

	if (!module || (given && (!size || !strcmp(given->name, name) || !is_anonymous(module))))
		return;
	if (given)
		module = retire(modules, pc);
	given = map_get_or_add(&module->given_names, pc - module->slide,
			       sizeof(*given) + strlen(name) + 1);
	given->size = size;
	memcpy(given->name, name, strlen(name));
	write_symbol(modules, module, name, given->addr, size);
}

struct code_location modules_locate(const struct modules *modules, uint64_t pc)
{
	const struct code_module *module = modules_at(modules, pc);
	const struct image_symbol *symbol;
	struct code_location location = {};

	if (!module)
		return location;
	location.module = module->name;
	location.offset = pc - module->slide;
	symbol = image_symbol_at(module->image, location.offset);
	if (symbol) {
		location.symbol = module->image->names + symbol->name;
		location.symbol_offset = location.offset - symbol->addr;
	}
	return location;
}
