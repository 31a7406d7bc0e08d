// SPDX-License-Identifier: MIT
#include "symbols/loc_parser.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "util/alloc.h"
#include "util/numbers.h"
#include "util/text.h"

static const struct {
	const char *prefix;
	enum shown_as shown_as;
} labels[] = {
	{ "sub_", SHOWN_AS_LABEL },  { "loc_", SHOWN_AS_LABEL },   { "locret_", SHOWN_AS_LABEL },
	{ "off_", SHOWN_AS_LABEL },  { "unk_", SHOWN_AS_LABEL },   { "byte_", SHOWN_AS_LABEL },
	{ "word_", SHOWN_AS_LABEL }, { "dword_", SHOWN_AS_LABEL }, { "qword_", SHOWN_AS_LABEL },
	{ "fcn.", SHOWN_AS_LABEL },  { "FUN_", SHOWN_BY_GHIDRA },  { "LAB_", SHOWN_BY_GHIDRA },
	{ "DAT_", SHOWN_BY_GHIDRA },
};

/* 38F0h. It begins with a digit, so "each" is a name. */
static bool parse_suffixed(const char *text, uint64_t *value)
{
	const size_t length = strlen(text);
	char digits[32] = "";

	if (!isdigit((unsigned char)*text) || length > sizeof(digits) ||
	    tolower((unsigned char)text[length - 1]) != 'h')
		return false;
	return number_parse_hex(memcpy(digits, text, length - 1), value);
}

static bool parse_number(const char *text, uint64_t *value)
{
	return number_parse_hex(text, value) || parse_suffixed(text, value);
}

static enum shown_as parse_shown(const char *text, uint64_t *value)
{
	for (size_t i = 0; i < ARRAY_SIZE(labels); i++) {
		const size_t length = strlen(labels[i].prefix);

		/* sub_add is a name. */
		if (!strncasecmp(text, labels[i].prefix, length) &&
		    strpbrk(text + length, "0123456789ABCDEF") &&
		    number_parse_hex(text + length, value))
			return labels[i].shown_as;
	}
	return parse_suffixed(text, value) ? SHOWN_AS_NUMBER : SHOWN_NOT;
}

char *loc_cut_size(char *text)
{
	char *slash = strrchr(text, '/'), *size = slash ? text_trim(slash + 1) : NULL;

	/* A path goes on to a symbol or an offset, and Go's package/path.Name has a dot. */
	if (!size || strpbrk(size, "+:!(") || (strchr(size, '.') && !isdigit((unsigned char)*size)))
		return NULL;
	*slash = '\0';
	return size;
}

bool loc_cut_offset(char *text, uint64_t *offset)
{
	char *sign = strrchr(text, '-'), *number = sign ? text_trim(sign + 1) : NULL;
	bool found = number && isdigit((unsigned char)*number) && parse_number(number, offset);
	uint64_t value;

	*offset = found ? -*offset : 0;
	if (found)
		*sign = '\0';
	while ((sign = strrchr(text, '+')) && parse_number(text_trim(sign + 1), &value)) {
		*sign = '\0';
		*offset += value;
		found = true;
	}
	return found;
}

/* The : or ! after a module. Not C++'s ::, [abi:tag] or operator!, nor the !/ in an APK's path. */
static char *find_separator(char *text)
{
	for (char *at = text; (at = strpbrk(at, ":!")); at++) {
		if (at[0] == ':' && at[1] == ':')
			return NULL;
		if (at - text >= 4 &&
		    (!strncmp(at - 4, "[abi", 4) || !strncmp(at - 4, "ator!", 5)) &&
		    (at[0] == ':' || !at[1] || strchr("=(", at[1])))
			return NULL;
		if (at[1] != '/')
			return at;
	}
	return NULL;
}

static const char *parse(char *text, struct loc_syntax *syntax)
{
	const bool has_offset = loc_cut_offset(text, &syntax->offset);
	char *separator = find_separator(text), *module = NULL;
	uint64_t addr;

	if (separator) {
		*separator = '\0';
		module = text_trim(text);
		text = separator + 1;
	}
	text = text_trim(text);
	if (!*text || (module && !*module))
		return "a name or an address is missing";
	/* IDA puts the section first. */
	if (module && !strcmp(module, ".text") && number_parse_hex(text, &syntax->shown)) {
		syntax->shown_as = SHOWN_AS_LABEL;
		syntax->symbol = xasprintf(".text:%s", text);
		return NULL;
	}
	syntax->module = module ? xstrdup(module) : NULL;
	/* No symbol starts with a digit, so "add" is a name and "4005d0" is not. */
	if (isdigit((unsigned char)*text) &&
	    (module ? parse_number : number_parse_hex)(text, &addr)) {
		syntax->offset += addr;
		return NULL;
	}
	if (!strncasecmp(text, "0x", 2))
		return "what follows 0x is not an address of up to 16 hexadecimal digits";
	syntax->symbol = xstrdup(text);
	syntax->shown_as = parse_shown(text, &syntax->shown);
	syntax->is_either = has_offset && !module && !syntax->shown_as;
	if (syntax->is_either)
		syntax->module = xstrdup(text);
	return NULL;
}

const char *loc_parse(const char *text, struct loc_syntax *syntax)
{
	char *copy = xstrdup(text);
	const char *problem;

	*syntax = (struct loc_syntax){};
	problem = parse(copy, syntax);
	free(copy);
	return problem;
}

void loc_syntax_free(struct loc_syntax *syntax)
{
	free(syntax->module);
	free(syntax->symbol);
}

bool loc_shown_in(const struct loc_syntax *syntax, uint64_t start, uint64_t end, uint64_t *addr)
{
	*addr = syntax->shown;
	if (syntax->shown_as == SHOWN_BY_GHIDRA && !start && *addr - GHIDRA_BASE < end)
		*addr -= GHIDRA_BASE;
	return *addr >= start && *addr < end;
}
