// SPDX-License-Identifier: MIT
#include "symbols/name_list.h"

#include <ctype.h>
#include <errno.h>
#include <iconv.h>
#include <stdlib.h>
#include <string.h>

#include "util/alloc.h"
#include "util/numbers.h"
#include "util/text.h"

#define MAX_LINE (64 << 10)
#define MAX_FILE (64 << 20)
#define MAX_NAMES 1000000
#define PIECE (64 << 10)
#define LINES_TO_RECOGNISE 64

/* A layout that could be mistaken for another comes before it. */
static const struct list_layout *const layouts[] = {
	&layout_table,	 &layout_ld,	  &layout_lld,	  &layout_ida,
	&layout_objdump, &layout_readelf, &layout_radare, &layout_radare_symbols,
	&layout_sized,
};

struct text {
	char *bytes; /* with a NUL after them */
	size_t size;
};

bool list_starts_with(const char *text, const char *prefix)
{
	return !strncmp(text, prefix, strlen(prefix));
}

char *list_take_word(char **line)
{
	char *word = (char *)skip_blanks(*line), *end = word + strcspn(word, " \t");

	*line = (char *)skip_blanks(end);
	*end = '\0';
	return word;
}

bool list_take_hex(const char **line, uint64_t *value)
{
	const char *word = skip_blanks(*line);
	const size_t length = strcspn(word, " \t");
	char digits[32] = "";

	if (length >= sizeof(digits) || !number_parse_hex(memcpy(digits, word, length), value))
		return false;
	*line = word + length;
	return true;
}

uint64_t list_digits_as_decimal(uint64_t hex)
{
	uint64_t value = 0;

	for (uint64_t weight = 1; hex; hex >>= 4, weight *= 10) {
		if (hex % 16 > 9)
			return UINT64_MAX;
		value += hex % 16 * weight;
	}
	return value;
}

char *list_without_version(char *name)
{
	char *version = strchr(name, '@');

	if (version && version != name && strcmp(version, "@plt") != 0)
		*version = '\0';
	return name;
}

/* Marks of code and data for disassemblers, and their labels within functions. */
static bool is_noise(const char *name)
{
	static const char *const labels[] = { "LAB_", "loc_", "locret_", "def_", "caseD_" };
	const char *scope = strrchr(name, ':');

	name = scope ? scope + 1 : name;
	for (size_t i = 0; i < ARRAY_SIZE(labels); i++)
		if (list_starts_with(name, labels[i]) &&
		    isdigit((unsigned char)name[strlen(labels[i])]) &&
		    number_parse_hex(name + strlen(labels[i]), &(uint64_t){ 0 }))
			return true;
	return name[0] == '$' && name[1] && strchr("xd", name[1]) && strchr(".", name[2]);
}

const char *name_list_add(struct name_list *list, struct listed_name name)
{
	name.text = text_trim(name.text);
	if (!*name.text)
		return "it has no name after its address";
	list->is_ghidras |= list_starts_with(name.text, "FUN_0");
	if (is_noise(name.text))
		return NULL;
	if (list->count == MAX_NAMES)
		return "the file has more than a million names";
	name.line = list->line;
	name.text = text_escape(name.text, strlen(name.text));
	ARRAY_ADD(list->names, list->count, list->capacity) = name;
	return NULL;
}

/* These return 0 or an errno. This one stops once it has more than MAX_FILE. */
static int read_all(FILE *stream, struct text *text)
{
	size_t capacity = 0, got;

	do {
		text->bytes = xgrow(text->bytes, &capacity, text->size + PIECE + 1, 1);
		got = fread(text->bytes + text->size, 1, PIECE, stream);
		text->size += got;
	} while (got && text->size <= MAX_FILE);
	text->bytes[text->size] = '\0';
	return ferror(stream) ? errno : 0;
}

static int convert_utf16(struct text *text)
{
	iconv_t converter = iconv_open("UTF-8", "UTF-16");
	size_t room = 2 * text->size;
	char *in = text->bytes, *bytes = xcalloc(room + 1, 1), *out = bytes;
	int error = converter == (iconv_t)-1 ||
				    iconv(converter, &in, &text->size, &out, &room) == (size_t)-1 ?
			    errno :
			    0;

	if (converter != (iconv_t)-1)
		iconv_close(converter);
	free(text->bytes);
	*text = (struct text){ bytes, out - bytes };
	return error;
}

/* Copies the line at *@at into @line, and moves on. NULL, or what is wrong with it. */
static const char *next_line(const struct text *text, size_t *at, char *line)
{
	const char *start = text->bytes + *at, *end = start, *past = text->bytes + text->size;

	while (end < past && *end != '\n' && *end != '\r' && end - start <= MAX_LINE)
		end++;
	*at = end - text->bytes + (end[0] == '\r' && end[1] == '\n' ? 2 : 1);
	*line = '\0';
	if (end - start > MAX_LINE)
		return "it is longer than 64 KiB";
	if (memchr(start, 0, end - start))
		return "it has a NUL: the file is binary, or UTF-16 without a byte order mark";
	if (end - text->bytes > MAX_FILE)
		return "the file is larger than 64 MiB";
	start += list_starts_with(start, "\xef\xbb\xbf") ? 3 : 0;
	*(char *)mempcpy(line, start, end - start) = '\0';
	text_trim(line);
	return NULL;
}

/* A spreadsheet saves an empty row as its delimiters. */
static bool is_empty(const char *line)
{
	line = skip_blanks(line);
	return *line == '#' || *line == ';' || list_starts_with(line, "sep=") ||
	       !line[strspn(line, " \t,\"")];
}

/* Sets *@first to the number of the line that showed it. */
static const struct list_layout *recognise(const struct text *text, char *line, size_t *first)
{
	size_t at = 0, left = LINES_TO_RECOGNISE;

	for (*first = 1; at < text->size && left && !next_line(text, &at, line); ++*first) {
		if (is_empty(line))
			continue;
		left--;
		for (size_t i = 0; i < ARRAY_SIZE(layouts); i++)
			if (layouts[i]->recognises(line))
				return layouts[i];
	}
	*first = 0;
	return &layout_plain;
}

static int compare_names(const void *left, const void *right)
{
	const struct listed_name *a = left, *b = right;

	return COMPARE(a->addr, b->addr) ?: COMPARE(a->line, b->line);
}

static void sort_names(struct name_list *list)
{
	if (list->count)
		qsort(list->names, list->count, sizeof(*list->names), compare_names);
}

/* No title begins as an address does. */
static bool may_be_title(const char *line)
{
	line += strspn(line, " \t\"");
	return !isdigit((unsigned char)*line) && strspn(line, "0123456789abcdefABCDEF") < 6;
}

static int parse(struct name_list *list, const char *path, const struct text *text)
{
	char *line = xcalloc(MAX_LINE + 1, 1);
	size_t first, at = 0, offset = 0;
	const struct list_layout *layout = recognise(text, line, &first);
	const char *problem = NULL;

	while (at < text->size && !problem) {
		list->line++;
		offset = at;
		problem = next_line(text, &at, line);
		if (!problem && !is_empty(line) && (list->line >= first || !may_be_title(line)))
			problem = layout->take(list, line);
	}
	free(line);
	if (problem)
		return report_error("cannot read line %zu of %s: %s (byte offset %zu)", list->line,
				    path, problem, offset);
	sort_names(list);
	if (list->count && layout->finish && (problem = layout->finish(list)))
		return report_error("cannot read line %zu of %s: %s", list->line, path, problem);
	sort_names(list);
	return list->count ? 0 : report_error("%s has no names in it", path);
}

int name_list_read(struct name_list *list, const char *path, FILE *stream)
{
	struct text text = {};
	int error = read_all(stream, &text), result;

	if (!error &&
	    (list_starts_with(text.bytes, "\xff\xfe") || list_starts_with(text.bytes, "\xfe\xff")))
		error = text.size > MAX_FILE ? EFBIG : convert_utf16(&text);
	result = error ? report_error("cannot read %s: %s", path, strerror(error)) :
			 parse(list, path, &text);
	free(text.bytes);
	if (result)
		report_hint(
			"give an ELF file, a list as nm or a disassembler writes it, or lines such as '0x1a40 check_key'");
	return result;
}

void name_list_free(struct name_list *list)
{
	for (size_t i = 0; i < list->count; i++)
		free(list->names[i].text);
	free(list->names);
}
