// SPDX-License-Identifier: MIT
/* Lists that are rows of fields: tables from Ghidra and IDA, perf's maps, nm's output, and one's own. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "symbols/name_list.h"
#include "util/alloc.h"
#include "util/numbers.h"
#include "util/text.h"

#define MAX_FIELDS 32
#define DELIMITERS "\t,;"
#define NO_ADDRESS "it does not begin with a hexadecimal address"
#define UNKNOWN_COLUMNS \
	"it has more columns than an address and a name, in no layout that tiptoe knows"

struct row {
	char *fields[MAX_FIELDS];
	size_t count;
};

static bool is_among(const char *word, const char *words)
{
	const size_t length = strlen(word);

	for (const char *at = words; length && (at = strcasestr(at, word)); at++)
		if (at != words && at[-1] == '|' && at[length] == '|')
			return true;
	return false;
}

/* Unquotes in place, and returns what follows. Ghidra puts a backslash before a comma or a quote. */
static char *unquote(char *field)
{
	char *in = field + 1;

	for (; *in && (*in != '"' || *++in == '"'); in++) {
		in += *in == '\\' && (in[1] == ',' || (in[1] == '"' && in[2] && in[2] != ','));
		*field++ = *in;
	}
	*field = '\0';
	return in;
}

/* Where an unquoted field ends. The commas in a C++ name lie between brackets. */
static char *end_of_field(char *field, char delimiter)
{
	int depth = 0;

	for (; *field && (*field != delimiter || (depth && delimiter == ',')); field++) {
		if (list_starts_with(field, "operator"))
			field +=
				strlen("operator") - 1 + strspn(field + strlen("operator"), "<>-=");
		else if (strchr("(<[", *field))
			depth++;
		else if (strchr(")>]", *field) && depth)
			depth--;
	}
	return field;
}

static void split(char *line, char delimiter, struct row *row)
{
	bool goes_on = true;

	for (row->count = 0; goes_on && row->count < MAX_FIELDS;) {
		char *field = line + strspn(line, " ");

		line = end_of_field(*field == '"' ? unquote(field) : field, delimiter);
		goes_on = *line;
		*line++ = '\0';
		row->fields[row->count++] = text_trim(field);
	}
}

static bool parse_address(const char *text, uint64_t *addr)
{
	return number_parse_hex(list_starts_with(text, "ram:") ? text + strlen("ram:") : text,
				addr);
}

/* "add" and "face" are names. */
static bool is_number(const char *text)
{
	return parse_address(text, &(uint64_t){ 0 }) &&
	       (isdigit((unsigned char)*text) || strlen(text) > strlen("decade"));
}

static enum name_kind kind_of_type(const char *type)
{
	if (strcasestr(type, "func"))
		return NAME_OF_CODE;
	return strcasestr(type, "data") || strcasestr(type, "obj") ? NAME_OF_DATA :
								     NAME_OF_ANYTHING;
}

static bool read_header(const char *line, struct name_list *list)
{
	static const char *const titles[COLUMN_KINDS] = {
		[COLUMN_NAME] = "|name|function name|symbol name|symbol|function|label|",
		[COLUMN_ADDRESS] = "|location|address|addr|start|start address|entry|vaddr|ea|",
		[COLUMN_HEX_SIZE] = "|length|",
		[COLUMN_DECIMAL_SIZE] = "|function size|",
		[COLUMN_SIZE] = "|size|",
		[COLUMN_TYPE] = "|type|symbol type|",
		[COLUMN_NAMESPACE] = "|namespace|",
	};
	const char *delimiter = strpbrk(line, DELIMITERS);
	char *copy = xstrdup(line);
	size_t *of = list->columns.of;
	struct row row;

	list->columns.delimiter = delimiter ? *delimiter : ' ';
	split(copy, list->columns.delimiter, &row);
	list->columns.count = row.count;
	for (size_t i = 0; i < row.count; i++)
		for (size_t kind = 0; kind < COLUMN_KINDS; kind++)
			if (!of[kind] && is_among(row.fields[i], titles[kind]))
				of[kind] = i + 1;
	list->is_ghidras =
		of[COLUMN_ADDRESS] && !strcasecmp(row.fields[of[COLUMN_ADDRESS] - 1], "location");
	list->has_elf_addresses = !list->is_ghidras;
	free(copy);
	/* With spaces as the delimiter, only two columns are unambiguous. */
	return of[COLUMN_NAME] && of[COLUMN_ADDRESS] &&
	       (delimiter || (row.count == 2 && of[COLUMN_NAME] == 2));
}

static bool is_header(const char *line)
{
	return read_header(line, &(struct name_list){});
}

static char *column(const struct name_list *list, const struct row *row, enum column kind)
{
	const size_t number = list->columns.of[kind];

	return number && number <= row->count ? row->fields[number - 1] : "";
}

static const char *read_size(const struct name_list *list, const struct row *row, uint64_t *size)
{
	const char *hex = column(list, row, COLUMN_HEX_SIZE), *any = column(list, row, COLUMN_SIZE);
	const char *decimal = column(list, row, COLUMN_DECIMAL_SIZE);

	if (*decimal)
		return number_parse_size(decimal, size) ? NULL : "its size is not a decimal number";
	/* IDA pads its lengths with zeros. Of other digits, nothing says what base they are in. */
	if (*hex == '0' || list_starts_with(any, "0x"))
		return number_parse_hex(*hex ? hex : any, size) ? NULL :
								  "its size is not hexadecimal";
	return NULL;
}

static const char *take_plain(struct name_list *list, char *line);

static const char *take_table_row(struct name_list *list, char *line)
{
	struct listed_name name = {};
	const char *addr, *scope, *problem;
	struct row row;

	if (!list->columns.count)
		return read_header(line, list) ? NULL : "it comes before the table's header";
	if (list->columns.delimiter == ' ')
		return take_plain(list, line);
	split(line, list->columns.delimiter, &row);
	for (size_t i = list->columns.count; i < row.count; i++)
		if (*row.fields[i])
			return "it has more fields than the header; put names with commas in quotes";
	addr = column(list, &row, COLUMN_ADDRESS);
	/* Ghidra lists imports, namespaces and local variables too. */
	if (!parse_address(addr, &name.addr))
		return list->is_ghidras && (strpbrk(addr, ":[") || strcasestr(addr, "address")) ?
			       NULL :
			       "its address is missing, or is not hexadecimal";
	problem = read_size(list, &row, &name.size);
	name.kind = kind_of_type(column(list, &row, COLUMN_TYPE));
	scope = column(list, &row, COLUMN_NAMESPACE);
	scope = strcasecmp(scope, "global") ? scope : "";
	name.text = xasprintf("%s%s%s", scope, *scope ? "::" : "", column(list, &row, COLUMN_NAME));
	problem = problem ?: name_list_add(list, name);
	free(name.text);
	return problem;
}

const struct list_layout layout_table = { is_header, take_table_row, NULL };

/* Without a header: an address and then a name, or as IDA copies its rows, the other way round. */
static const char *take_bare_row(struct name_list *list, char *line, char delimiter)
{
	static const char types[] = "|function|func|label|global|local|object|data|t|";
	struct listed_name name = {};
	struct row row;
	size_t at = 1;

	split(line, delimiter, &row);
	while (at < row.count && !is_number(row.fields[at]))
		at++;
	if (!is_number(row.fields[0]) && at < row.count && at <= 2) {
		/* The letter may be a flag. */
		if (strlen(row.fields[0]) == 1 && at + 1 < row.count &&
		    strlen(row.fields[at + 1]) > 1 && !is_number(row.fields[at + 1]))
			return "its name may be before its address or after; add a header such as Flag,Address,Name";
		name.text = row.fields[0];
		parse_address(row.fields[at], &name.addr);
		/* Its functions have a segment before the address, and a length after it. */
		if (at == 2 && row.count > 3 && strlen(row.fields[3]) == 8)
			number_parse_hex(row.fields[3], &name.size);
		return name_list_add(list, name);
	}
	if (!parse_address(row.fields[0], &name.addr))
		return NO_ADDRESS;
	if (row.count > 1 && (at == 1 || (row.count > 2 && is_among(row.fields[1], types))))
		return "its second field is no name; add a header such as Address,Size,Name";
	name.text = row.count > 1 ? row.fields[1] : line + strlen(line);
	return name_list_add(list, name);
}

static bool begins_with_type(const char *text)
{
	text = skip_blanks(text);
	return (isalpha((unsigned char)text[0]) || text[0] == '?') && text[1] == ' ';
}

static bool ends_with_line_number(const char *text)
{
	const char *colon = strrchr(text, ':');

	return colon && colon[1] && !colon[1 + strspn(colon + 1, "0123456789")];
}

/* [SIZE] TYPE NAME, and with -l a tab and a location in the source. */
static const char *take_nm(struct name_list *list, struct listed_name name, char *rest)
{
	const char type = *list_take_word(&rest);
	char *gap = strstr(rest, "  ");

	list->has_elf_addresses = true;
	if (strchr("aANn", type))
		return NULL;
	*(gap ?: strchrnul(rest, '\t')) = '\0';
	*strchrnul(rest, '\t') = '\0';
	if (begins_with_type(rest) || ends_with_line_number(rest))
		return UNKNOWN_COLUMNS;
	name.text = list_without_version(rest);
	name.kind = strchr("Tti", type)		  ? NAME_OF_CODE :
		    strchr("BbDdRrVvGgSsu", type) ? NAME_OF_DATA :
						    NAME_OF_ANYTHING;
	return name_list_add(list, name);
}

/* A name may have spaces, but then neither its first word nor its last is a number. */
static bool has_further_columns(const char *name)
{
	const char *last = strrchr(name, ' ');
	uint64_t number;

	return last && (strstr(name, "  ") || strchr(name, '\t') || is_number(last + 1) ||
			list_take_hex(&name, &number));
}

static void cut_comment(char *text)
{
	for (char *at = text; (at = strpbrk(at, "#;")); at++)
		if (at != text && isblank((unsigned char)at[-1]))
			*at = '\0';
	text_trim(text);
}

static const char *take_plain(struct name_list *list, char *line)
{
	const bool is_quoted = *(line = text_trim(line)) == '"';
	const char *after = is_quoted ? strchrnul(line + 1, '"') : line, *sized;
	struct listed_name name = {};
	char *rest = line;

	/* nm gives no address for what a file imports. */
	if (strchr("Uwv", *line) && begins_with_type(line))
		return NULL;
	list->has_quoted_addresses |= is_quoted;
	after += strcspn(after, " " DELIMITERS);
	after += strspn(after, " ");
	if (*after && strchr(DELIMITERS, *after) && !begins_with_type(after))
		return take_bare_row(list, line, *after);
	if (!isxdigit((unsigned char)line[is_quoted]) ||
	    !strchr(" \t\"",
		    line[is_quoted + strspn(line + is_quoted, "0123456789abcdefABCDEFxX")]))
		return strpbrk(line, DELIMITERS) ?
			       take_bare_row(list, line, strchr(line, '\t') ? '\t' : ',') :
			       NO_ADDRESS;
	list_take_word(&rest);
	if (is_quoted)
		unquote(line);
	if (!number_parse_hex(line, &name.addr))
		return NO_ADDRESS;
	sized = rest;
	if (isdigit((unsigned char)*rest) && list_take_hex(&sized, &name.size) &&
	    begins_with_type(sized))
		return take_nm(list, name, (char *)sized);
	if (begins_with_type(rest))
		return take_nm(list, name, rest);
	name = (struct listed_name){ .addr = name.addr, .text = rest };
	if (*rest == '"') {
		unquote(rest);
		return name_list_add(list, name);
	}
	cut_comment(rest);
	if (has_further_columns(rest))
		return UNKNOWN_COLUMNS;
	return name_list_add(list, name);
}

const struct list_layout layout_plain = { NULL, take_plain, NULL };

/* ADDRESS SIZE NAME, as in perf's maps and radare2's flags. */
static bool has_size(const char *line)
{
	uint64_t number;

	return list_take_hex(&line, &number) && *line == ' ' &&
	       isdigit((unsigned char)*skip_blanks(line)) && list_take_hex(&line, &number) &&
	       *line && !begins_with_type(line);
}

static const char *take_sized(struct name_list *list, char *line)
{
	const char *addr = list_take_word(&line), *size = list_take_word(&line), *more = line;
	struct listed_name name = { .text = line };

	if (!number_parse_hex(addr, &name.addr) || !number_parse_hex(size, &name.size))
		return "it is not an address, a size and a name, as other lines are";
	if (name.addr && name.size > name.addr && name.size - name.addr < name.addr)
		return "its second number may be an end and not a size; leave that column out";
	if (isdigit((unsigned char)*line) && list_take_hex(&more, &(uint64_t){ 0 }))
		return "it has more numbers than an address and a size, in no layout that tiptoe knows";
	list->sizes.is_hex |=
		list_starts_with(size, "0x") || list_digits_as_decimal(name.size) == UINT64_MAX;
	list->sizes.is_decimal |= list_starts_with(addr, "0x");
	return name_list_add(list, name);
}

/* Sizes that are all digits are radare2's if the addresses have 0x, or if they would overlap. */
static const char *choose_base_of_sizes(struct name_list *list)
{
	bool is_decimal = list->sizes.is_decimal;

	for (const struct listed_name *name = list->names; name + 1 < list->names + list->count;
	     name++) {
		const uint64_t gap = name[1].addr - name->addr;

		is_decimal |= gap && name->size > gap && list_digits_as_decimal(name->size) <= gap;
	}
	for (size_t i = 0; i < list->count && is_decimal && !list->sizes.is_hex; i++)
		list->names[i].size = list_digits_as_decimal(list->names[i].size);
	return NULL;
}

const struct list_layout layout_sized = { has_size, take_sized, choose_base_of_sizes };
