// SPDX-License-Identifier: MIT
#include "record/filters/loaded.h"

#include <stdlib.h>
#include <string.h>

#include "record/writing/code_modules.h"
#include "symbols/demangle.h"
#include "util/alloc.h"

/* A C++ name fits with or without its parameters. @word is a part that mangling leaves whole. */
static bool is_called(const char *own, const char *name, const char *word)
{
	char *demangled;
	bool fits;

	if (*own == *name && !strcmp(own, name))
		return true;
	if (own[0] != '_' || !strstr(own, word) || !(demangled = demangle(own)))
		return false;
	fits = match_demangled(demangled, name);
	free(demangled);
	return fits;
}

static void add_candidate(struct match *match, const struct image_symbol *symbol, enum fit fit)
{
	if (fit > match->symbol) {
		match->symbol = fit;
		match->count = 0;
	}
	for (unsigned int i = 0; i < match->count; i++)
		if (match->candidates[i]->addr == symbol->addr)
			return;
	if (fit == match->symbol && match->count < MAX_CANDIDATES)
		match->candidates[match->count++] = symbol;
}

static void match_symbol(struct match *match, const struct loaded_file *file, const char *name)
{
	const struct image *image = file->image;
	char *word = xasprintf("%.*s", (int)strcspn(name, ":<(~["), name);

	for (size_t i = 0; i < image->definition_count; i++) {
		const struct image_symbol *symbol = &image->definitions[i];

		if (!is_called(image->names + symbol->name, name, word))
			continue;
		if (file->map->is_program)
			add_candidate(match, symbol, FITS_IN_PROGRAM);
		else if (!symbol->is_local)
			add_candidate(match, symbol, FITS);
		else if (match->module || !match_is_loader(file->path))
			add_candidate(match, symbol, FITS_LOOSELY);
	}
	free(word);
}

static void match_location(struct match *match, const struct loaded_file *file,
			   const struct filter_location *location)
{
	if (location->syntax.module)
		match->module =
			match_module(file->path, file->image->soname, location->syntax.module);
	if (location->syntax.symbol &&
	    (match->module || !location->syntax.module || location->syntax.is_either))
		match_symbol(match, file, location->syntax.symbol);
}

static void remove_files(struct loaded *loaded, uint64_t start, uint64_t end,
			 bool (*is_gone)(const struct loaded_file *, uint64_t start, uint64_t end))
{
	size_t kept = 0;

	for (size_t i = 0; i < loaded->count; i++) {
		struct loaded_file *file = &loaded->files[i];

		if (!is_gone(file, start, end)) {
			loaded->files[kept++] = *file;
			continue;
		}
		free(file->map);
		free(file->path);
		free(file->matches);
	}
	loaded->count = kept;
}

/* A packer unmaps itself. A program that wants huge pages puts a copy of its code in the code's place. */
static bool is_unmapped(const struct loaded_file *file, uint64_t start, uint64_t end)
{
	return !file->map->is_program && file->map->start >= start && file->map->start < end &&
	       !image_code_around(file->image, start - file->slide, end - file->slide);
}

static bool is_displaced(const struct loaded_file *file, uint64_t start, uint64_t end)
{
	return (file->map->start >= start && file->map->start < end) ||
	       image_has_code_at(file->image, start - file->slide);
}

const struct loaded_file *loaded_program(const struct loaded *loaded)
{
	for (size_t i = 0; i < loaded->count; i++)
		if (loaded->files[i].map->is_program)
			return &loaded->files[i];
	return NULL;
}

const struct loaded_file *loaded_add(struct loaded *loaded, const struct stage_map *map,
				     const struct locations *locations)
{
	const uint64_t slide = module_placement(map).slide;
	struct loaded_file *file;
	bool is_program;

	for (size_t i = 0; i < loaded->count; i++)
		if (loaded->files[i].image == map->image && loaded->files[i].slide == slide)
			return NULL;
	remove_files(loaded, map->start, map->end,
		     module_has_no_file(map) ? is_unmapped : is_displaced);
	is_program = module_is_program(map, loaded_program(loaded));
	file = &ARRAY_ADD(loaded->files, loaded->count, loaded->capacity);
	*file = (struct loaded_file){
		.map = xmemdup(map, map->record.size),
		.image = map->image,
		.slide = slide,
		.path = map->is_vdso ? xstrdup("[vdso]") : module_path(map),
		.matches = xcalloc(locations->count, sizeof(*file->matches)),
	};
	file->map->is_program = is_program;
	for (size_t i = 0; i < locations->count; i++)
		match_location(&file->matches[i], file, &locations->all[i]);
	return file;
}

void loaded_unmap(struct loaded *loaded, uint64_t start, uint64_t end)
{
	remove_files(loaded, start, end, is_unmapped);
}

bool loaded_part(const struct loaded_file *file, size_t index, uint64_t *addr, uint64_t *size)
{
	const struct image *image = file->image;

	if (index >= (image->segment_count ?: 1))
		return false;
	*addr = image->segment_count ? file->slide + image->segments[index].addr : file->map->start;
	*size = image->segment_count ? image->segments[index].file_size :
				       file->map->end - file->map->start;
	return true;
}

const struct loaded_file *loaded_file_at(const struct loaded *loaded, uint64_t addr)
{
	uint64_t start, size;

	for (size_t i = loaded->count; i--;)
		for (size_t part = 0; loaded_part(&loaded->files[i], part, &start, &size); part++)
			if (addr - start < size)
				return &loaded->files[i];
	return NULL;
}

void loaded_destroy(struct loaded *loaded)
{
	remove_files(loaded, 0, UINT64_MAX, is_displaced);
	free(loaded->files);
}
