// SPDX-License-Identifier: MIT
/* The maps that ld, gold, lld and IDA write. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "symbols/name_list.h"
#include "util/alloc.h"
#include "util/numbers.h"

#define LLD_SYMBOL_INDENT 17

static bool section_is(const struct name_list *list, const char *prefix)
{
	return list_starts_with(list->section.name, prefix);
}

/* For a name in the section that the map has come to. */
static const char *add_from_section(struct name_list *list, struct listed_name name)
{
	const bool is_within = name.addr >= list->section.start && name.addr < list->section.end;
	const char *problem;

	list->has_elf_addresses = true;
	if (strstr(name.text, "= ") || list_starts_with(name.text, "ASSERT") ||
	    list_starts_with(name.text, "(size ") || section_is(list, ".tbss") ||
	    section_is(list, ".tdata"))
		return NULL;
	name.limit = is_within ? list->section.end : 0;
	if (is_within &&
	    (section_is(list, ".data") || section_is(list, ".bss") || section_is(list, ".rodata")))
		name.kind = NAME_OF_DATA;
	name.text = xasprintf("%s%s", list_without_version(name.text),
			      is_within && section_is(list, ".plt") ? "@plt" : "");
	problem = name_list_add(list, name);
	free(name.text);
	return problem;
}

static bool take_extent(const char **line, uint64_t *start, uint64_t *size)
{
	return list_starts_with(skip_blanks(*line), "0x") && list_take_hex(line, start) &&
	       list_starts_with(skip_blanks(*line), "0x") && list_take_hex(line, size);
}

static bool is_ld_line(const char *line)
{
	static const char *const titles[] = {
		"Archive member included",	"As-needed library included",
		"Allocating common symbols",	"Merging program properties",
		"Discarded input sections",	"Memory Configuration",
		"Linker script and memory map", "Memory map",
	};
	uint64_t number;

	for (size_t i = 0; i < ARRAY_SIZE(titles); i++)
		if (list_starts_with(line, titles[i]))
			return true;
	line = skip_blanks(line);
	if (*line != '.')
		return false;
	line += strcspn(line, " \t");
	return take_extent(&line, &number, &number);
}

/* A section is NAME 0xSTART 0xSIZE, on two lines if it is long. A symbol is 0xADDRESS NAME. */
static const char *take_ld(struct name_list *list, char *line)
{
	struct listed_name name = {};
	const char *rest = line;
	uint64_t size;

	if (!list_starts_with(skip_blanks(line), "0x")) {
		const char *section = list_take_word(&line);

		/* Patterns and padding belong to no section. */
		if (*section == '*')
			return NULL;
		snprintf(list->section.name, sizeof(list->section.name), "%s", section);
		list->section.end = 0;
		rest = line;
		if (take_extent(&rest, &list->section.start, &size))
			list->section.end = list->section.start + size;
		return NULL;
	}
	if (take_extent(&rest, &name.addr, &size)) {
		list->section.start = name.addr;
		list->section.end = name.addr + size;
		return NULL;
	}
	if (!number_parse_hex(list_take_word(&line), &name.addr))
		return "its address is not hexadecimal";
	name.text = line;
	return add_from_section(list, name);
}

const struct list_layout layout_ld = { is_ld_line, take_ld, NULL };

static bool is_lld_header(const char *line)
{
	line = skip_blanks(line);
	return strstr(line, " Align Out ") &&
	       (strstr(line, " LMA ") || list_starts_with(line, "Address"));
}

/* ADDRESS [LOAD_ADDRESS] SIZE ALIGNMENT, and then a name whose indentation says what it is of. */
static const char *take_lld(struct name_list *list, char *line)
{
	uint64_t numbers[4] = {};
	const char *rest = line;

	if (is_lld_header(line)) {
		list->section.numbers = strstr(line, " LMA ") ? 4 : 3;
		return NULL;
	}
	for (int i = 0; i < list->section.numbers; i++)
		if (!list_take_hex(&rest, &numbers[i]))
			return "it is not a row of lld's map, as other lines are";
	if (!list->section.numbers)
		return "it comes before the map's header";
	if (strspn(rest, " ") >= LLD_SYMBOL_INDENT)
		return add_from_section(
			list, (struct listed_name){ .addr = numbers[0],
						    .size = numbers[list->section.numbers - 2],
						    .text = (char *)skip_blanks(rest) });
	if (strspn(rest, " ") == 1)
		snprintf(list->section.name, sizeof(list->section.name), "%s", rest + 1);
	list->section.start = numbers[0];
	list->section.end = numbers[0] + numbers[list->section.numbers - 2];
	return NULL;
}

const struct list_layout layout_lld = { is_lld_header, take_lld, NULL };

static bool is_ida_header(const char *line)
{
	return strstr(line, "Publics by ") || (list_starts_with(skip_blanks(line), "Start ") &&
					       strstr(line, " Length ") && strstr(line, " Class"));
}

/* IDA mostly gives 0 for a segment's start. The trace knows where .text is. */
static const char *take_ida_segment(struct name_list *list, struct ida_segment *segment,
				    uint64_t start, uint64_t size, const char *name)
{
	const struct module *module = list->module;

	*segment = (struct ida_segment){ start, size ?: 1 };
	if (start || strcmp(name, ".text") != 0)
		return NULL;
	if (!module->text_size)
		return "the trace does not say where .text starts; write its address after the colon";
	if (module->text_size != size)
		return "the .text that ran has another length, so this is another build's map";
	segment->start = module->text;
	list->ida.is_not_absolute = true;
	return NULL;
}

/* One segment that is not listed may be .text. The trace's calls must then bear that out. */
static bool guess_text(struct name_list *list, struct ida_segment *segment, uint64_t offset)
{
	const uint64_t size = list->module->text_size;

	if (list->line_of_guess || offset >= size)
		return false;
	list->line_of_guess = list->line;
	return !take_ida_segment(list, segment, 0, size, ".text");
}

/* SEGMENT:START LENGTHH NAME CLASS, and after those, SEGMENT:OFFSET NAME. */
static const char *take_ida(struct name_list *list, char *line)
{
	struct listed_name name = {};
	struct ida_segment *segment;
	char *location, *offset, *unit;
	uint64_t number, size;

	if (is_ida_header(line) || strstr(line, "entry point at"))
		return NULL;
	location = list_take_word(&line);
	offset = strchr(location, ':');
	if (offset)
		*offset++ = '\0';
	if (!offset || !number_parse_hex(location, &number) ||
	    !number_parse_hex(offset, &name.addr))
		return "it does not begin with SEGMENT:OFFSET, as the rows of IDA's map do";
	if (number >= MAX_IDA_SEGMENTS)
		return "the map has more than 255 segments";
	list->has_elf_addresses = true;
	segment = &list->ida.segments[number];
	size = strtoull(line, &unit, 16);
	if (isdigit((unsigned char)*line) && list_starts_with(unit, "H ")) {
		list_take_word(&line);
		return take_ida_segment(list, segment, name.addr, size, list_take_word(&line));
	}
	if (!segment->size && !guess_text(list, segment, name.addr))
		return UNLISTED_SEGMENT
			"; export the map with its segments, or copy the Functions window";
	if (!segment->start) {
		list->without_address++;
		return NULL;
	}
	list->ida.is_not_relative |= name.addr > segment->size;
	list->ida.is_not_absolute |= name.addr - segment->start > segment->size;
	if (list->ida.is_not_relative && list->ida.is_not_absolute)
		return "its offset lies outside its segment";
	/* Until the end, it is not known whether an offset has the segment's start in it. */
	name.limit = number;
	name.text = line;
	return name_list_add(list, name);
}

static const char *locate_ida_names(struct name_list *list)
{
	if (!list->ida.is_not_relative && !list->ida.is_not_absolute) {
		list->line = list->names->line;
		return "its number may be an address or an offset in its segment; copy the Functions window instead";
	}
	for (struct listed_name *name = list->names; name < list->names + list->count; name++) {
		const struct ida_segment *segment = &list->ida.segments[name->limit];

		name->addr += list->ida.is_not_absolute ? segment->start : 0;
		name->limit = segment->start + segment->size;
	}
	return NULL;
}

const struct list_layout layout_ida = { is_ida_header, take_ida, locate_ida_names };
