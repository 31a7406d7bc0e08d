// SPDX-License-Identifier: MIT
#include "read/loc.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/alloc.h"
#include "common/numbers.h"

static bool symbol_is_called(const struct symbol *symbol, const char *name, bool exactly)
{
	size_t length = strlen(name);

	if (exactly)
		return !strcmp(symbol->name, name) ||
		       (symbol->mangled && !strcmp(symbol->mangled, name));
	return symbol->mangled && !strncmp(symbol->name, name, length) &&
	       symbol->name[length] == '(' && !strchr(symbol->name + length, '@');
}

static bool is_same_place(const struct symbol *a, const struct symbol *b)
{
	return a->module == b->module && a->addr == b->addr;
}

/* Finds it in the earliest module that has it. Sets @rival to another there that fits as well. */
static const struct symbol *find_symbol(const struct places *places, const char *module_name,
					const char *name, const struct symbol **rival)
{
	const struct symbol *found = NULL;

	*rival = NULL;
	for (int exactly = 1; exactly >= 0 && !found; exactly--) {
		for (const struct symbol *symbol = SLIST_FIRST(&places->symbols); symbol;
		     symbol = SLIST_NEXT(symbol, link)) {
			if (!symbol_is_called(symbol, name, exactly) ||
			    (module_name && !module_is_called(symbol->module, module_name)))
				continue;
			if (!found || symbol->module->id < found->module->id) {
				found = symbol;
				*rival = NULL;
			} else if (symbol->module == found->module &&
				   !is_same_place(symbol, found)) {
				*rival = symbol;
			}
		}
	}
	return found;
}

static int parse_symbol(const struct replay *trace, char *text, struct loc *loc)
{
	const struct symbol *rival, *symbol = find_symbol(&trace->places, NULL, text, &rival);
	char *colon = find_module_colon(text), *name = text;

	if (!symbol && colon) {
		*colon = 0;
		name = trim(colon + 1);
		if (!replay_module_called(trace, trim(text)))
			return -1;
		symbol = find_symbol(&trace->places, trim(text), name, &rival);
	}
	if (symbol && rival) {
		report_error("'%s' could be %s at %s+0x%" PRIx64 " or %s at %s+0x%" PRIx64, name,
			     symbol->name, symbol->module->name, symbol->addr, rival->name,
			     rival->module->name, rival->addr);
		return report_hint("give its parameters too, or its module and offset");
	}
	if (symbol) {
		*loc = (struct loc){ symbol->addr + symbol->module->slide, symbol->size,
				     symbol->module };
		return 0;
	}
	if (!colon && parse_hex(text, &loc->addr))
		return 0;
	report_error("%s has no symbol or module called '%s'", trace->path, name);
	return report_hint("a trace names only functions that ran: add --symbols MODULE=FILE or "
			   "--sysroot DIR, or give 0xADDRESS or MODULE+0xOFFSET");
}

static int parse(const struct replay *trace, char *text, struct loc *loc)
{
	char *plus = strrchr(text, '+');
	uint64_t offset = 0;

	*loc = (struct loc){};
	if (plus && parse_hex(trim(plus + 1), &offset)) {
		*plus = 0;
		text = trim(text);
	}
	if (!*text) {
		report_error("a place is missing");
		return report_hint("give 0xADDRESS, symbol, MODULE:symbol or MODULE+0xOFFSET");
	}
	loc->module = places_module_called(&trace->places, text);
	if (loc->module && plus && !*plus) {
		loc->addr = loc->module->slide;
	} else if (!strncasecmp(text, "0x", 2)) {
		if (!parse_hex(text, &loc->addr)) {
			report_error("'%s' is not an address", text);
			return report_hint("give up to 16 hexadecimal digits after the 0x");
		}
	} else if (parse_symbol(trace, text, loc)) {
		return -1;
	}
	loc->addr = (loc->addr + offset) & trace->arch->address_mask;
	loc->size = offset ? 0 : loc->size;
	return 0;
}

int loc_parse(const struct replay *trace, const char *text, struct loc *loc)
{
	char *copy = xstrdup(text);
	int result = parse(trace, trim(copy), loc);

	free(copy);
	return result;
}

int loc_parse_sized(const struct replay *trace, const char *text, uint64_t max_size,
		    struct loc *loc)
{
	char *copy = xstrdup(text), *slash = strrchr(copy, '/');
	const char *bytes = slash ? trim(slash + 1) : "";
	uint64_t size = 0;
	int result;

	/* A path has slashes too, but its last part goes on to a symbol or an offset. */
	if (slash && !strpbrk(bytes, "+:(")) {
		*slash = 0;
		if (!parse_size(bytes, &size) || !size || size > max_size) {
			report_error("the size in '%s' must be from 1 to %" PRIu64 " bytes", text,
				     max_size);
			free(copy);
			return report_hint("for example: 0x7f00500000/16, or key/4k");
		}
	}
	result = parse(trace, trim(copy), loc);
	loc->size = size ? size : loc->size < max_size ? loc->size : max_size;
	free(copy);
	return result;
}

void loc_hint_at_miss(const struct loc *loc)
{
	uint64_t offset = loc->module ? loc->addr - loc->module->slide : 0;

	if (offset >= GHIDRA_BASE && loc->module->slide)
		report_hint(
			"Ghidra adds 0x%x to offsets; if this one is from there, give %s+0x%" PRIx64,
			GHIDRA_BASE, loc->module->name, offset - GHIDRA_BASE);
}
