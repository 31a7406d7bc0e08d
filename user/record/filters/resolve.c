// SPDX-License-Identifier: MIT
#include "record/filters/resolve.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "arch/arch.h"
#include "record/filters/suggest.h"
#include "util/alloc.h"

#define USER_ADDRESS_BITS 48
#define LARGEST_FILE (UINT64_C(1) << 32)

struct resolving {
	const struct loaded *loaded;
	const struct locations *locations;
	const struct filter_location *location;
	size_t index;
	struct resolved *resolved;
};

static void add_location(struct resolving *search, const struct loaded_file *file, uint64_t addr,
			 uint64_t size)
{
	struct resolved *resolved = search->resolved;

	if (resolved->count < MAX_CANDIDATES)
		resolved->locations[resolved->count++] =
			(struct resolved_location){ file, addr, size };
}

/* The files that fit best: by their names, or else by the symbols that they define. */
static void find_best_files(struct resolving *search, bool by_name)
{
	enum fit best = FITS_NOT;

	for (size_t i = 0; i < search->loaded->count; i++) {
		const struct loaded_file *file = &search->loaded->files[i];
		const struct match *match = &file->matches[search->index];
		const enum fit fit = by_name ? match->module : match->symbol;

		if (fit > best) {
			best = fit;
			search->resolved->count = 0;
		}
		if (fit && fit == best)
			add_location(search, file, 0, 0);
	}
}

static bool are_one_file(const struct resolved *resolved)
{
	for (unsigned int i = 1; i < resolved->count; i++)
		if (resolved->locations[i].file->image != resolved->locations[0].file->image)
			return false;
	return true;
}

static int find_modules(struct resolving *search)
{
	const struct resolved *resolved = search->resolved;

	find_best_files(search, true);
	if (are_one_file(resolved))
		return 0;
	report_error("%s: '%s' could be any of these:", search->location->option,
		     search->location->syntax.module);
	for (unsigned int i = 0; i < resolved->count; i++)
		report_note("  %s", resolved->locations[i].file->path);
	return report_hint("give enough of its path to tell them apart");
}

/* A library may export one name in several versions, and a caller of any of them is meant. */
static bool are_versions(const struct loaded_file *file, const struct match *match)
{
	const char *names = file->image->names;

	for (unsigned int i = 0; i < match->count; i++)
		if (match->candidates[i]->is_local ||
		    strcmp(names + match->candidates[i]->name,
			   names + match->candidates[0]->name) != 0)
			return false;
	return true;
}

static int report_candidates(const struct resolving *search, const struct resolved *files)
{
	report_error("%s: '%s' could be any of these:", search->location->option,
		     search->location->syntax.symbol);
	for (unsigned int i = 0; i < files->count; i++) {
		const struct loaded_file *file = files->locations[i].file;
		const struct match *match = &file->matches[search->index];

		for (unsigned int j = 0; j < match->count; j++)
			report_note("  %s+0x%" PRIx64 " (%s)", basename(file->path),
				    match->candidates[j]->addr,
				    file->image->names + match->candidates[j]->name);
	}
	return report_hint("give one of those, or MODULE:SYMBOL");
}

static int report_no_symbol(const struct filter_location *location, const struct loaded_file *file)
{
	struct suggestions near = { .wanted = location->syntax.symbol };

	report_error("%s: %s has no symbol '%s'", location->option, file->path,
		     location->syntax.symbol);
	suggest_symbols(&near, file->image);
	if (!suggestions_report(&near))
		report_hint("if it is stripped, give an offset, as in %s+0x1234",
			    location->syntax.module);
	return -1;
}

static int report_resolver(const struct filter_location *location, const struct loaded_file *file)
{
	char *prefix = xasprintf("__%s_", location->syntax.symbol);
	struct suggestions near = { .wanted = prefix };

	report_error("%s: %s in %s only picks the real function for this CPU, at load time",
		     location->option, location->syntax.symbol, basename(file->path));
	suggest_symbols(&near, file->image);
	suggestions_report(&near);
	free(prefix);
	return report_hint("name the real one, or record its caller: the trace shows the call");
}

/* Turns the files that were found into the locations of their symbols. */
static int find_symbols(struct resolving *search)
{
	const struct filter_location *location = search->location;
	struct resolved files = *search->resolved;

	search->resolved->count = 0;
	for (unsigned int i = 0; i < files.count; i++) {
		const struct loaded_file *file = files.locations[i].file;
		const struct match *match = &file->matches[search->index];

		if (!match->count)
			return report_no_symbol(location, file);
		if (!are_one_file(&files) || (match->count > 1 && !are_versions(file, match)))
			return report_candidates(search, &files);
		for (unsigned int j = 0; j < match->count; j++) {
			const struct image_symbol *symbol = match->candidates[j];

			if (symbol->kind == SYMBOL_RESOLVER && location_is_point(location))
				return report_resolver(location, file);
			add_location(search, file,
				     file->slide + symbol->addr + location->syntax.offset,
				     location->syntax.offset ? 0 : symbol->size);
		}
	}
	return 0;
}

static bool suits(const struct filter_location *location, const struct image *image, uint64_t addr)
{
	if (!image->segment_count)
		return true;
	/* A packer keeps room for what it will unpack, and leaves out the sections. */
	if (location_is_watch(location) || (!image->text_size && !image->definition_count))
		return addr >= image->start && addr < image->end;
	return image_has_code_at(image, addr - (location->use == LOCATION_TO)) ||
	       (location->use == LOCATION_TO && addr > image->start && addr <= image->end);
}

static int check_location(const struct filter_location *location,
			  const struct resolved_location *where)
{
	const struct loaded_file *file = where->file;
	const unsigned int alignment = arch_native()->inst_alignment;
	uint64_t addr = file ? where->addr - file->slide : 0;

	if (file && !suits(location, file->image, addr)) {
		report_error("%s: %s is not in the %s of %s", location->option, location->text,
			     location_is_watch(location) ? "memory" : "code", file->path);
		if (addr >= GHIDRA_BASE && suits(location, file->image, addr - GHIDRA_BASE))
			return report_hint("Ghidra adds 0x%x to offsets: try %s+0x%" PRIx64,
					   GHIDRA_BASE, basename(file->path), addr - GHIDRA_BASE);
		return report_hint("give the address that nm, objdump and IDA show");
	}
	if (where->addr >> USER_ADDRESS_BITS) {
		report_error("%s: %s is no address of a program", location->option, location->text);
		return report_hint("leave out any tag or signature in its top bits");
	}
	if (location->use > LOCATION_STOP || !(where->addr % alignment))
		return 0;
	report_error("%s: no instruction starts at %s", location->option, location->text);
	return report_hint("their addresses are multiples of %u", alignment);
}

/* The files that the user has open in a disassembler, for all we know. */
static int find_default_files(struct resolving *search)
{
	const struct loaded_file *program = loaded_program(search->loaded);

	for (size_t i = 0; i < search->locations->count; i++) {
		const struct filter_location *scope = &search->locations->all[i];

		if (scope->use == LOCATION_MODULE && !scope->excludes)
			return find_modules(&(struct resolving){ search->loaded, search->locations,
								 scope, i, search->resolved });
	}
	if (program)
		add_location(search, program, 0, 0);
	return 0;
}

/* For sub_38F0 and its kin. Without a module, a library that has such a symbol may be yet to come. */
static int find_shown(struct resolving *search)
{
	const struct filter_location *location = search->location;
	const struct loc_syntax *syntax = &location->syntax;
	struct resolved files;

	if (!syntax->module && find_default_files(search))
		return -1;
	files = *search->resolved;
	search->resolved->count = 0;
	for (unsigned int i = 0; i < files.count; i++) {
		const struct loaded_file *file = files.locations[i].file;
		uint64_t addr;
		bool is_within = loc_shown_in(syntax, file->image->start, file->image->end, &addr);

		if (syntax->module || (is_within && suits(location, file->image, addr)))
			add_location(search, file, file->slide + addr + syntax->offset, 0);
	}
	/* A database that was rebased shows run-time addresses. */
	if (!syntax->module && !search->resolved->count && syntax->shown >= LARGEST_FILE)
		add_location(search, NULL, syntax->shown + syntax->offset, 0);
	return 0;
}

static int find(struct resolving *search)
{
	const struct filter_location *location = search->location;
	struct resolved *resolved = search->resolved;

	if (!location->syntax.module && !location->syntax.symbol) {
		add_location(search, NULL, location->syntax.offset, 0);
		return 0;
	}
	if (location->syntax.module && find_modules(search))
		return -1;
	if ((location->syntax.is_either || !location->syntax.symbol) && resolved->count) {
		for (unsigned int i = 0; i < resolved->count; i++) {
			struct resolved_location *where = &resolved->locations[i];

			where->addr = where->file->slide + location->syntax.offset;
			where->size = 0;
		}
		return 0;
	}
	if (!location->syntax.module || location->syntax.is_either)
		find_best_files(search, false);
	if (location->syntax.shown_as &&
	    !(resolved->count && resolved->locations[0].file->matches[search->index].count))
		return find_shown(search);
	return location->syntax.symbol ? find_symbols(search) : 0;
}

int resolve(const struct loaded *loaded, const struct locations *locations, size_t index,
	    struct resolved *resolved)
{
	struct resolving search = { loaded, locations, &locations->all[index], index, resolved };

	resolved->count = 0;
	if (find(&search))
		return -1;
	for (unsigned int i = 0; i < resolved->count && search.location->use != LOCATION_MODULE;
	     i++)
		if (check_location(search.location, &resolved->locations[i]))
			return -1;
	return 0;
}
