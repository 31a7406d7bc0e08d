// SPDX-License-Identifier: MIT
#include "record/modules.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "util/alloc.h"
#include "util/json.h"
#include "util/tree.h"
#include "record/code_module.h"
#include "record/image_cache.h"
#include "symbols/match.h"

/* The ELF address of the mapping's first byte. */
static bool find_address(const struct tiptoe_map *map, const struct image *image, uint64_t *addr)
{
	if (!(map->record.flags & TIPTOE_MAP_COPY))
		return image_address_of(image, map->offset, addr);
	*addr = image->segment_count ? image->segments->addr + map->offset : 0;
	return image->segment_count;
}

struct qbdt_module module_placement(const struct tiptoe_map *map, const struct image *image)
{
	struct qbdt_module module = { .start = map->start, .end = map->end, .name = map->path };
	uint64_t addr;

	if (find_address(map, image, &addr)) {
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
	/* A file that the memory only claims to be. */
	if (map->record.flags & TIPTOE_MAP_COPY)
		return xstrdup(image->segment_count ? map->path : "");
	return image->member ? xasprintf("%s!/%s", map->path, image->member) : xstrdup(map->path);
}

bool module_has_no_file(const struct tiptoe_map *map, const struct image *image)
{
	return !(map->record.flags & (TIPTOE_MAP_ON_DISK | TIPTOE_MAP_VDSO)) &&
	       !image->segment_count;
}

bool module_is_program(const struct tiptoe_map *map, const struct image *image, bool has_program)
{
	if (map->record.flags & TIPTOE_MAP_PROGRAM)
		return image->role != IMAGE_STANDALONE;
	return image->role == IMAGE_PROGRAM && !has_program;
}

static const char *name_of(const struct tiptoe_map *map, const char *path)
{
	if (map->record.flags & TIPTOE_MAP_VDSO)
		return "[vdso]";
	if (map->record.flags & (TIPTOE_MAP_ON_DISK | TIPTOE_MAP_COPY) && *path)
		return basename(path);
	return ANONYMOUS_CODE;
}

struct code_module *modules_add(struct modules *modules, const struct tiptoe_map *map,
				const struct image *image, struct meta_writer *meta, uint64_t n)
{
	const struct qbdt_module placement = module_placement(map, image);
	struct code_module *module = xcalloc(1, sizeof(*module));
	json_t *build_id;
	/* The stage that names the trace has seen every file, and has set the flag by them. */
	const bool is_program =
		module_is_program(map, image,
				  modules->has_program || map->record.flags & MAP_NAMES_TRACE) &&
		!(modules->has_program && module_has_no_file(map, image));

	module->id = modules->next_id++;
	module->image = image;
	module->slide = placement.slide;
	module->path = module_path(map, image);
	module->name = name_of(map, module->path);
	module->named = xcalloc(image->symbol_count, sizeof(*module->named));
	modules->all = xgrow(modules->all, &modules->capacity, modules->count + 1, sizeof(void *));
	modules->all[modules->count++] = module;
	modules->has_program |= is_program;

	build_id =
		json_hex_bytes(image->build_id_size ? image->build_id : NULL, image->build_id_size);
	meta_write(meta,
		   &(struct meta_event){
			   META_MODULE, .n = n,
			   .module = { module->id, placement.base, placement.slide, module->name,
				       module->path, json_string_value(build_id), image->soname,
				       optional_if(image->segment_count, placement.end),
				       optional_if(image->text_size, image->text),
				       optional_if(image->text_size, image->text_size),
				       is_program } });
	json_decref(build_id);
	return module;
}

static struct code_module *get_module(struct modules *modules, const struct tiptoe_map *map,
				      const struct image *image, struct meta_writer *meta,
				      uint64_t n)
{
	const uint64_t slide = module_placement(map, image).slide;
	struct code_module *found = NULL;

	for (size_t i = 0; i < modules->count; i++) {
		struct code_module *module = modules->all[i];

		if (module->image != image || module->is_retired)
			continue;
		if (module->slide != slide)
			module->needs_line |= image->segment_count;
		else if (image->segment_count ||
			 !strcmp(module->path,
				 map->record.flags & TIPTOE_MAP_COPY ? "" : map->path))
			found = module;
	}
	if (!found)
		return modules_add(modules, map, image, meta, n);
	image_cache_put(image);
	return found;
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

const struct code_range *modules_range_at(const struct modules *modules, uint64_t pc)
{
	size_t index = range_after(modules, pc);

	if (index == modules->range_count || modules->ranges[index].start > pc)
		return NULL;
	return &modules->ranges[index];
}

struct code_module *modules_at(const struct modules *modules, uint64_t pc)
{
	const struct code_range *range = modules_range_at(modules, pc);

	return range ? range->module : NULL;
}

static void write_map(struct code_range range, bool is_unloaded, struct meta_writer *meta,
		      uint64_t n)
{
	meta_write(meta, &(struct meta_event){ META_MAP, .n = n,
					       .map = { range.module->id, range.start, range.end,
							is_unloaded } });
	range.module->needs_line = range.module->is_unloaded = is_unloaded;
}

void modules_set_range(struct modules *modules, struct code_range range, struct meta_writer *meta,
		       uint64_t n)
{
	size_t first = range_after(modules, range.start);
	const struct code_range old =
		first < modules->range_count ? modules->ranges[first] : (struct code_range){};

	if (old.module == range.module && old.start <= range.start && old.end >= range.end &&
	    !range.module->needs_line)
		return;
	/* The writer tells of new code by its bytes, and another module's may be the same. */
	if (old.end && old.start < range.end && range.module->image->symbol_count &&
	    (old.module != range.module || old.end < range.end))
		modules_check_again(modules);
	write_map(range, false, meta, n);
	replace_ranges(modules, first, range);
	drop_unmapped(modules);
}

void modules_add_map(struct modules *modules, const struct tiptoe_map *map,
		     const struct image *image, struct meta_writer *meta, uint64_t n)
{
	const struct code_range range = { map->start, map->end,
					  get_module(modules, map, image, meta, n) };

	if (!copies_note_map(modules, range, module_has_no_file(map, range.module->image), meta, n))
		modules_set_range(modules, range, meta, n);
}

void modules_unmap(struct modules *modules, uint64_t start, uint64_t size, struct meta_writer *meta,
		   uint64_t n)
{
	const uint64_t end = start + roundup(size, getpagesize());

	for (size_t i = range_after(modules, start);
	     i < modules->range_count && modules->ranges[i].start < end; i++) {
		const struct code_module *module = modules->ranges[i].module;

		if (module->image->segment_count && start <= module->slide + module->image->start &&
		    module->slide + module->image->end <= end && !module->is_unloaded)
			write_map(modules->ranges[i], true, meta, n);
	}
}

void modules_destroy(struct modules *modules)
{
	copies_destroy(modules);
	free(modules->checked);
	for (size_t i = 0; i < modules->count; i++)
		modules->all[i]->ranges = 0;
	drop_unmapped(modules);
	free(modules->all);
	free(modules->ranges);
}
