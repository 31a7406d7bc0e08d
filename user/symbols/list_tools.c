// SPDX-License-Identifier: MIT
/* What objdump -t and -T, readelf -s, and radare2's afl and is print. */
#include <ctype.h>
#include <string.h>

#include "symbols/name_list.h"
#include "util/numbers.h"

#define DIGITS "0123456789"
#define FLAG_COLUMNS 7

static bool is_objdump_row(const char *line)
{
	static const char *const flags[FLAG_COLUMNS] = { " lgu!", " w",	 " C",	" W",
							 " Ii",	  " dD", " FfO" };
	uint64_t number;

	if (!list_take_hex(&line, &number) || *line++ != ' ')
		return false;
	for (size_t i = 0; i < FLAG_COLUMNS; i++, line++)
		if (!*line || !strchr(flags[i], *line))
			return false;
	if (*line++ != ' ' || isblank((unsigned char)*line))
		return false;
	line += strcspn(line, " \t");
	return *skip_blanks(line) == '0' && list_take_hex(&line, &number);
}

static const char *take_objdump(struct name_list *list, char *line)
{
	struct listed_name name = {};
	const char *flags = line, *section, *rest;

	if (!is_objdump_row(line))
		return strstr(line, "SYMBOL TABLE:") || strstr(line, "no symbols") ?
			       NULL :
			       "it is not a row of objdump's, as other lines are";
	list->has_elf_addresses = true;
	list_take_hex(&flags, &name.addr);
	flags++;
	rest = section = flags + FLAG_COLUMNS + 1;
	rest += strcspn(rest, " \t");
	list_take_hex(&rest, &name.size);
	name.kind = flags[6] == 'F' || flags[4] == 'i' ? NAME_OF_CODE :
		    flags[6] == 'O'		       ? NAME_OF_DATA :
							 NAME_OF_ANYTHING;
	if (*section == '*' || list_starts_with(section, ".tbss") ||
	    list_starts_with(section, ".tdata") || flags[5] == 'd' ||
	    (!name.kind && flags[0] == 'l'))
		return NULL;
	name.text = (char *)rest;
	/* The column of versions, if the file has any, begins two spaces on or with a bracket. */
	if (list_starts_with(rest, " (") || (list_starts_with(rest, "  ") && rest[2] != ' '))
		if (strchr(skip_blanks(rest), ' ') && !list_starts_with(rest, " (anonymous"))
			list_take_word(&name.text);
	name.text = (char *)skip_blanks(name.text);
	if (list_starts_with(name.text, ".hidden ") || list_starts_with(name.text, ".protected ") ||
	    list_starts_with(name.text, ".internal ") || list_starts_with(name.text, "0x"))
		list_take_word(&name.text);
	if (strchr(name.text, '\t'))
		return "it has more columns than objdump prints";
	list_without_version(name.text);
	return name_list_add(list, name);
}

const struct list_layout layout_objdump = { is_objdump_row, take_objdump, NULL };

static enum name_kind kind_of_type(const char *type)
{
	if (strstr(type, "FUNC"))
		return NAME_OF_CODE;
	return list_starts_with(type, "OBJ") ? NAME_OF_DATA : NAME_OF_ANYTHING;
}

/* Not a section, a file, a label or a thread's own variable. */
static bool is_worth_naming(const char *type, const char *binding)
{
	return kind_of_type(type) || (!strcmp(type, "NOTYPE") && strcmp(binding, "LOCAL") != 0);
}

static bool is_readelf_row(const char *line)
{
	const char *colon = skip_blanks(line) + strspn(skip_blanks(line), DIGITS);
	uint64_t number;

	line = colon + 1;
	return list_starts_with(colon, ": ") && list_take_hex(&line, &number) &&
	       list_take_hex(&line, &number);
}

/* NUMBER: ADDRESS SIZE TYPE BINDING VISIBILITY [FLAGS] SECTION NAME */
static const char *take_readelf(struct name_list *list, char *line)
{
	const char *type, *binding, *section;
	struct listed_name name = {};

	if (!is_readelf_row(line))
		return strstr(line, "Symbol table") || strstr(line, "Num:") ?
			       NULL :
			       "it is not a row of readelf's, as other lines are";
	list->has_elf_addresses = true;
	list_take_word(&line);
	if (!number_parse_hex(list_take_word(&line), &name.addr) ||
	    !number_parse_size(list_take_word(&line), &name.size))
		return "its size is neither decimal nor has 0x";
	type = list_take_word(&line);
	binding = list_take_word(&line);
	list_take_word(&line);
	if (*line == '[' && strchr(line, ']'))
		line = strchr(line, ']') + 1;
	section = list_take_word(&line);
	if (!is_worth_naming(type, binding) || !isdigit((unsigned char)*section))
		return NULL;
	if (strstr(line, "[...]"))
		return "readelf has cut its name short; run it with -W";
	name.kind = kind_of_type(type);
	name.text = list_without_version(line);
	return name_list_add(list, name);
}

const struct list_layout layout_readelf = { is_readelf_row, take_readelf, NULL };

static bool skip_decimal(const char **line)
{
	const char *word = skip_blanks(*line);

	*line = word + strspn(word, DIGITS);
	return *line != word && isblank((unsigned char)**line);
}

/* 0xADDRESS BLOCKS SIZE [-> SIZE] NAME */
static bool is_radare_row(const char *line)
{
	return list_starts_with(skip_blanks(line), "0x") &&
	       list_take_hex(&line, &(uint64_t){ 0 }) && skip_decimal(&line) && skip_decimal(&line);
}

static const char *take_radare(struct name_list *list, char *line)
{
	struct listed_name name = { .kind = NAME_OF_CODE };

	if (!is_radare_row(line))
		return "it is not a row of radare2's afl, as other lines are";
	number_parse_hex(list_take_word(&line), &name.addr);
	list_take_word(&line);
	number_parse_size(list_take_word(&line), &name.size);
	/* Its blocks have gaps between them, and the second number is their sum. */
	if (list_starts_with(line, "-> ")) {
		list_take_word(&line);
		number_parse_size(list_take_word(&line), &name.size);
	}
	if (strpbrk(line, " \t"))
		return "it has more columns than radare2's afl prints";
	name.text = line;
	return name_list_add(list, name);
}

const struct list_layout layout_radare = { is_radare_row, take_radare, NULL };

static bool is_radare_header(const char *line)
{
	return list_starts_with(skip_blanks(line), "nth ") && strstr(line, " vaddr ") &&
	       strstr(line, " bind ");
}

/* NUMBER OFFSET ADDRESS BINDING TYPE SIZE NAME [DEMANGLED] */
static const char *take_radare_symbol(struct name_list *list, char *line)
{
	const char *addr, *binding, *type;
	struct listed_name name = {};

	if (!isdigit((unsigned char)*list_take_word(&line)))
		return NULL;
	list_take_word(&line);
	addr = list_take_word(&line);
	binding = list_take_word(&line);
	type = list_take_word(&line);
	if (!number_parse_size(list_take_word(&line), &name.size))
		return "it is not a row of radare2's is, as other lines are";
	if (!is_worth_naming(type, binding) || !number_parse_hex(addr, &name.addr) || !name.addr)
		return NULL;
	name.kind = kind_of_type(type);
	name.text = list_take_word(&line);
	return name_list_add(list, name);
}

const struct list_layout layout_radare_symbols = { is_radare_header, take_radare_symbol, NULL };
