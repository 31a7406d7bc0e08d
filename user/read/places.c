// SPDX-License-Identifier: MIT
#include "read/places.h"

#include <inttypes.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "common/alloc.h"
#include "common/library_calls.h"
#include "common/numbers.h"
#include "read/demangle.h"
#include "read/output.h"

void places_init(struct places *places)
{
	*places = (struct places){};
	STAILQ_INIT(&places->modules);
}

static void free_module(void *item)
{
	struct module *module = item;

	json_decref(module->json);
	ranges_free(&module->symbols);
	free(module);
}

static void leave_alone(void *item)
{
	(void)item;
}

void places_keep(struct places *places, void *memory)
{
	places->kept =
		xgrow(places->kept, &places->kept_capacity, places->kept_count + 1, sizeof(memory));
	places->kept[places->kept_count++] = memory;
}

void places_free(struct places *places)
{
	struct symbol *symbol;

	while ((symbol = SLIST_FIRST(&places->symbols))) {
		SLIST_REMOVE_HEAD(&places->symbols, link);
		free(symbol->name);
		free(symbol->mangled);
		free(symbol);
	}
	while (places->kept_count)
		free(places->kept[--places->kept_count]);
	free(places->kept);
	tdestroy(places->files, leave_alone);
	tdestroy(places->modules_by_id, free_module);
	ranges_free(&places->mapped);
	free(places->mappings);
}

static int compare_ids(const void *left, const void *right)
{
	uint64_t a = ((const struct module *)left)->id, b = ((const struct module *)right)->id;

	return a < b ? -1 : a > b;
}

static struct module *module_by_id(const struct places *places, uint64_t id)
{
	struct module **found =
		tfind(&(struct module){ .id = id }, &places->modules_by_id, compare_ids);

	return found ? *found : NULL;
}

static int compare_files(const void *left, const void *right)
{
	const struct module *a = left, *b = right;

	return strcmp(a->name, b->name)		?:
		       strcmp(a->path, b->path) ?:
						  strcmp(meta_get_text(a->json, "build_id"),
							 meta_get_text(b->json, "build_id"));
}

static const struct module *file_of(struct places *places, struct module *module)
{
	struct module **first;

	if (module->is_anonymous && !meta_has(module->json, "build_id"))
		return module;
	first = tsearch(module, &places->files, compare_files);
	if (!first)
		out_of_memory();
	return *first;
}

static void note_length(struct places *places, size_t length)
{
	if (length > places->longest_name)
		places->longest_name = length;
}

static struct module *add_module(struct places *places, json_t *json)
{
	struct module *module = module_by_id(places, meta_get_number(json, "id"));

	if (module)
		return module;
	module = xcalloc(1, sizeof(*module));
	module->id = meta_get_number(json, "id");
	module->json = json_incref(json);
	module->name = meta_get_text(json, "name");
	module->slide = meta_get_number(json, "slide");
	module->path = meta_get_text(json, "path");
	module->start = module->end = meta_get_number(json, "base") - module->slide;
	if (meta_has(json, "end"))
		module->end = meta_get_number(json, "end") - module->slide;
	module->is_anonymous = !strcmp(module->name, ANONYMOUS_CODE);
	module->file = file_of(places, module);
	if (!tsearch(module, &places->modules_by_id, compare_ids))
		out_of_memory();
	STAILQ_INSERT_TAIL(&places->modules, module, link);
	note_length(places, strlen(module->name));
	return module;
}

void places_add_symbol(struct places *places, struct module *module, const char *name,
		       uint64_t addr, uint64_t size)
{
	struct symbol *symbol = xcalloc(1, sizeof(*symbol));
	char *plain = demangle(name), *given = xstrdup(name);

	*symbol = (struct symbol){ .addr = addr,
				   .size = size,
				   .serial = places->symbol_count++,
				   .module = module,
				   .name = plain ? plain : given,
				   .mangled = plain ? given : NULL };
	SLIST_INSERT_HEAD(&places->symbols, symbol, link);
	note_length(places, strlen(module->name) + strlen(symbol->name));
}

static int compare_symbols(const void *left, const void *right)
{
	const struct symbol *a = *(void *const *)left, *b = *(void *const *)right;

	if (a->addr != b->addr)
		return a->addr < b->addr ? -1 : 1;
	return a->serial < b->serial ? -1 : 1;
}

/* In order of address, each range goes in at the end of its list. */
void places_settle(struct places *places)
{
	void **sorted = xcalloc(places->symbol_count, sizeof(*sorted));
	struct symbol *symbol;

	for (symbol = SLIST_FIRST(&places->symbols); symbol; symbol = SLIST_NEXT(symbol, link))
		sorted[symbol->serial] = symbol;
	qsort(sorted, places->symbol_count, sizeof(*sorted), compare_symbols);
	for (size_t i = 0; i < places->symbol_count; i++) {
		symbol = sorted[i];
		ranges_set(&symbol->module->symbols, symbol->addr,
			   range_end(symbol->addr, symbol->size ? symbol->size : 1), symbol);
	}
	free(sorted);
}

static void add_mapping(struct places *places, struct mapping mapping)
{
	struct module *module = mapping.module;

	if (module && mapping.start < mapping.end) {
		const uint64_t start = mapping.start - module->slide;

		module->code_start = module->code_end ? MIN(module->code_start, start) : start;
		module->code_end = MAX(module->code_end, mapping.end - module->slide);
		if (!meta_has(module->json, "end"))
			module->end = module->code_end;
	}
	places->mappings = xgrow(places->mappings, &places->mapping_capacity,
				 places->mapping_count + 1, sizeof(mapping));
	places->mappings[places->mapping_count++] = mapping;
}

void places_map_always(struct places *places, struct module *module, uint64_t start, uint64_t end)
{
	add_mapping(places, (struct mapping){ .start = start, .end = end, .module = module });
}

static bool is_before(const struct mapping *mapping, uint64_t line_offset)
{
	return !mapping->line_offset || mapping->line_offset < line_offset;
}

void places_map_before(struct places *places, uint64_t line_offset)
{
	size_t count = places->mappings_applied;
	struct module *module;

	if (count && !is_before(&places->mappings[count - 1], line_offset)) {
		count = places->mapped.count = 0;
		STAILQ_FOREACH(module, &places->modules, link)
			module->last_mapping = NULL;
	}
	for (; count < places->mapping_count; count++) {
		const struct mapping *mapping = &places->mappings[count];

		if (!is_before(mapping, line_offset))
			break;
		ranges_set(&places->mapped, mapping->start, mapping->end, mapping->module);
		if (mapping->module)
			mapping->module->last_mapping = mapping;
	}
	places->mappings_applied = count;
}

void places_learn(struct places *places, const struct meta_line *line, uint64_t line_offset)
{
	struct module *module = module_by_id(places, meta_get_number(line->json, "module"));

	if (line->type == META_MODULE)
		add_module(places, line->json);
	else if (line->type == META_SYMBOL && module)
		places_add_symbol(places, module, meta_get_text(line->json, "name"),
				  meta_get_number(line->json, "addr"),
				  meta_get_number(line->json, "size"));
	else if (line->type == META_MAP)
		add_mapping(places,
			    (struct mapping){ line_offset, meta_get_number(line->json, "start"),
					      meta_get_number(line->json, "end"), module,
					      meta_get_flag(line->json, "unloaded") });
}

void places_learn_header(struct places *places, const struct qbdt_module *module)
{
	const char *name = basename(module->name);
	json_t *json;

	if (!*name)
		return;
	json = json_pack("{so so so so sb}", "name", json_from_bytes(name, strlen(name)), "path",
			 json_from_bytes(module->name, strlen(module->name)), "base",
			 json_hex(module->base), "slide", json_hex(module->slide), "main", true);
	places->mapping_count = 0;
	places_map_always(places, add_module(places, json), module->start, module->end);
	json_decref(json);
}

struct place place_in(struct module *module, uint64_t addr)
{
	struct place place = { .module = module };

	if (place.module) {
		place.offset = addr - place.module->slide;
		place.symbol = ranges_get(&place.module->symbols, place.offset);
	}
	return place;
}

struct place places_find(const struct places *places, uint64_t addr)
{
	return place_in(ranges_get(&places->mapped, addr), addr);
}

static enum fit module_fit(const struct module *module, const char *name)
{
	const enum fit by_path =
		match_module(module->path, meta_get_text(module->json, "soname"), name);
	const enum fit by_name =
		strchr(name, '/') ? FITS_NOT : match_module(module->name, NULL, name);

	return MAX(by_path, by_name);
}

struct module *places_module_called(const struct places *places, const char *name)
{
	char *copy = xstrdup(name);
	struct module *module, *first = NULL;
	enum fit best = FITS_LOOSELY;

	name = trim(copy);
	STAILQ_FOREACH(module, &places->modules, link)
		best = module_fit(module, name) == FITS ? FITS : best;
	STAILQ_FOREACH(module, &places->modules, link) {
		module->is_named = module_fit(module, name) == best;
		first = module->is_named && !first ? module : first;
	}
	free(copy);
	return first;
}

struct module *places_header_module(const struct places *places, const struct qbdt_module *header)
{
	struct module *module;

	STAILQ_FOREACH(module, &places->modules, link)
		if (meta_get_number(module->json, "base") == header->base && *header->name)
			break;
	return module;
}

static bool is_covered(const struct places *places, const struct module *module, uint64_t addr)
{
	const struct module *owner = ranges_get(&places->mapped, addr);

	return owner && owner != module && !owner->is_anonymous;
}

bool module_is_loaded(const struct places *places, const struct module *module)
{
	const struct mapping *last = module->last_mapping;

	/* [anon] is many mappings, so the fate of one says nothing. */
	return last && !last->is_unloaded &&
	       (module->is_anonymous || (!is_covered(places, module, last->start) &&
					 !is_covered(places, module, last->end - 1)));
}

/* Version 7 has no room for a wide id, so the callee's symbol names it, or its PLT stub's. */
char *places_name_callee(const struct places *places, const struct qbdt_record *record)
{
	const struct library_call *function = library_call_with_id(record->call.function);
	const struct symbol *symbol = places_find(places, record->pc).symbol;

	if (function)
		return xstrdup(function->name);
	if (!symbol || !strstr(symbol->name, "@plt"))
		symbol = places_find(places, record->call.callee).symbol;
	return symbol ? xasprintf("%.*s", (int)strcspn(symbol->name, "@"), symbol->name) : NULL;
}

char *place_symbol_text(const struct place *place)
{
	if (!place->symbol)
		return NULL;
	if (place->offset == place->symbol->addr)
		return xstrdup(place->symbol->name);
	return xasprintf("%s+0x%" PRIx64, place->symbol->name, place->offset - place->symbol->addr);
}

void place_to_json(const struct place *place, json_t *object)
{
	char *symbol = place_symbol_text(place);

	if (place->module)
		json_put(object, "loc",
			 json_sprintf("%s+0x%" PRIx64, place->module->name, place->offset));
	if (symbol)
		json_put(object, "symbol", json_string(symbol));
	free(symbol);
}

char *places_describe(const struct places *places, uint64_t addr)
{
	struct place place = places_find(places, addr);
	char *symbol = place_symbol_text(&place), *text;

	if (!place.module)
		return xasprintf("0x%" PRIx64, addr);
	text = xasprintf("%s+0x%" PRIx64 "%s%s%s", place.module->name, place.offset,
			 symbol ? " <" : "", symbol ? symbol : "", symbol ? ">" : "");
	free(symbol);
	return text;
}
