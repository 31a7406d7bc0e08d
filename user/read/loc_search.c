// SPDX-License-Identifier: MIT
#include "read/loc_search.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/alloc.h"
#include "common/numbers.h"
#include "symbols/loc_syntax.h"

#define MAX_DEFINITIONS 256

struct search {
	struct replay *trace;
	struct loc_syntax syntax;
	struct loc *found;
	size_t count, capacity;
};

static void add(struct search *search, struct module *module, uint64_t addr, uint64_t size)
{
	const uint64_t offset = search->syntax.offset;

	search->found =
		xgrow(search->found, &search->capacity, search->count + 1, sizeof(*search->found));
	search->found[search->count++] = (struct loc){
		.addr = (addr + offset + (module ? module->slide : 0)) &
			search->trace->arch->address_mask,
		.size = offset ? 0 : size,
		.module = module,
	};
}

static enum fit symbol_fit(const struct symbol *symbol, const char *name)
{
	if (!strcmp(symbol->mangled ?: symbol->name, name))
		return FITS;
	/* A list may have a C++ name that is demangled already. */
	return match_demangled(symbol->name, name);
}

/* Of the best fit, each place once. With @among_named, only in modules that are marked so. */
static size_t collect(const struct places *places, const char *name, bool among_named,
		      const struct symbol **found)
{
	enum fit best = FITS_LOOSELY;
	const struct symbol *symbol;
	size_t count = 0;

	SLIST_FOREACH(symbol, &places->symbols, link)
	{
		enum fit fit = among_named && !symbol->module->is_named ? FITS_NOT :
									  symbol_fit(symbol, name);
		size_t at = 0;

		if (fit < best)
			continue;
		count = fit > best ? 0 : count;
		best = fit;
		while (at < count && (found[at]->addr != symbol->addr ||
				      found[at]->module->file != symbol->module->file))
			at++;
		if (at == count && count < MAX_DEFINITIONS)
			found[count++] = symbol;
	}
	return count;
}

static int report_rivals(const char *name, const struct symbol *one, const struct symbol *other)
{
	report_error("'%s' could be %s at %s+0x%" PRIx64 " or %s at %s+0x%" PRIx64, name, one->name,
		     one->module->name, one->addr, other->name, other->module->name, other->addr);
	return report_hint("give its parameters too, or its module and offset");
}

/* In the order of the modules, but with the loader last. */
static int find_symbol(struct search *search, const char *name, bool among_named)
{
	const struct places *places = &search->trace->places;
	const struct symbol *symbols[MAX_DEFINITIONS], *first = NULL;
	const size_t count = collect(places, name, among_named, symbols);
	struct module *module;

	for (int is_loader = 0; is_loader <= 1; is_loader++) {
		STAILQ_FOREACH(module, &places->modules, link) {
			for (size_t i = 0; i < count; i++) {
				if (symbols[i]->module->file != module->file ||
				    path_is_loader(module->name) != is_loader)
					continue;
				if (first && search->found->module == module)
					return report_rivals(name, first, symbols[i]);
				first = first ?: symbols[i];
				add(search, module, symbols[i]->addr, symbols[i]->size);
			}
		}
	}
	return 0;
}

/* For sub_38F0 and its kin: the modules that the user has open in a disassembler, for all we know. */
static void name_default_modules(struct replay *trace)
{
	const struct module *first = places_header_module(&trace->places, &trace->header->module);
	struct module *module;

	STAILQ_FOREACH(module, &trace->places.modules, link)
		first = module->is_selected ? NULL : first;
	STAILQ_FOREACH(module, &trace->places.modules, link)
		module->is_named = first ? module->file == first->file : module->is_selected;
}

static bool is_ever_code(const struct places *places, uint64_t addr)
{
	for (size_t i = 0; i < places->mapping_count; i++)
		if (addr >= places->mappings[i].start && addr < places->mappings[i].end)
			return true;
	return false;
}

static int find_shown(struct search *search)
{
	const struct loc_syntax *syntax = &search->syntax;
	struct places *places = &search->trace->places;
	struct module *module;
	uint64_t addr;

	if (!syntax->module)
		name_default_modules(search->trace);
	STAILQ_FOREACH(module, &places->modules, link)
		if (module->is_named && loc_shown_in(syntax, module->start, module->end, &addr))
			add(search, module, addr, 0);
	/* A database that was rebased shows run-time addresses. */
	if (!search->count && (search->trace->is_x64dbg || is_ever_code(places, syntax->shown) ||
			       (syntax->shown_as == SHOWN_AS_NUMBER && syntax->shown > UINT32_MAX)))
		add(search, NULL, syntax->shown, 0);
	if (search->count)
		return 0;
	report_error("%s is no symbol, and no address in %s", syntax->symbol,
		     syntax->module ?: "the program or in what --module names");
	return report_hint("give the module that it is from, as in libfoo.so:%s", syntax->symbol);
}

static int find(struct search *search)
{
	const struct loc_syntax *syntax = &search->syntax;
	struct replay *trace = search->trace;
	const bool has_module =
		syntax->module && places_module_called(&trace->places, syntax->module);
	struct module *module;
	uint64_t addr = 0;

	if (syntax->module && !has_module && !syntax->is_either) {
		replay_module_called(trace, syntax->module);
		return -1;
	}
	if (has_module && (syntax->is_either || !syntax->symbol)) {
		STAILQ_FOREACH(module, &trace->places.modules, link)
			if (module->is_named)
				add(search, module, 0, 0);
		return 0;
	}
	if (syntax->symbol && find_symbol(search, syntax->symbol, has_module))
		return -1;
	if (search->count)
		return 0;
	if (syntax->shown_as)
		return find_shown(search);
	if (!syntax->symbol || (!has_module && parse_hex(syntax->symbol, &addr))) {
		add(search, NULL, addr, 0);
		return 0;
	}
	report_error("%s has no symbol or module called '%s'", trace->path, syntax->symbol);
	return report_hint("a trace names only functions that ran: add --symbols MODULE=FILE or "
			   "--sysroot DIR, or give 0xADDRESS or MODULE+0xOFFSET");
}

int loc_search(struct replay *trace, char *text, struct loc *loc)
{
	struct search search = { .trace = trace };
	/* A name from a list, or one of Go's, may have anything in it. */
	int result = find_symbol(&search, trim(text), false);

	if (!result && !search.count) {
		const char *problem = loc_syntax_parse(text, &search.syntax);

		if (problem) {
			report_error("'%s' is not a place: %s", text, problem);
			report_hint("give 0xADDRESS, symbol, MODULE:symbol or MODULE+0xOFFSET");
		}
		result = problem ? -1 : find(&search);
	}
	if (!result && search.found) {
		*loc = *search.found;
		loc->instances = search.found;
		loc->instance_count = search.count;
		loc->names_module = search.syntax.module && loc->module && loc->module->is_named;
	}
	places_keep(&trace->places, search.found);
	loc_syntax_free(&search.syntax);
	return result;
}
