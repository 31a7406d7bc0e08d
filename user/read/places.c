// SPDX-License-Identifier: MIT
#include "read/places.h"

#include <inttypes.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "common/alloc.h"
#include "common/library_calls.h"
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

void places_free(struct places *places)
{
	struct symbol *symbol;

	while ((symbol = SLIST_FIRST(&places->symbols))) {
		SLIST_REMOVE_HEAD(&places->symbols, link);
		free(symbol->name);
		free(symbol->mangled);
		free(symbol);
	}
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
	places->mappings = xgrow(places->mappings, &places->mapping_capacity,
				 places->mapping_count + 1, sizeof(mapping));
	places->mappings[places->mapping_count++] = mapping;
}

void places_map_always(struct places *places, struct module *module, uint64_t start, uint64_t end)
{
	add_mapping(places, (struct mapping){ 0, start, end, module });
}

static bool is_before(const struct mapping *mapping, uint64_t line_offset)
{
	return !mapping->line_offset || mapping->line_offset < line_offset;
}

void places_map_before(struct places *places, uint64_t line_offset)
{
	size_t count = places->mappings_applied;

	if (count && !is_before(&places->mappings[count - 1], line_offset))
		count = places->mapped.count = 0;
	for (; count < places->mapping_count; count++) {
		const struct mapping *mapping = &places->mappings[count];

		if (!is_before(mapping, line_offset))
			break;
		ranges_set(&places->mapped, mapping->start, mapping->end, mapping->module);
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
					      meta_get_number(line->json, "end"), module });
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

bool module_is_called(const struct module *module, const char *name)
{
	/* Only the last part counts: /lib and /usr/lib are often one directory. */
	return !strcasecmp(module->name, basename(name)) ||
	       !strcasecmp(basename(meta_get_text(module->json, "path")), basename(name));
}

struct module *places_module_called(const struct places *places, const char *name)
{
	struct module *module = STAILQ_FIRST(&places->modules);

	while (module && !module_is_called(module, name))
		module = STAILQ_NEXT(module, link);
	return module;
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
