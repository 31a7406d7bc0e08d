// SPDX-License-Identifier: MIT
#include "record/writing/code_modules.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "record/images/image_cache.h"
#include "record/writing/code_modules_internal.h"
#include "symbols/match.h"
#include "util/alloc.h"
#include "util/json.h"
#include "util/map.h"

/* The ELF address of the mapping's first byte. */
static bool find_address(const struct stage_map *map, uint64_t *addr)
{
	if (!map->is_copy)
		return image_address_of(map->image, map->offset, addr);
	*addr = map->image->segment_count ? map->image->segments->addr + map->offset : 0;
	return map->image->segment_count;
}

struct qbdt_module module_placement(const struct stage_map *map)
{
	struct qbdt_module module = { .start = map->start, .end = map->end, .name = map->path };
	uint64_t addr;

	if (find_address(map, &addr)) {
		module.slide = map->start - addr;
		module.base = module.start = module.slide + map->image->start;
		module.end = module.slide + map->image->end;
	} else if (map->is_on_disk) {
		module.base = module.slide = map->start - map->offset;
	}
	return module;
}

char *module_path(const struct stage_map *map)
{
	/* A file that the memory only claims to be. */
	if (map->is_copy)
		return xstrdup(map->image->segment_count ? map->path : "");
	return map->image->member ? xasprintf("%s!/%s", map->path, map->image->member) :
				    xstrdup(map->path);
}

bool module_has_no_file(const struct stage_map *map)
{
	return !map->is_on_disk && !map->is_vdso && !map->image->segment_count;
}

bool module_is_program(const struct stage_map *map, bool has_program)
{
	if (map->is_program)
		return map->image->role != IMAGE_STANDALONE;
	return map->image->role == IMAGE_PROGRAM && !has_program;
}

static const char *name_of(const struct stage_map *map, const char *path)
{
	if (map->is_vdso)
		return "[vdso]";
	if ((map->is_on_disk || map->is_copy) && *path)
		return basename(path);
	return ANONYMOUS_CODE;
}

/* What is unpacked into the program's place has the program's ELF addresses. */
static struct qbdt_module place(const struct modules *modules, const struct stage_map *map)
{
	struct qbdt_module placement = module_placement(map);

	if (!module_has_no_file(map))
		return placement;
	placement.base = placement.slide = map->start;
	if (map->start >= modules->program.base && map->start < modules->program.end)
		placement.slide = modules->program.slide;
	return placement;
}

struct code_module *modules_add(struct modules *modules, const struct stage_map *map)
{
	const struct qbdt_module placement = place(modules, map);
	struct code_module *module = xcalloc(1, sizeof(*module));
	json_t *build_id;
	/* The stage that names the trace has seen every file, and has set the flag by them. */
	const bool is_program = module_is_program(map, modules->has_program || map->names_trace) &&
				!(modules->has_program && module_has_no_file(map));

	module->id = modules->next_id++;
	module->image = map->image;
	module->base = placement.base;
	module->slide = placement.slide;
	module->path = module_path(map);
	module->name = name_of(map, module->path);
	module->named = xcalloc(map->image->symbol_count, sizeof(*module->named));
	ARRAY_ADD(modules->all, modules->count, modules->capacity) = module;
	modules->has_program |= is_program;
	if (is_program)
		modules->program = (struct qbdt_module){ placement.base, placement.slide,
							 .end = placement.end };

	build_id = json_hex_bytes(map->image->build_id_size ? map->image->build_id : NULL,
				  map->image->build_id_size);
	meta_write(
		modules->meta,
		&(struct meta_event){
			META_MODULE, .n = *modules->n,
			.module = { module->id, placement.base, placement.slide, module->name,
				    module->path, json_string_value(build_id), map->image->soname,
				    optional_if(map->image->segment_count, placement.end),
				    optional_if(map->image->text_size, map->image->text),
				    optional_if(map->image->text_size, map->image->text_size),
				    optional_if(map->image->dynamic, map->image->dynamic),
				    is_program } });
	json_decref(build_id);
	return module;
}

static struct code_module *get_module(struct modules *modules, const struct stage_map *map)
{
	const uint64_t slide = module_placement(map).slide;
	struct code_module *found = NULL;

	for (size_t i = 0; i < modules->count; i++) {
		struct code_module *module = modules->all[i];

		if (module->image != map->image || module->is_retired)
			continue;
		/* Anonymous memory may have grown, or a part of it may have had its rights changed. */
		if (module_has_no_file(map) ? module->base != map->start &&
						      modules_at(modules, map->start) != module :
					      module->slide != slide)
			module->needs_line |= map->image->segment_count;
		else if (map->image->segment_count ||
			 !strcmp(module->path, map->is_copy ? "" : map->path))
			found = module;
	}
	if (!found)
		return modules_add(modules, map);
	image_cache_put(map->image);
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
		map_free(&module->given_names, free);
		free(module->named);
		free(module->path);
		free(module);
	}
	modules->count = kept;
}

/* Of those that setting @range can split or remove. */
static void count_ranges(const struct modules *modules, struct code_range range, int by)
{
	struct range part;

	for_each_overlap(part, &modules->ranges, range.start - !!range.start,
			 range_end(range.end, 1))
		((struct code_module *)part.value)->ranges += by;
}

static void write_map(const struct modules *modules, struct code_range range, bool is_unloaded)
{
	meta_write(modules->meta, &(struct meta_event){ META_MAP, .n = *modules->n,
							.map = { range.module->id, range.start,
								 range.end, is_unloaded } });
	range.module->needs_line = range.module->is_unloaded = is_unloaded;
}

void modules_set_range(struct modules *modules, struct code_range range)
{
	const struct range old = ranges_from(&modules->ranges, range.start);

	if (old.value == range.module && old.start <= range.start && old.end >= range.end &&
	    !range.module->needs_line)
		return;
	/* The writer tells of new code by its bytes, and another module's may be the same. */
	if (old.end && old.start < range.end && range.module->image->symbol_count &&
	    (old.value != range.module || old.end < range.end))
		modules_check_again(modules);
	write_map(modules, range, false);
	count_ranges(modules, range, -1);
	ranges_set(&modules->ranges, range.start, range.end, range.module);
	count_ranges(modules, range, 1);
	drop_unmapped(modules);
}

void modules_add_map(struct modules *modules, const struct stage_map *map)
{
	const struct code_range range = { map->start, map->end, get_module(modules, map) };

	if (!code_copies_note_map(modules, range, module_has_no_file(map)))
		modules_set_range(modules, range);
}

void modules_unmap(struct modules *modules, uint64_t start, uint64_t size)
{
	const uint64_t end = start + roundup(size, getpagesize());

	for (struct range range = ranges_from(&modules->ranges, start);
	     range.value && range.start < end; range = ranges_from(&modules->ranges, range.end)) {
		struct code_module *module = range.value;

		if (module->image->segment_count && start <= module->slide + module->image->start &&
		    module->slide + module->image->end <= end && !module->is_unloaded)
			write_map(modules, (struct code_range){ range.start, range.end, module },
				  true);
	}
}

void modules_destroy(struct modules *modules)
{
	code_copies_destroy(modules);
	free(modules->checked);
	for (size_t i = 0; i < modules->count; i++)
		modules->all[i]->ranges = 0;
	drop_unmapped(modules);
	free(modules->all);
	ranges_free(&modules->ranges);
}
