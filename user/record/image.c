// SPDX-License-Identifier: MIT
#include "record/image.h"

#include <fcntl.h>
#include <gelf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "common/alloc.h"

#define DEBUG_DIRECTORY "/usr/lib/debug/.build-id"
#define MAX_NAME 1024
#define MAX_NAMES (256 << 20)
#define ARM64_PLT_HEADER 32

static uint64_t page_start(uint64_t value)
{
	return value & -(uint64_t)getpagesize();
}

static void read_build_id(struct image *image, Elf *elf, const GElf_Phdr *header)
{
	Elf_Data *notes = elf_getdata_rawchunk(elf, (int64_t)header->p_offset, header->p_filesz,
					       header->p_align == 8 ? ELF_T_NHDR8 : ELF_T_NHDR);
	size_t at = 0, name, contents;
	GElf_Nhdr note;

	while (notes && (at = gelf_getnote(notes, at, &note, &name, &contents))) {
		if (note.n_type == NT_GNU_BUILD_ID && note.n_descsz <= MAX_BUILD_ID &&
		    note.n_namesz == sizeof(ELF_NOTE_GNU) &&
		    !memcmp((char *)notes->d_buf + name, ELF_NOTE_GNU, sizeof(ELF_NOTE_GNU))) {
			memcpy(image->build_id, (char *)notes->d_buf + contents, note.n_descsz);
			image->build_id_size = note.n_descsz;
		}
	}
}

static void read_segments(struct image *image, Elf *elf)
{
	size_t capacity = 0;
	GElf_Phdr header;

	for (int i = 0; gelf_getphdr(elf, i, &header); i++) {
		if (header.p_type == PT_NOTE && !image->build_id_size)
			read_build_id(image, elf, &header);
		if (header.p_type != PT_LOAD)
			continue;
		if (!image->segment_count || page_start(header.p_vaddr) < image->start)
			image->start = page_start(header.p_vaddr);
		if (header.p_vaddr + header.p_memsz > image->end)
			image->end = header.p_vaddr + header.p_memsz;
		image->segments = xgrow(image->segments, &capacity, image->segment_count + 1,
					sizeof(*image->segments));
		image->segments[image->segment_count++] =
			(struct segment){ header.p_offset, header.p_vaddr, header.p_filesz,
					  header.p_flags & PF_X };
	}
}

/* Among aliases, memcpy is better than __memcpy, and that is better than a local __GI_memcpy. */
static uint32_t rank_of(const char *name, size_t length, const GElf_Sym *symbol)
{
	uint32_t underscores = strspn(name, "_");

	return (uint32_t)!symbol->st_size << 30 |
	       (uint32_t)(GELF_ST_BIND(symbol->st_info) == STB_LOCAL) << 29 |
	       (underscores < 7 ? underscores : 7) << 16 | length;
}

static void add_symbol(struct image *image, const char *name, const char *suffix,
		       const GElf_Sym *symbol, uint64_t size)
{
	size_t length = strchrnul(name, '@') - name, total;

	length = length < MAX_NAME ? length : MAX_NAME;
	total = length + strlen(suffix) + 1;
	if (!length || image->names_size + total > MAX_NAMES)
		return;
	image->names = xgrow(image->names, &image->names_capacity, image->names_size + total, 1);
	memcpy(mempcpy(image->names + image->names_size, name, length), suffix, total - length);
	image->symbols = xgrow(image->symbols, &image->symbol_capacity, image->symbol_count + 1,
			       sizeof(*image->symbols));
	image->symbols[image->symbol_count++] =
		(struct symbol){ symbol->st_value, size, image->names_size,
				 rank_of(name, length, symbol) };
	image->names_size += total;
}

static bool is_code(Elf *elf, const GElf_Sym *symbol, GElf_Shdr *section)
{
	int type = GELF_ST_TYPE(symbol->st_info);

	/* Assembly often leaves entry points untyped; local untyped ones are only labels. */
	if (type != STT_FUNC && type != STT_GNU_IFUNC &&
	    (type != STT_NOTYPE || GELF_ST_BIND(symbol->st_info) == STB_LOCAL))
		return false;
	return gelf_getshdr(elf_getscn(elf, symbol->st_shndx), section) &&
	       section->sh_flags & SHF_EXECINSTR &&
	       symbol->st_value - section->sh_addr < section->sh_size;
}

static void read_symbol_table(struct image *image, Elf *elf, Elf_Scn *table, size_t strings)
{
	Elf_Data *data = elf_getdata(table, NULL);
	GElf_Shdr section;
	GElf_Sym symbol;

	for (int i = 1; data && gelf_getsym(data, i, &symbol); i++) {
		const char *name;

		if (!is_code(elf, &symbol, &section) ||
		    !(name = elf_strptr(elf, strings, symbol.st_name)))
			continue;
		add_symbol(image, name, "", &symbol,
			   symbol.st_size ?: section.sh_addr + section.sh_size - symbol.st_value);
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

static bool has_plt_entry(const GElf_Rela *relocation)
{
	return GELF_R_TYPE(relocation->r_info) == R_AARCH64_JUMP_SLOT ||
	       GELF_R_TYPE(relocation->r_info) == R_AARCH64_IRELATIVE;
}

/* Stubs have no symbols. They are in the order of their slots; an odd layout stays unnamed. */
static void read_plt(struct image *image, Elf *elf)
{
	GElf_Shdr plt, relocations_header, symbols_header = {};
	Elf_Data *relocations =
		elf_getdata(find_section(elf, ".rela.plt", &relocations_header), NULL);
	Elf_Data *symbols = elf_getdata(find_section(elf, ".dynsym", &symbols_header), NULL);
	uint64_t count = 0, first_slot = UINT64_MAX, entry_size;
	GElf_Rela relocation;
	GElf_Sym symbol;

	if (!relocations || !symbols || !find_section(elf, ".plt", &plt))
		return;
	for (int i = 0; gelf_getrela(relocations, i, &relocation); i++) {
		count += has_plt_entry(&relocation);
		if (has_plt_entry(&relocation) && relocation.r_offset < first_slot)
			first_slot = relocation.r_offset;
	}
	entry_size = count ? (plt.sh_size - ARM64_PLT_HEADER) / count : 0;
	if ((entry_size != 16 && entry_size != 24) ||
	    plt.sh_size != ARM64_PLT_HEADER + count * entry_size)
		return;
	for (int i = 0; gelf_getrela(relocations, i, &relocation); i++) {
		uint64_t slot = (relocation.r_offset - first_slot) / sizeof(uint64_t);
		const char *name;

		if (!has_plt_entry(&relocation) || slot >= count ||
		    !gelf_getsym(symbols, (int)GELF_R_SYM(relocation.r_info), &symbol) ||
		    !(name = elf_strptr(elf, symbols_header.sh_link, symbol.st_name)))
			continue;
		symbol.st_value = plt.sh_addr + ARM64_PLT_HEADER + slot * entry_size;
		symbol.st_size = entry_size;
		add_symbol(image, name, "@plt", &symbol, entry_size);
	}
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
	const struct symbol *a = left, *b = right;

	if (a->addr != b->addr)
		return a->addr < b->addr ? -1 : 1;
	return (a->rank > b->rank) - (a->rank < b->rank);
}

/* Leaves one symbol for each address, and none that overlaps the next. */
static void sort_symbols(struct image *image)
{
	size_t kept = 0;

	if (!image->symbol_count)
		return;
	qsort(image->symbols, image->symbol_count, sizeof(*image->symbols), compare_symbols);
	for (size_t i = 1; i < image->symbol_count; i++) {
		struct symbol *last = &image->symbols[kept];
		uint64_t gap = image->symbols[i].addr - last->addr;

		if (!gap)
			continue;
		last->size = last->size < gap ? last->size : gap;
		image->symbols[++kept] = image->symbols[i];
	}
	image->symbol_count = kept + 1;
}

static void read_elf(struct image *image, Elf *elf)
{
	read_segments(image, elf);
	if (!read_symbols(image, elf, SHT_SYMTAB) && !read_debug_symbols(image))
		read_symbols(image, elf, SHT_DYNSYM);
	read_plt(image, elf);
	sort_symbols(image);
	elf_end(elf);
}

/* Read, not mapped: the target can truncate the file. */
void image_read_file(struct image *image, int fd)
{
	elf_version(EV_CURRENT);
	read_elf(image, elf_begin(fd, ELF_C_READ, NULL));
}

/* Every 64-bit process has the same vDSO, so ours serves. */
void image_read_vdso(struct image *image)
{
	const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
	size_t size;
	char *copy;

	if (!header)
		return;
	size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
	copy = memcpy(xcalloc(size, 1), header, size);
	elf_version(EV_CURRENT);
	read_elf(image, elf_memory(copy, size));
	free(copy);
}

void image_destroy(struct image *image)
{
	free(image->segments);
	free(image->symbols);
	free(image->names);
}

bool image_address_of(const struct image *image, uint64_t offset, uint64_t *addr)
{
	bool found = false;

	/* Two segments can share a page of the file; the mapping is of the executable one. */
	for (size_t i = 0; i < image->segment_count; i++) {
		const struct segment *segment = &image->segments[i];

		if (offset < page_start(segment->offset) ||
		    offset >= segment->offset + segment->file_size)
			continue;
		*addr = segment->addr - segment->offset + offset;
		found = true;
		if (segment->executable)
			break;
	}
	return found;
}

static int compare_address(const void *key, const void *element)
{
	const struct symbol *symbol = element;
	uint64_t addr = *(const uint64_t *)key;

	return addr < symbol->addr ? -1 : addr - symbol->addr >= symbol->size;
}

const struct symbol *image_symbol_at(const struct image *image, uint64_t addr)
{
	if (!image->symbol_count)
		return NULL;
	return bsearch(&addr, image->symbols, image->symbol_count, sizeof(*image->symbols),
		       compare_address);
}
