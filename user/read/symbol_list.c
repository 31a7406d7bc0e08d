// SPDX-License-Identifier: MIT
#include "read/symbol_list.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/alloc.h"
#include "common/numbers.h"
#include "common/text.h"
#include "read/loc.h"

#define MAX_LINE_KIB 64
#define MAX_FILE_MIB 64
#define MAX_NAMES 1000000
#define SEPARATORS " \t,"

/* The last name reaches this far where the trace does not say how large its module is. */
#define LAST_SIZE 4096

struct listed_name {
	uint64_t addr, size;
	size_t serial;
	char *text;
};

struct list {
	struct listed_name *names;
	size_t count, capacity;
};

static char *unquoted(char *text)
{
	size_t length = strlen(text);

	if (length < 2 || text[0] != '"' || text[length - 1] != '"')
		return text;
	text[length - 1] = 0;
	return text + 1;
}

/* Cuts off the first field of *@line. */
static char *take_field(char **line)
{
	char *field = *line, *end = field + strcspn(field, SEPARATORS);

	*line = end + strspn(end, SEPARATORS);
	*end = 0;
	return unquoted(field);
}

static bool begins_with_type(const char *text)
{
	return (isalpha((unsigned char)text[0]) || text[0] == '?') && text[1] == ' ';
}

/* Returns what is wrong with @line, or NULL. */
static const char *take_line(struct list *list, char *line)
{
	struct listed_name name = { .serial = list->count };
	size_t digits;

	/* nm gives no address for what a file imports. */
	if (!*line || strchr("#;", *line) || (strchr("Uwv", *line) && begins_with_type(line)))
		return NULL;
	if (!parse_hex(take_field(&line), &name.addr))
		return "it does not begin with a hexadecimal address";
	digits = strspn(line, "0123456789abcdef");
	if (digits >= 8 && line[digits] == ' ' && begins_with_type(line + digits + 1))
		parse_hex(take_field(&line), &name.size);
	if (begins_with_type(line))
		take_field(&line);
	line = unquoted(line);
	if (!*line)
		return "it has no name after its address";
	if (list->count == MAX_NAMES)
		return "the file has more than a million names";
	name.text = text_escape(line, strlen(line));
	list->names = xgrow(list->names, &list->capacity, list->count + 1, sizeof(name));
	list->names[list->count++] = name;
	return NULL;
}

static int read_list(struct list *list, const char *path, FILE *stream)
{
	uint64_t number = 0, offset = 0;
	const char *problem = NULL;
	size_t capacity = 0;
	char *text = NULL;
	ssize_t length = 0;

	while (!problem) {
		number++;
		offset += length;
		length = read_limited_line(stream, &text, &capacity, MAX_LINE_KIB << 10);
		if (!length)
			break;
		if (length < 0)
			problem = errno == EFBIG ? "it is longer than 64 KiB" : strerror(errno);
		else if (offset > MAX_FILE_MIB << 20)
			problem = "the file is larger than 64 MiB";
		else if (strlen(text) != (size_t)length)
			problem = "it has a NUL: the file is binary or UTF-16, not UTF-8";
		else
			problem = take_line(
				list, trim(text + (strncmp(text, "\xef\xbb\xbf", 3) ? 0 : 3)));
	}
	free(text);
	if (!problem && list->count)
		return 0;
	if (problem)
		report_error("cannot read line %" PRIu64 " of %s: %s (byte offset %" PRIu64 ")",
			     number, path, problem, offset);
	else
		report_error("%s has no names in it", path);
	return report_hint("give an ELF file, or lines such as '0x1a40 check_key'");
}

static int compare_names(const void *left, const void *right)
{
	const struct listed_name *a = left, *b = right;

	if (a->addr != b->addr)
		return a->addr < b->addr ? -1 : 1;
	return a->serial < b->serial ? -1 : 1;
}

/* The ELF addresses of all of @module that is ever mapped as code. */
static struct range extent_of(const struct places *places, const struct module *module)
{
	struct range extent = { .start = UINT64_MAX };

	for (size_t i = 0; i < places->mapping_count; i++) {
		const struct mapping *mapping = &places->mappings[i];

		if (mapping->module != module || mapping->start >= mapping->end)
			continue;
		if (mapping->start - module->slide < extent.start)
			extent.start = mapping->start - module->slide;
		if (mapping->end - module->slide > extent.end)
			extent.end = mapping->end - module->slide;
	}
	return extent;
}

/* Returns whether any name lies in @extent. One without a size reaches to the next. */
static bool give_names(struct places *places, struct module *module, struct list *list,
		       const struct range *extent)
{
	bool fits = false;

	for (size_t i = 0, next = 0; i < list->count; i++) {
		const struct listed_name *name = &list->names[i];
		bool is_code = name->addr >= extent->start && name->addr < extent->end;
		uint64_t size = is_code ? extent->end - name->addr : extent->end ? 0 : LAST_SIZE;

		while (next < list->count && list->names[next].addr <= name->addr)
			next++;
		if (next < list->count && (!is_code || list->names[next].addr < extent->end))
			size = list->names[next].addr - name->addr;
		places_add_symbol(places, module, name->text, name->addr,
				  name->size ? name->size : size);
		fits |= is_code;
	}
	return fits;
}

static void use_list(struct replay *trace, struct module *module, const char *path,
		     struct list *list)
{
	const struct range extent = extent_of(&trace->places, module);
	const uint64_t base = meta_get_number(module->json, "base");
	const struct listed_name *first = list->names, *last = first + list->count - 1;

	qsort(list->names, list->count, sizeof(*list->names), compare_names);
	/* A debugger, or a database that was rebased, gives run-time addresses. */
	if (first->addr >= base && base >= module->slide)
		for (size_t i = 0; i < list->count; i++)
			list->names[i].addr -= module->slide;
	if (give_names(&trace->places, module, list, &extent))
		return;
	if (trace->is_x64dbg) {
		places_map_always(&trace->places, module, first->addr,
				  range_end(last->addr, LAST_SIZE));
		return;
	}
	report_warning("no address in %s lies in the code of %s", path, module->name);
	loc_hint_at_miss(&(struct loc){ .addr = first->addr + module->slide, .module = module });
}

int symbol_list_read(struct replay *trace, struct module *module, const char *path, FILE *stream)
{
	struct list list = {};
	int result = read_list(&list, path, stream);

	if (list.count && !result)
		use_list(trace, module, path, &list);
	for (size_t i = 0; i < list.count; i++)
		free(list.names[i].text);
	free(list.names);
	return result;
}
