// SPDX-License-Identifier: MIT
#include "trace/loc_resolver.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "symbols/loc_parser.h"
#include "symbols/match.h"
#include "util/alloc.h"
#include "util/numbers.h"
#include "util/text.h"

#define MAX_DEFINITIONS 256
#define MIN_BARE_DIGITS 8 /* of an address that begins with a letter: "add" and "b64" are names */

struct locspec_search {
	struct cursor *cursor;
	struct loc_syntax syntax;
	bool *is_named; /* by it, for each module */
	struct locspec *found;
	size_t count, capacity;
};

static void add(struct locspec_search *search, const struct module *module, uint64_t addr,
		uint64_t size)
{
	const uint64_t offset = search->syntax.offset;

	ARRAY_ADD(search->found, search->count, search->capacity) = (struct locspec){
		.addr = (addr + offset + (module ? module->slide : 0)) &
			search->cursor->arch->address_mask,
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

/* Of the best fit, each address once. @among may be NULL, for all modules. */
static size_t collect(const struct module_table *modules, const char *name, const bool *among,
		      const struct symbol **found)
{
	enum fit best = FITS_LOOSELY;
	const struct symbol *symbol;
	size_t count = 0;

	SLIST_FOREACH(symbol, &modules->symbols, link)
	{
		enum fit fit = among && !among[symbol->module->index] ? FITS_NOT :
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
static int find_symbol(struct locspec_search *search, const char *name, bool among_named)
{
	const struct module_table *modules = &search->cursor->trace->modules;
	const struct symbol *symbols[MAX_DEFINITIONS], *first = NULL;
	const size_t count = collect(modules, name, among_named ? search->is_named : NULL, symbols);
	const struct module *module;

	for (int is_loader = 0; is_loader <= 1; is_loader++) {
		STAILQ_FOREACH(module, &modules->list, link) {
			for (size_t i = 0; i < count; i++) {
				if (symbols[i]->module->file != module->file ||
				    match_is_loader(module->name) != is_loader)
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
static void name_default_modules(struct locspec_search *search)
{
	const struct cursor *cursor = search->cursor;
	const struct module *first = trace_header_module(cursor->trace), *module;

	if (memchr(cursor->is_selected, true, cursor->trace->modules.count))
		first = NULL;
	STAILQ_FOREACH(module, &cursor->trace->modules.list, link)
		search->is_named[module->index] =
			first ? module->file == first->file : cursor->is_selected[module->index];
}

static bool is_ever_code(const struct module_table *modules, uint64_t addr)
{
	for (size_t i = 0; i < modules->mapping_count; i++)
		if (addr >= modules->mappings[i].start && addr < modules->mappings[i].end)
			return true;
	return false;
}

static int find_shown(struct locspec_search *search)
{
	const struct loc_syntax *syntax = &search->syntax;
	const struct module_table *modules = &search->cursor->trace->modules;
	const struct module *module;
	uint64_t addr;

	if (!syntax->module)
		name_default_modules(search);
	STAILQ_FOREACH(module, &modules->list, link)
		if (search->is_named[module->index] &&
		    loc_shown_in(syntax, module->start, module->end, &addr))
			add(search, module, addr, 0);
	/* A database that was rebased shows run-time addresses. */
	if (!search->count && (!trace_can(search->cursor->trace, TRACE_HAS_LOAD_ADDRESS) ||
			       is_ever_code(modules, syntax->shown) ||
			       (syntax->shown_as == SHOWN_AS_NUMBER && syntax->shown > UINT32_MAX)))
		add(search, NULL, syntax->shown, 0);
	if (search->count)
		return 0;
	report_error("%s is no symbol, and no address in %s", syntax->symbol,
		     syntax->module ?: "the program or in what --module names");
	return report_hint("give the module that it is from, as in libfoo.so:%s", syntax->symbol);
}

/* [anon] stands for all such modules, and takes an offset in one or a run-time address. */
static void find_in_anonymous(struct locspec_search *search)
{
	const uint64_t offset = search->syntax.offset;
	const struct module *module;

	STAILQ_FOREACH(module, &search->cursor->trace->modules.list, link) {
		const uint64_t size = module->code_end - module->code_start;

		if (!search->is_named[module->index] || !module->is_anonymous)
			continue;
		if (offset - module->code_start < size)
			add(search, module, 0, 0);
		else if (offset - module->slide - module->code_start < size)
			add(search, module, -module->slide, 0);
	}
}

static int find(struct locspec_search *search)
{
	const struct loc_syntax *syntax = &search->syntax;
	struct cursor *cursor = search->cursor;
	const bool has_module =
		syntax->module &&
		module_table_match(&cursor->trace->modules, syntax->module, search->is_named);
	const struct module *module;
	uint64_t addr = 0;

	if (syntax->module && !has_module && !syntax->is_either) {
		trace_module_called(cursor->trace, syntax->module, NULL);
		return -1;
	}
	if (has_module && (syntax->is_either || !syntax->symbol)) {
		find_in_anonymous(search);
		if (search->count)
			return 0;
		STAILQ_FOREACH(module, &cursor->trace->modules.list, link)
			if (search->is_named[module->index])
				add(search, module, 0, 0);
		return 0;
	}
	if (syntax->symbol && find_symbol(search, syntax->symbol, has_module))
		return -1;
	if (search->count)
		return 0;
	if (syntax->shown_as)
		return find_shown(search);
	if (!syntax->symbol || (!has_module && strlen(syntax->symbol) >= MIN_BARE_DIGITS &&
				number_parse_hex(syntax->symbol, &addr))) {
		add(search, NULL, addr, 0);
		return 0;
	}
	report_error("%s has no symbol or module called '%s'", cursor->trace->path, syntax->symbol);
	return report_hint("a trace names only functions that ran: add --symbols MODULE=FILE or "
			   "--sysroot DIR, or give 0xADDRESS or MODULE+0xOFFSET");
}

int locspec_search(struct cursor *cursor, char *text, struct locspec *loc)
{
	struct locspec_search search = { cursor, .is_named = xcalloc(cursor->trace->modules.count,
								     sizeof(bool)) };
	/* A name from a list, or one of Go's, may have anything in it. */
	int result = find_symbol(&search, text_trim(text), false);

	if (!result && !search.count) {
		const char *problem = loc_parse(text, &search.syntax);

		if (problem) {
			report_error("'%s' is not a location: %s", text, problem);
			report_hint("give 0xADDRESS, symbol, MODULE:symbol or MODULE+0xOFFSET");
		}
		result = problem ? -1 : find(&search);
	}
	if (!result && search.found) {
		*loc = *search.found;
		loc->instances = search.found;
		loc->instance_count = search.count;
		loc->names_module =
			search.syntax.module && loc->module && search.is_named[loc->module->index];
	}
	ARRAY_ADD(cursor->locspecs, cursor->locspec_count, cursor->locspec_capacity) = search.found;
	free(search.is_named);
	loc_syntax_free(&search.syntax);
	return result;
}
