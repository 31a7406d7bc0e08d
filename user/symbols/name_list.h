/* SPDX-License-Identifier: MIT */
/* For symbol_list.c: the names in a text file, and the layouts that tools write them in. */
#ifndef TIPTOE_NAME_LIST_H
#define TIPTOE_NAME_LIST_H

#include "symbols/module_table.h"

#define MAX_IDA_SEGMENTS 256
#define UNLISTED_SEGMENT "its offset is within a segment that the map does not list"

enum name_kind {
	NAME_OF_ANYTHING,
	NAME_OF_CODE,
	NAME_OF_DATA,
};

struct listed_name {
	uint64_t addr, size; /* the size may be 0 */
	uint64_t limit; /* that it does not reach past, or 0 */
	size_t line;
	enum name_kind kind;
	char *text;
};

enum column {
	COLUMN_NAME,
	COLUMN_ADDRESS,
	COLUMN_HEX_SIZE,
	COLUMN_DECIMAL_SIZE,
	COLUMN_SIZE,
	COLUMN_TYPE,
	COLUMN_NAMESPACE,
	COLUMN_KINDS
};

struct name_list {
	const struct module *module;
	struct listed_name *names;
	size_t count, capacity;
	size_t line; /* that is being read, from 1 */
	bool has_elf_addresses; /* its tool adds nothing to them */
	bool is_ghidras;
	bool has_quoted_addresses;
	size_t without_address; /* names that were left out, because their segment's start is unknown */
	size_t line_of_guess; /* from which an unlisted segment was taken for .text, or 0 */

	/* Each layout's own. */
	union {
		struct {
			char delimiter;
			size_t count, of[COLUMN_KINDS]; /* from 1; 0 if there is none */
		} columns;
		struct {
			bool is_hex, is_decimal;
		} sizes;
		struct {
			char name[16];
			uint64_t start, end;
			int numbers; /* at the start of each of lld's rows */
		} section;
		struct {
			struct ida_segment {
				uint64_t start, size;
			} segments[MAX_IDA_SEGMENTS];
			bool is_not_relative, is_not_absolute;
		} ida;
	};
};

/* The functions that give text return NULL, or what is wrong. Lines keep their indentation. */
struct list_layout {
	bool (*recognises)(const char *line); /* what comes before that line is a title */
	const char *(*take)(struct name_list *list, char *line);
	/* May be NULL. The names are in order of address. */
	const char *(*finish)(struct name_list *list);
};

/* list_columns.c */
extern const struct list_layout layout_table, layout_sized, layout_plain;

/* list_tools.c */
extern const struct list_layout layout_objdump, layout_readelf, layout_radare,
	layout_radare_symbols;

/* list_maps.c */
extern const struct list_layout layout_ld, layout_lld, layout_ida;

/* name_list.c */

/* Reads the list in @stream. Returns -1 after reporting a problem in @path. */
int name_list_read(struct name_list *list, const char *path, FILE *stream);
void name_list_free(struct name_list *list);

/* @name.text is copied. */
const char *name_list_add(struct name_list *list, struct listed_name name);

/* What the digits of @hex come to in decimal. UINT64_MAX if any is a letter. */
uint64_t list_digits_as_decimal(uint64_t hex);

/* Cuts off the first word of *@line, which then has no spaces ahead. */
char *list_take_word(char **line);

/* Takes a hexadecimal number that is a word of its own off the start of *@line, if there is one. */
bool list_take_hex(const char **line, uint64_t *value);

static inline const char *skip_blanks(const char *text)
{
	while (*text == ' ' || *text == '\t')
		text++;
	return text;
}

bool list_starts_with(const char *text, const char *prefix);

/* Cuts off the @GLIBC_2.17 that binutils add to a name, and returns it. */
char *list_without_version(char *name);

#endif
