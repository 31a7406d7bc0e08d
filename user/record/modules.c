// SPDX-License-Identifier: MIT
#include "record/modules.h"

#include <stdlib.h>
#include <string.h>

#include "common/alloc.h"
#include "common/lines.h"
#include "common/tree.h"
#include "record/image_cache.h"

struct code_module {
	unsigned int id;
	unsigned int ranges;
	const struct image *image;
	uint64_t slide;
	char *path;
	const char *name;
	bool *named; /* for each symbol of the image */
	void *given_names; /* a tree */
};

struct given_name {
	uint64_t addr;
	const char *name;
};

struct code_range {
	uint64_t start, end;
	struct code_module *module;
};

struct qbdt_module module_placement(const struct tiptoe_map *map, const struct image *image)
{
	struct qbdt_module module = { .start = map->start, .end = map->end, .name = map->path };
	uint64_t addr;

	if (image_address_of(image, map->offset, &addr)) {
		module.slide = map->start - addr;
		module.base = module.start = module.slide + image->start;
		module.end = module.slide + image->end;
	} else if (map->record.flags & TIPTOE_MAP_ON_DISK) {
		module.base = module.slide = map->start - map->offset;
	}
	return module;
}

char *module_path(const struct tiptoe_map *map, const struct image *image)
{
	return image->member ? xasprintf("%s!/%s", map->path, image->member) : xstrdup(map->path);
}

static const char *name_of(const struct tiptoe_map *map, const char *path)
{
	if (map->record.flags & TIPTOE_MAP_VDSO)
		return "[vdso]";
	if (map->record.flags & TIPTOE_MAP_ON_DISK && map->path[0])
		return basename(path);
	return "[anon]";
}

static struct code_module *get_module(struct modules *modules, const struct tiptoe_map *map,
				      const struct image *image, FILE *meta, uint64_t n)
{
	struct qbdt_module placement = module_placement(map, image);
	struct code_module *module;

	for (size_t i = 0; i < modules->count; i++) {
		module = modules->all[i];
		if (module->image == image && module->slide == placement.slide &&
		    (image->segment_count || !strcmp(module->path, map->path))) {
			image_cache_put(image);
			return module;
		}
	}
	module = xcalloc(1, sizeof(*module));
	module->id = modules->next_id++;
	module->image = image;
	module->slide = placement.slide;
	module->path = module_path(map, image);
	module->name = name_of(map, module->path);
	module->named = xcalloc(image->symbol_count, sizeof(*module->named));
	modules->all = xgrow(modules->all, &modules->capacity, modules->count + 1, sizeof(void *));
	modules->all[modules->count++] = module;

	line_write(meta,
		   json_pack("{ss so si so so so so* so so* sb}", "type", "module", "n",
			     line_number(n), "id", module->id, "name", line_string(module->name),
			     "path", line_string(module->path), "base", line_hex(placement.base),
			     "end", image->segment_count ? line_hex(placement.end) : NULL, "slide",
			     line_hex(placement.slide), "build_id",
			     image->build_id_size ?
				     line_bytes(image->build_id, image->build_id_size) :
				     NULL,
			     "main", map->record.flags & TIPTOE_MAP_PROGRAM));
	return module;
}

static void drop_unmapped(struct modules *modules)
{
	size_t kept = 0;

	for (size_t i = 0; i < modules->count; i++) {
		struct code_module *module = modules->all[i];

		if (module->ranges) {
			modules->all[kept++] = module;
			continue;
		}
		image_cache_put(module->image);
		tdestroy(module->given_names, free);
		free(module->named);
		free(module->path);
		free(module);
	}
	modules->count = kept;
}

/* The index of the first range that ends after @addr. */
static size_t range_after(const struct modules *modules, uint64_t addr)
{
	size_t low = 0, high = modules->range_count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (modules->ranges[middle].end > addr)
			high = middle;
		else
			low = middle + 1;
	}
	return low;
}

/* Puts @range in, and keeps what sticks out on either side of those that it overlaps. */
static void replace_ranges(struct modules *modules, size_t first, struct code_range range)
{
	struct code_range parts[3], *ranges = modules->ranges;
	size_t last = first, count = 0;

	while (last < modules->range_count && ranges[last].start < range.end)
		ranges[last++].module->ranges--;
	if (last > first && ranges[first].start < range.start)
		parts[count++] = (struct code_range){ ranges[first].start, range.start,
						      ranges[first].module };
	parts[count++] = range;
	if (last > first && ranges[last - 1].end > range.end)
		parts[count++] = (struct code_range){ range.end, ranges[last - 1].end,
						      ranges[last - 1].module };

	ranges = modules->ranges = xgrow(ranges, &modules->range_capacity,
					 modules->range_count + count, sizeof(*ranges));
	memmove(ranges + first + count, ranges + last,
		(modules->range_count - last) * sizeof(*ranges));
	modules->range_count += count - (last - first);
	for (size_t i = 0; i < count; i++) {
		ranges[first + i] = parts[i];
		parts[i].module->ranges++;
	}
}

void modules_add_map(struct modules *modules, const struct tiptoe_map *map,
		     const struct image *image, FILE *meta, uint64_t n)
{
	struct code_module *module = get_module(modules, map, image, meta, n);
	size_t first = range_after(modules, map->start);

	if (first < modules->range_count && modules->ranges[first].module == module &&
	    modules->ranges[first].start <= map->start && modules->ranges[first].end >= map->end)
		return;
	line_write(meta,
		   json_pack("{ss so si so so}", "type", "map", "n", line_number(n), "module",
			     module->id, "start", line_hex(map->start), "end", line_hex(map->end)));
	replace_ranges(modules, first, (struct code_range){ map->start, map->end, module });
	drop_unmapped(modules);
}

static struct code_module *module_at(const struct modules *modules, uint64_t pc)
{
	size_t index = range_after(modules, pc);

	if (index == modules->range_count || modules->ranges[index].start > pc)
		return NULL;
	return modules->ranges[index].module;
}

static void write_symbol(const struct code_module *module, const char *name, uint64_t addr,
			 uint64_t size, FILE *meta, uint64_t n)
{
	line_write(meta, json_pack("{ss so si so so so}", "type", "symbol", "n", line_number(n),
				   "module", module->id, "name", line_string(name), "addr",
				   line_hex(addr), "size", line_number(size)));
}

void modules_note_code(struct modules *modules, uint64_t pc, FILE *meta, uint64_t n)
{
	struct code_module *module = module_at(modules, pc);
	const struct image_symbol *symbol =
		module ? image_symbol_at(module->image, pc - module->slide) : NULL;

	if (!symbol || module->named[symbol - module->image->symbols])
		return;
	module->named[symbol - module->image->symbols] = true;
	write_symbol(module, module->image->names + symbol->name, symbol->addr, symbol->size, meta,
		     n);
}

void modules_name_code(struct modules *modules, uint64_t pc, const char *name, FILE *meta,
		       uint64_t n)
{
	struct code_module *module = module_at(modules, pc);
	struct given_name *given =
		module ? tree_get(&module->given_names, pc - module->slide, sizeof(*given)) : NULL;

	if (!given || given->name)
		return;
	given->name = name;
	write_symbol(module, name, given->addr, 0, meta, n);
}

struct code_place modules_place(const struct modules *modules, uint64_t pc)
{
	const struct code_module *module = module_at(modules, pc);
	const struct image_symbol *symbol;
	struct code_place place = {};

	if (!module)
		return place;
	place.module = module->name;
	place.offset = pc - module->slide;
	symbol = image_symbol_at(module->image, place.offset);
	if (symbol) {
		place.symbol = module->image->names + symbol->name;
		place.symbol_offset = place.offset - symbol->addr;
	}
	return place;
}

void modules_destroy(struct modules *modules)
{
	for (size_t i = 0; i < modules->count; i++)
		modules->all[i]->ranges = 0;
	drop_unmapped(modules);
	free(modules->all);
	free(modules->ranges);
}
