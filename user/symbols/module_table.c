// SPDX-License-Identifier: MIT
#include "symbols/module_table.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "symbols/demangle.h"
#include "symbols/match.h"
#include "util/alloc.h"
#include "util/text.h"

void module_table_init(struct module_table *table)
{
	*table = (struct module_table){};
	STAILQ_INIT(&table->list);
}

static void free_module(void *item)
{
	struct module *module = item;

	json_decref(module->description);
	ranges_free(&module->symbols);
	free(module);
}

static void leave_alone(void *item)
{
	(void)item;
}

void module_table_free(struct module_table *table)
{
	struct symbol *symbol;

	while ((symbol = SLIST_FIRST(&table->symbols))) {
		SLIST_REMOVE_HEAD(&table->symbols, link);
		free(symbol->name);
		free(symbol->mangled);
		free(symbol);
	}
	tdestroy(table->files, leave_alone);
	map_free(&table->by_id, free_module);
	free(table->mappings);
}

static int compare_files(const void *left, const void *right)
{
	const struct module *a = left, *b = right;

	return strcmp(a->name, b->name)		?:
		       strcmp(a->path, b->path) ?:
						  strcmp(a->build_id, b->build_id);
}

static const struct module *file_of(struct module_table *table, struct module *module)
{
	struct module **first;

	if (module->is_anonymous && !*module->build_id)
		return module;
	first = tsearch(module, &table->files, compare_files);
	if (!first)
		out_of_memory();
	return *first;
}

struct module *module_table_add(struct module_table *table, const struct module *module)
{
	void **slot = map_slot(&table->by_id, module->id);
	struct module *added;

	if (*slot) {
		json_decref(module->description);
		return *slot;
	}
	added = *slot = xmemdup(module, sizeof(*module));
	added->index = table->count++;
	added->start = module->base - module->slide;
	added->end = (module->image_end ?: module->base) - module->slide;
	added->is_anonymous = !strcmp(module->name, ANONYMOUS_CODE);
	added->file = file_of(table, added);
	STAILQ_INSERT_TAIL(&table->list, added, link);
	table->longest_name = MAX(table->longest_name, strlen(module->name));
	return added;
}

void module_table_add_mapping(struct module_table *table, struct mapping mapping)
{
	struct module *module = mapping.module;

	if (module && mapping.start < mapping.end) {
		const uint64_t start = mapping.start - module->slide;

		module->code_start = module->code_end ? MIN(module->code_start, start) : start;
		module->code_end = MAX(module->code_end, mapping.end - module->slide);
		if (!module->image_end)
			module->end = module->code_end;
	}
	ARRAY_ADD(table->mappings, table->mapping_count, table->mapping_capacity) = mapping;
}

void module_table_add_symbol(struct module_table *table, const struct module *module,
			     const char *name, uint64_t addr, uint64_t size)
{
	struct symbol *symbol = xcalloc(1, sizeof(*symbol));
	char *plain = demangle(name), *given = xstrdup(name);

	*symbol = (struct symbol){ .addr = addr,
				   .size = size,
				   .serial = table->symbol_count++,
				   .module = module,
				   .name = plain ?: given,
				   .mangled = plain ? given : NULL };
	SLIST_INSERT_HEAD(&table->symbols, symbol, link);
	table->longest_name = MAX(table->longest_name, strlen(module->name) + strlen(symbol->name));
}

static int compare_symbols(const void *left, const void *right)
{
	const struct symbol *a = *(void *const *)left, *b = *(void *const *)right;

	return COMPARE(a->addr, b->addr) ?: COMPARE(a->serial, b->serial);
}

/* So that a location says which one it is in. */
static void label_anonymous(struct module_table *table)
{
	struct module *module;
	size_t count = 0, number = 0;

	STAILQ_FOREACH(module, &table->list, link)
		count += module->is_anonymous && module->base;
	STAILQ_FOREACH(module, &table->list, link) {
		if (count < 2 || !module->is_anonymous || !module->base)
			continue;
		json_put(module->description, "label", json_sprintf("[anon#%zu]", ++number));
		module->name = json_get_text(module->description, "label");
		table->longest_name = MAX(table->longest_name, strlen(module->name));
	}
}

/* In order of address, each range goes in at the end of its list. */
void module_table_finish(struct module_table *table)
{
	void **sorted = xcalloc(table->symbol_count, sizeof(*sorted));
	struct symbol *symbol;

	for (symbol = SLIST_FIRST(&table->symbols); symbol; symbol = SLIST_NEXT(symbol, link))
		sorted[symbol->serial] = symbol;
	qsort(sorted, table->symbol_count, sizeof(*sorted), compare_symbols);
	for (size_t i = 0; i < table->symbol_count; i++) {
		symbol = sorted[i];
		ranges_set(&((struct module *)symbol->module)->symbols, symbol->addr,
			   range_end(symbol->addr, symbol->size ?: 1), symbol);
	}
	free(sorted);
	label_anonymous(table);
}

static enum fit module_fit(const struct module *module, const char *name)
{
	const enum fit by_path = match_module(module->path, module->soname, name);
	const enum fit by_name =
		strchr(name, '/') ? FITS_NOT : match_module(module->name, NULL, name);

	return module->is_anonymous && !strcasecmp(name, ANONYMOUS_CODE) ? FITS :
									   MAX(by_path, by_name);
}

struct module *module_table_match(const struct module_table *table, const char *name,
				  bool *is_match)
{
	char *copy = xstrdup(name);
	struct module *module, *first = NULL;
	enum fit best = FITS_LOOSELY;

	name = text_trim(copy);
	STAILQ_FOREACH(module, &table->list, link)
		best = module_fit(module, name) == FITS ? FITS : best;
	STAILQ_FOREACH(module, &table->list, link) {
		if (module_fit(module, name) != best)
			continue;
		first = first ?: module;
		if (is_match)
			is_match[module->index] = true;
	}
	free(copy);
	return first;
}
