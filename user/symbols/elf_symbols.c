// SPDX-License-Identifier: MIT
/* The functions and variables that an ELF file defines. */
#include <stdlib.h>
#include <string.h>

#include "symbols/elf_file.h"
#include "util/alloc.h"

struct symbol_table {
	Elf *elf;
	Elf_Data *symbols, *strings;
};

/* Among aliases, memcpy is better than __memcpy, and that is better than a local __GI_memcpy. */
static uint32_t rank_of(const char *name, size_t length, const GElf_Sym *symbol)
{
	uint32_t underscores = 0;

	/* BSD's old names for strchr, strrchr and memcmp. */
	if (!strcmp(name, "index") || !strcmp(name, "rindex") || !strcmp(name, "bcmp"))
		length *= 2;
	while (underscores < 7 && name[underscores] == '_')
		underscores++;
	return (uint32_t)!symbol->st_size << 30 |
	       (uint32_t)(GELF_ST_BIND(symbol->st_info) == STB_LOCAL) << 29 | underscores << 16 |
	       length;
}

/* Without its version. */
static size_t plain_length(const char *name)
{
	size_t length = strnlen(name, MAX_NAME);
	const char *version = memchr(name, '@', length);

	return version ? (size_t)(version - name) : length;
}

size_t elf_add_name(struct image *image, const char *name, const char *suffix, uint32_t *at)
{
	size_t length = plain_length(name), total = length + strlen(suffix) + 1;

	if (!length || image->names_size + total > MAX_NAMES_SIZE)
		return 0;
	image->names = xgrow(image->names, &image->names_capacity, image->names_size + total, 1);
	memcpy(mempcpy(image->names + image->names_size, name, length), suffix, total - length);
	*at = image->names_size;
	image->names_size += total;
	return length;
}

static enum symbol_kind kind_of(const GElf_Sym *symbol)
{
	if (GELF_ST_TYPE(symbol->st_info) == STT_OBJECT)
		return SYMBOL_DATA;
	return GELF_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC ? SYMBOL_RESOLVER : SYMBOL_FUNCTION;
}

void elf_add_symbol(struct image *image, const char *name, const char *suffix,
		    const GElf_Sym *symbol, uint64_t size)
{
	struct image_symbol added = { .addr = symbol->st_value,
				      .size = size,
				      .kind = kind_of(symbol),
				      .is_local = GELF_ST_BIND(symbol->st_info) == STB_LOCAL };
	size_t length = elf_add_name(image, name, suffix, &added.name);

	if (!length)
		return;
	/* A function that is one jump looks like a stub, but its own name is better. */
	added.rank = rank_of(name, length, symbol) | (uint32_t) !!*suffix << 31;
	ARRAY_ADD(image->definitions, image->definition_count, image->definition_capacity) = added;
}

/* Assembly often leaves entry points untyped. Local ones are only labels, but for the loader's. */
static bool is_untyped_entry(const GElf_Sym *symbol, const char *name)
{
	return GELF_ST_TYPE(symbol->st_info) == STT_NOTYPE &&
	       (GELF_ST_BIND(symbol->st_info) != STB_LOCAL || !strcmp(name, "_start"));
}

static const struct segment *segment_at(const struct image *image, uint64_t addr)
{
	for (size_t i = image->segment_count; i--;)
		if (addr - image->segments[i].addr < image->segments[i].size)
			return &image->segments[i];
	return NULL;
}

/* How much of its section of code lies from @symbol on, or 0 if the headers show no such section. */
static uint64_t rest_of_section(const struct symbol_table *table, const GElf_Sym *symbol)
{
	GElf_Shdr section;

	if (!gelf_getshdr(elf_getscn(table->elf, symbol->st_shndx), &section) ||
	    !(section.sh_flags & SHF_EXECINSTR) ||
	    symbol->st_value - section.sh_addr >= section.sh_size)
		return 0;
	return section.sh_addr + section.sh_size - symbol->st_value;
}

static void add_definition(struct image *image, const struct symbol_table *table,
			   const GElf_Sym *symbol, const char *name)
{
	const struct segment *segment = segment_at(image, symbol->st_value);
	const int type = GELF_ST_TYPE(symbol->st_info);
	const bool is_function = type == STT_FUNC || type == STT_GNU_IFUNC;
	uint64_t rest;

	if (!segment || symbol->st_shndx == SHN_UNDEF || symbol->st_shndx == SHN_ABS)
		return;
	if (type == STT_OBJECT || (is_function && symbol->st_size)) {
		elf_add_symbol(image, name, "", symbol, symbol->st_size);
		return;
	}
	if (!is_function && (!segment->executable || !is_untyped_entry(symbol, name)))
		return;
	/* Without a section, nothing says where it ends. */
	rest = rest_of_section(table, symbol);
	if (rest || is_function || !elf_getscn(table->elf, symbol->st_shndx))
		elf_add_symbol(image, name, "", symbol, symbol->st_size ?: rest ?: 1);
}

static void add_definitions(struct image *image, const struct symbol_table *table, size_t count)
{
	GElf_Sym symbol;

	for (int i = 1; (size_t)i < count && gelf_getsym(table->symbols, i, &symbol); i++) {
		const char *name = elf_string_at(table->strings, symbol.st_name);

		if (name)
			add_definition(image, table, &symbol, name);
	}
}

/* A table that was shifted begins otherwise, and its names are the tails of others. */
static bool is_well_formed(const struct symbol_table *table)
{
	const char *strings = table->strings ? table->strings->d_buf : NULL;
	size_t named = 0, tails = 0;
	GElf_Sym symbol;

	if (!strings || !table->strings->d_size || *strings ||
	    !gelf_getsym(table->symbols, 0, &symbol) || symbol.st_name || symbol.st_value ||
	    symbol.st_info || symbol.st_size)
		return false;
	for (int i = 1; gelf_getsym(table->symbols, i, &symbol); i++) {
		named += !!symbol.st_name;
		tails += symbol.st_name &&
			 (symbol.st_name >= table->strings->d_size || strings[symbol.st_name - 1]);
	}
	return named && tails <= named / 2;
}

static bool find_symtab(Elf *elf, struct symbol_table *table)
{
	Elf_Scn *section = NULL;
	GElf_Shdr header;

	while ((section = elf_nextscn(elf, section)) && gelf_getshdr(section, &header)) {
		if (header.sh_type != SHT_SYMTAB)
			continue;
		*table =
			(struct symbol_table){ elf, elf_getdata(section, NULL),
					       elf_getdata(elf_getscn(elf, header.sh_link), NULL) };
		return is_well_formed(table);
	}
	return false;
}

static int compare_names(const void *left, const void *right, void *names)
{
	return strcmp((char *)names + ((const struct image_symbol *)left)->name,
		      (char *)names + ((const struct image_symbol *)right)->name);
}

/* The first of the @count definitions, which are sorted by name, that is not before @wanted. */
static size_t first_named(const struct image *image, size_t count,
			  const struct image_symbol *wanted)
{
	size_t low = 0;

	while (low < count) {
		size_t middle = low + (count - low) / 2;

		if (compare_names(&image->definitions[middle], wanted, image->names) < 0)
			low = middle + 1;
		else
			count = middle;
	}
	return low;
}

/*
 * Drops those after the first @exported definitions that repeat one of them. If any puts an
 * exported function elsewhere than the loader does, it drops them all.
 */
static void reconcile(struct image *image, size_t exported)
{
	struct image_symbol *all = image->definitions;
	size_t kept = exported;

	qsort_r(all, exported, sizeof(*all), compare_names, image->names);
	for (size_t i = exported; i < image->definition_count; i++) {
		size_t at = all[i].is_local ? exported : first_named(image, exported, &all[i]);
		bool is_exported = false, agrees = false;

		for (; at < exported && !compare_names(&all[at], &all[i], image->names); at++) {
			is_exported = true;
			agrees |= all[at].addr == all[i].addr;
		}
		if (is_exported && !agrees && all[i].kind == SYMBOL_FUNCTION) {
			kept = exported;
			break;
		}
		if (!agrees)
			all[kept++] = all[i];
	}
	image->definition_count = kept;
}

void elf_read_symbols(const struct elf_file *file, Elf *debug)
{
	struct image *image = file->image;
	struct symbol_table table;
	size_t exported;

	/* That file is the machine's own, and has every name. */
	if (find_symtab(debug, &table)) {
		add_definitions(image, &table, SIZE_MAX);
		return;
	}
	table = (struct symbol_table){ file->elf, file->dynamic.symbols, file->dynamic.strings };
	add_definitions(image, &table, elf_count_dynamic_symbols(file));
	exported = image->definition_count;
	if (!find_symtab(file->elf, &table)) {
		elf_read_go_functions(file);
		return;
	}
	add_definitions(image, &table, SIZE_MAX);
	if (exported)
		reconcile(image, exported);
}

static int compare_symbols(const void *left, const void *right)
{
	const struct image_symbol *a = left, *b = right;

	return COMPARE(a->addr, b->addr) ?: COMPARE(a->rank, b->rank);
}

/* Leaves one symbol for each address, and none that overlaps the next. */
void elf_sort_symbols(struct image *image)
{
	size_t kept = 0;

	image->symbols = xcalloc(image->definition_count, sizeof(*image->symbols));
	for (size_t i = 0; i < image->definition_count; i++)
		if (image->definitions[i].kind != SYMBOL_DATA)
			image->symbols[image->symbol_count++] = image->definitions[i];
	if (!image->symbol_count)
		return;
	qsort(image->symbols, image->symbol_count, sizeof(*image->symbols), compare_symbols);
	for (size_t i = 1; i < image->symbol_count; i++) {
		struct image_symbol *last = &image->symbols[kept];
		uint64_t gap = image->symbols[i].addr - last->addr;

		if (!gap)
			continue;
		last->size = last->size < gap ? last->size : gap;
		image->symbols[++kept] = image->symbols[i];
	}
	image->symbol_count = kept + 1;
}
