// SPDX-License-Identifier: MIT
#include "record/loaded.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "common/alloc.h"
#include "read/demangle.h"
#include "record/modules.h"

/* Whether @name is the end of @path, from a slash on. */
static bool ends_path(const char *path, const char *name)
{
	size_t length = strlen(name), path_length = strlen(path);
	const char *tail = path + path_length - length;

	return length <= path_length && !strcmp(tail, name) && (tail == path || tail[-1] == '/');
}

static bool is_but_for_case_or_version(const char *own, const char *name)
{
	size_t length = strlen(name);

	return own && !strncasecmp(own, name, length) &&
	       (!own[length] || (own[length] == '.' && isdigit((unsigned char)own[length + 1])));
}

static enum fit module_fit(const struct loaded_file *file, const char *name)
{
	const char *soname = file->image->soname;
	char *real = strchr(name, '/') ? realpath(name, NULL) : NULL;
	bool same_file = real && !strcmp(real, file->path);

	free(real);
	if (same_file || ends_path(file->path, name) || (soname && !strcmp(soname, name)))
		return FITS;
	if (is_but_for_case_or_version(basename(file->path), name) ||
	    is_but_for_case_or_version(soname, name))
		return FITS_LOOSELY;
	return FITS_NOT;
}

/* A C++ name fits with or without its parameters. @word is a part that mangling leaves whole. */
static bool is_called(const char *own, const char *name, const char *word)
{
	size_t length = strlen(name);
	char *demangled;
	bool fits;

	if (*own == *name && !strcmp(own, name))
		return true;
	if (own[0] != '_' || own[1] != 'Z' || !strstr(own, word) || !(demangled = demangle(own)))
		return false;
	/* gcc moves a function's rare paths out of it, under its name with a suffix. */
	fits = !strncmp(demangled, name, length) &&
	       (!demangled[length] || (demangled[length] == '(' && !strstr(own, ".cold")));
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

/* It is mapped before the libraries, and has private copies of many of their functions. */
static bool is_loader(const struct loaded_file *file)
{
	return !strncmp(basename(file->path), "ld-", 3) ||
	       !strncmp(basename(file->path), "linker", 6);
}

static void match_symbol(struct match *match, const struct loaded_file *file, const char *name)
{
	const struct image *image = file->image;
	char *word = xasprintf("%.*s", (int)strcspn(name, ":<(~"), name);

	for (size_t i = 0; i < image->definition_count; i++) {
		const struct image_symbol *symbol = &image->definitions[i];

		if (!is_called(image->names + symbol->name, name, word))
			continue;
		if (file->map->record.flags & TIPTOE_MAP_PROGRAM)
			add_candidate(match, symbol, FITS_IN_PROGRAM);
		else if (!symbol->is_local)
			add_candidate(match, symbol, FITS);
		else if (match->module || !is_loader(file))
			add_candidate(match, symbol, FITS_LOOSELY);
	}
	free(word);
}

static void match_location(struct match *match, const struct loaded_file *file,
			   const struct location *location)
{
	if (location->module)
		match->module = module_fit(file, location->module);
	if (location->symbol && (match->module || !location->module || location->is_either))
		match_symbol(match, file, location->symbol);
}

const struct loaded_file *loaded_add(struct loaded *loaded, const struct tiptoe_map *map,
				     const struct image *image, const struct locations *locations)
{
	struct qbdt_module placement = module_placement(map, image);
	struct loaded_file *file;

	for (size_t i = 0; i < loaded->count; i++)
		if (loaded->files[i].image == image &&
		    loaded->files[i].placement.slide == placement.slide)
			return NULL;
	loaded_unmap(loaded, map->start, map->end);
	loaded->files = xgrow(loaded->files, &loaded->capacity, loaded->count + 1, sizeof(*file));
	file = &loaded->files[loaded->count++];
	*file = (struct loaded_file){
		.map = memcpy(xcalloc(map->record.size, 1), map, map->record.size),
		.image = image,
		.placement = placement,
		.path = map->record.flags & TIPTOE_MAP_VDSO ? xstrdup("[vdso]") :
							      module_path(map, image),
		.matches = xcalloc(locations->count, sizeof(*file->matches)),
	};
	file->placement.name = file->path;
	for (size_t i = 0; i < locations->count; i++)
		match_location(&file->matches[i], file, &locations->all[i]);
	return file;
}

void loaded_unmap(struct loaded *loaded, uint64_t start, uint64_t end)
{
	size_t kept = 0;

	for (size_t i = 0; i < loaded->count; i++) {
		struct loaded_file *file = &loaded->files[i];

		if (file->map->start < start || file->map->start >= end) {
			loaded->files[kept++] = *file;
			continue;
		}
		free(file->map);
		free(file->path);
		free(file->matches);
	}
	loaded->count = kept;
}

bool loaded_part(const struct loaded_file *file, size_t index, uint64_t *addr, uint64_t *size)
{
	const struct image *image = file->image;

	if (index >= (image->segment_count ?: 1))
		return false;
	*addr = image->segment_count ? file->placement.slide + image->segments[index].addr :
				       file->map->start;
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
	loaded_unmap(loaded, 0, UINT64_MAX);
	free(loaded->files);
}
