// SPDX-License-Identifier: MIT
#include "image/symbols.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "arch/arch.h"
#include "common/alloc.h"

#define DEBUG_DIRECTORY "/usr/lib/debug/.build-id"
#define MAX_NAME 1024
#define MAX_NAMES (256 << 20)
#define STUB_ALIGNMENT 8

/* Among aliases, memcpy is better than __memcpy, and that is better than a local __GI_memcpy. */
static uint32_t rank_of(const char *name, size_t length, const GElf_Sym *symbol)
{
	uint32_t underscores = strspn(name, "_");

	return (uint32_t)!symbol->st_size << 30 |
	       (uint32_t)(GELF_ST_BIND(symbol->st_info) == STB_LOCAL) << 29 |
	       (underscores < 7 ? underscores : 7) << 16 | length;
}

/* Adds @name without its version, and sets *@at to where. Returns the length, or 0 if it did not. */
static size_t add_name(struct image *image, const char *name, const char *suffix, uint32_t *at)
{
	size_t length = strchrnul(name, '@') - name, total;

	length = length < MAX_NAME ? length : MAX_NAME;
	total = length + strlen(suffix) + 1;
	if (!length || image->names_size + total > MAX_NAMES)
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

static void add_symbol(struct image *image, const char *name, const char *suffix,
		       const GElf_Sym *symbol, uint64_t size)
{
	struct image_symbol added = { .addr = symbol->st_value,
				      .size = size,
				      .kind = kind_of(symbol),
				      .is_local = GELF_ST_BIND(symbol->st_info) == STB_LOCAL };
	size_t length = add_name(image, name, suffix, &added.name);

	if (!length)
		return;
	added.rank = rank_of(name, length, symbol);
	image->definitions = xgrow(image->definitions, &image->definition_capacity,
				   image->definition_count + 1, sizeof(added));
	image->definitions[image->definition_count++] = added;
}

/* Assembly often leaves entry points untyped. Local ones are only labels, but for the loader's. */
static bool is_untyped_entry(const GElf_Sym *symbol, const char *name)
{
	return GELF_ST_TYPE(symbol->st_info) == STT_NOTYPE &&
	       (GELF_ST_BIND(symbol->st_info) != STB_LOCAL || !strcmp(name, "_start"));
}

static bool is_code_or_data(Elf *elf, const GElf_Sym *symbol, const char *name, GElf_Shdr *section)
{
	int type = GELF_ST_TYPE(symbol->st_info);

	if (type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_OBJECT &&
	    !is_untyped_entry(symbol, name))
		return false;
	return gelf_getshdr(elf_getscn(elf, symbol->st_shndx), section) &&
	       section->sh_flags & (type == STT_OBJECT ? SHF_ALLOC : SHF_EXECINSTR) &&
	       symbol->st_value - section->sh_addr < section->sh_size;
}

static void read_symbol_table(struct image *image, Elf *elf, Elf_Scn *table, size_t strings)
{
	Elf_Data *data = elf_getdata(table, NULL);
	GElf_Shdr section;
	GElf_Sym symbol;

	for (int i = 1; data && gelf_getsym(data, i, &symbol); i++) {
		uint64_t size = symbol.st_size;
		const char *name = elf_strptr(elf, strings, symbol.st_name);

		if (!name || !is_code_or_data(elf, &symbol, name, &section))
			continue;
		if (!size && kind_of(&symbol) != SYMBOL_DATA)
			size = section.sh_addr + section.sh_size - symbol.st_value;
		add_symbol(image, name, "", &symbol, size);
	}
}

static Elf_Scn *find_section(Elf *elf, const char *wanted, GElf_Shdr *header)
{
	Elf_Scn *section = NULL;
	size_t names;

	if (elf_getshdrstrndx(elf, &names))
		return NULL;
	while ((section = elf_nextscn(elf, section)) && gelf_getshdr(section, header)) {
		const char *name = elf_strptr(elf, names, header->sh_name);

		if (name && !strcmp(name, wanted))
			return section;
	}
	return NULL;
}

static void read_slots(struct image *image, Elf *elf, const struct arch *arch, const char *section)
{
	GElf_Shdr header, symbols_header = {};
	Elf_Data *relocations = elf_getdata(find_section(elf, section, &header), NULL);
	Elf_Data *symbols = elf_getdata(find_section(elf, ".dynsym", &symbols_header), NULL);
	GElf_Rela relocation;
	GElf_Sym symbol;

	for (int i = 0; relocations && gelf_getrela(relocations, i, &relocation); i++) {
		uint64_t type = GELF_R_TYPE(relocation.r_info);
		struct slot slot = { .addr = relocation.r_offset };
		const char *name;

		if (type == arch->relocations.resolved && relocation.r_addend)
			slot.resolver = relocation.r_addend;
		else if ((type != arch->relocations.jump_slot && type != arch->relocations.global &&
			  type != arch->relocations.absolute) ||
			 !gelf_getsym(symbols, (int)GELF_R_SYM(relocation.r_info), &symbol) ||
			 !(name = elf_strptr(elf, symbols_header.sh_link, symbol.st_name)) ||
			 !add_name(image, name, "", &slot.name))
			continue;
		image->slots = xgrow(image->slots, &image->slot_capacity, image->slot_count + 1,
				     sizeof(slot));
		image->slots[image->slot_count++] = slot;
	}
}

static int compare_slots(const void *left, const void *right)
{
	const struct slot *a = left, *b = right;

	return (a->addr > b->addr) - (a->addr < b->addr);
}

static void widen_plt(struct image *image, const GElf_Shdr *part)
{
	uint64_t end = MAX(image->plt + image->plt_size, part->sh_addr + part->sh_size);

	image->plt = image->plt_size ? MIN(image->plt, part->sh_addr) : part->sh_addr;
	image->plt_size = end - image->plt;
}

/* Stubs have no symbols. Each is named after the slot that it jumps through, and ends at the next. */
static void read_stubs(struct image *image, Elf *elf, const struct arch *arch, const char *section)
{
	GElf_Sym stub = { .st_info = GELF_ST_INFO(STB_GLOBAL, STT_FUNC) };
	GElf_Shdr header = {};
	Elf_Data *code = elf_getdata(find_section(elf, section, &header), NULL);
	char name[MAX_NAME + 1];

	if (!code || !code->d_buf)
		return;
	widen_plt(image, &header);
	for (size_t end = code->d_size, at = end & -STUB_ALIGNMENT; at;) {
		struct slot *slot;

		at -= STUB_ALIGNMENT;
		stub.st_value = header.sh_addr + at;
		stub.st_size = end - at;
		slot = (struct slot *)image_slot_at(
			image,
			arch->stub_slot(stub.st_value, (char *)code->d_buf + at, stub.st_size));
		if (!slot)
			continue;
		slot->stub = stub.st_value;
		end = at;
		if (slot->resolver)
			continue;
		/* Adding a name may move the others. */
		snprintf(name, sizeof(name), "%s", image->names + slot->name);
		add_symbol(image, name, "@plt", &stub, stub.st_size);
	}
}

static void read_imports(struct image *image, Elf *elf)
{
	static const char *const stub_sections[] = { ".plt", ".plt.got", ".plt.sec" };
	GElf_Ehdr file;
	GElf_Shdr header;
	const struct arch *arch =
		gelf_getehdr(elf, &file) ? arch_by_elf_machine(file.e_machine) : NULL;

	if (!arch)
		return;
	read_slots(image, elf, arch, ".rela.plt");
	/* Those stubs use the slots of functions whose address is taken too. */
	if (image->wants_all_slots || find_section(elf, ".plt.got", &header))
		read_slots(image, elf, arch, ".rela.dyn");
	if (!image->slot_count)
		return;
	qsort(image->slots, image->slot_count, sizeof(*image->slots), compare_slots);
	for (size_t i = 0; i < ARRAY_SIZE(stub_sections); i++)
		read_stubs(image, elf, arch, stub_sections[i]);
}

static void read_soname(struct image *image, Elf *elf)
{
	GElf_Shdr header = {};
	Elf_Data *entries = elf_getdata(find_section(elf, ".dynamic", &header), NULL);
	const char *name;
	GElf_Dyn entry;

	for (int i = 0; entries && !image->soname && gelf_getdyn(entries, i, &entry); i++)
		if (entry.d_tag == DT_SONAME &&
		    (name = elf_strptr(elf, header.sh_link, entry.d_un.d_val)))
			image->soname = xstrdup(name);
}

/* Returns whether there was a table of that type. */
static bool read_symbols(struct image *image, Elf *elf, GElf_Word type)
{
	Elf_Scn *section = NULL;
	GElf_Shdr header;

	while ((section = elf_nextscn(elf, section)) && gelf_getshdr(section, &header)) {
		if (header.sh_type == type) {
			read_symbol_table(image, elf, section, header.sh_link);
			return true;
		}
	}
	return false;
}

static bool read_debug_symbols(struct image *image)
{
	char id[2 * MAX_BUILD_ID + 1], *path;
	bool found;
	Elf *elf;
	int fd;

	if (image->build_id_size < 2)
		return false;
	for (size_t i = 0; i < image->build_id_size; i++)
		snprintf(id + 2 * i, 3, "%02x", image->build_id[i]);
	path = xasprintf(DEBUG_DIRECTORY "/%.2s/%s.debug", id, id + 2);
	fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	free(path);
	if (fd < 0)
		return false;
	elf = elf_begin(fd, ELF_C_READ, NULL);
	found = read_symbols(image, elf, SHT_SYMTAB);
	elf_end(elf);
	close(fd);
	return found;
}

static int compare_symbols(const void *left, const void *right)
{
	const struct image_symbol *a = left, *b = right;

	if (a->addr != b->addr)
		return a->addr < b->addr ? -1 : 1;
	return (a->rank > b->rank) - (a->rank < b->rank);
}

/* Leaves one symbol for each address, and none that overlaps the next. */
static void sort_symbols(struct image *image)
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

void image_read_symbols(struct image *image, Elf *elf)
{
	if (!read_symbols(image, elf, SHT_SYMTAB) && !read_debug_symbols(image))
		read_symbols(image, elf, SHT_DYNSYM);
	read_imports(image, elf);
	read_soname(image, elf);
	sort_symbols(image);
}

const struct slot *image_slot_at(const struct image *image, uint64_t addr)
{
	if (!image->slot_count)
		return NULL;
	return bsearch(&(struct slot){ .addr = addr }, image->slots, image->slot_count,
		       sizeof(*image->slots), compare_slots);
}
