// SPDX-License-Identifier: MIT
#include "read/elf_names.h"

#include <gelf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/alloc.h"
#include "record/image.h"

/* Many symbols can share one long string. */
#define MAX_NAME 1024
#define MAX_NAME_BYTES (128 << 20)

struct elf_names {
	struct image image;
	Elf *elf;
	char build_id[2 * MAX_BUILD_ID + 1];
};

bool elf_names_is_elf(int fd)
{
	char magic[SELFMAG];

	return pread(fd, magic, SELFMAG, 0) == SELFMAG && !memcmp(magic, ELFMAG, SELFMAG);
}

struct elf_names *elf_names_read(int fd)
{
	struct elf_names *names = xcalloc(1, sizeof(*names));

	image_read_file(&names->image, fd);
	names->elf = elf_begin(fd, ELF_C_READ, NULL);
	for (size_t i = 0; i < names->image.build_id_size; i++)
		snprintf(names->build_id + 2 * i, 3, "%02x", names->image.build_id[i]);
	return names;
}

void elf_names_free(struct elf_names *names)
{
	image_destroy(&names->image);
	elf_end(names->elf);
	free(names);
}

unsigned int elf_names_machine(const struct elf_names *names)
{
	GElf_Ehdr header;

	return gelf_getehdr(names->elf, &header) ? header.e_machine : 0;
}

const char *elf_names_build_id(const struct elf_names *names)
{
	return names->build_id;
}

static bool is_variable_or_alias(const struct image *image, const GElf_Sym *symbol,
				 const char *name)
{
	const struct symbol *function = image_symbol_at(image, symbol->st_value);

	if (symbol->st_shndx == SHN_UNDEF || symbol->st_shndx == SHN_ABS || !*name || *name == '$')
		return false;
	if (!function)
		return GELF_ST_TYPE(symbol->st_info) == STT_OBJECT;
	return function->addr == symbol->st_value &&
	       strcmp(image->names + function->name, name) != 0;
}

/* A recording needs only the best name of each function, but a user may type any name. */
static void visit_others(const struct elf_names *names, elf_name_visitor *visit, void *context)
{
	Elf_Scn *section = NULL;
	size_t total = 0;
	GElf_Shdr header;
	GElf_Sym symbol;

	while ((section = elf_nextscn(names->elf, section)) && gelf_getshdr(section, &header)) {
		Elf_Data *data = header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM ?
					 elf_getdata(section, NULL) :
					 NULL;

		for (int i = 1; data && total < MAX_NAME_BYTES && gelf_getsym(data, i, &symbol);
		     i++) {
			const char *name = elf_strptr(names->elf, header.sh_link, symbol.st_name);
			char bare[MAX_NAME + 1];

			if (!name)
				continue;
			snprintf(bare, sizeof(bare), "%.*s", MAX_NAME, name);
			*strchrnul(bare, '@') = 0;
			total += strlen(bare) + sizeof(symbol);
			if (is_variable_or_alias(&names->image, &symbol, bare))
				visit(context, bare, symbol.st_value, symbol.st_size);
		}
	}
}

void elf_names_visit(const struct elf_names *names, elf_name_visitor *visit, void *context)
{
	const struct image *image = &names->image;

	visit_others(names, visit, context);
	for (size_t i = 0; i < image->symbol_count; i++)
		visit(context, image->names + image->symbols[i].name, image->symbols[i].addr,
		      image->symbols[i].size);
}
