// SPDX-License-Identifier: MIT
/* A section for each segment, as objdump reads only those. */
#include "print/unpacked_elf.h"

#include <stdlib.h>

#include "symbols/elf_writer.h"
#include "util/bytes.h"
#include "util/staged_file.h"

#define PAGE 4096

struct tables {
	const struct unpacked_image *image;
	struct bytes symbols, names;
};

static uint32_t add_name(struct tables *tables, const char *name, const char *suffix)
{
	const uint32_t at = tables->names.size;

	bytes_append(&tables->names, name, strlen(name));
	bytes_append(&tables->names, suffix, strlen(suffix) + 1);
	return at;
}

/* Its number from 1, or 0. */
static size_t segment_at(const struct unpacked_image *image, uint64_t addr)
{
	for (size_t i = 0; i < image->count; i++)
		if (addr - image->segments[i].addr < image->segments[i].size)
			return i + 1;
	return 0;
}

/* Returns whether @addr, a run-time one, is in the image. */
static bool add_symbol(struct tables *tables, const char *name, const char *suffix, uint64_t addr,
		       uint64_t size, int type)
{
	const size_t section = segment_at(tables->image, addr -= tables->image->slide);

	if (section)
		bytes_append(&tables->symbols,
			     &(Elf64_Sym){ add_name(tables, name, suffix),
					   ELF64_ST_INFO(STB_GLOBAL, type), STV_DEFAULT, section,
					   addr, size },
			     sizeof(Elf64_Sym));
	return section;
}

static int add_imports(struct tables *tables, const struct unpacking *unpacking)
{
	void **imports = map_sorted(&unpacking->imports);
	int count = 0;

	for (void **each = imports; *each; each++) {
		const struct unpacked_import *import = *each;

		if (!import->name || !add_symbol(tables, import->name, "@got", import->slot,
						 sizeof(uint64_t), STT_OBJECT))
			continue;
		count++;
		if (import->stub)
			add_symbol(tables, import->name, "@plt", import->stub, import->stub_size,
				   STT_FUNC);
	}
	free(imports);
	return count;
}

static bool add_sections(Elf *elf, struct tables *tables)
{
	const struct unpacked_image *image = tables->image;
	const uint32_t symtab = add_name(tables, ".symtab", ""),
		       strtab = add_name(tables, ".strtab", "");
	bool is_added = true;

	for (const struct image_segment *each = image->segments;
	     each < image->segments + image->count && is_added; each++) {
		const char *name = each->flags & PF_X ? ".text" :
				   each->flags & PF_W ? ".data" :
							".rodata";

		is_added = elf_add_section(
			elf,
			(Elf64_Shdr){ add_name(tables, name, ""), SHT_PROGBITS,
				      SHF_ALLOC | (each->flags & PF_W ? SHF_WRITE : 0) |
					      (each->flags & PF_X ? SHF_EXECINSTR : 0),
				      each->addr, .sh_size = each->size, .sh_addralign = PAGE },
			ELF_T_BYTE, each->bytes);
	}
	return is_added &&
	       elf_add_section(elf,
			       (Elf64_Shdr){ symtab, SHT_SYMTAB, .sh_size = tables->symbols.size,
					     .sh_link = image->count + 2, .sh_info = 1,
					     .sh_addralign = sizeof(uint64_t) },
			       ELF_T_SYM, tables->symbols.data) &&
	       elf_add_section(elf,
			       (Elf64_Shdr){ strtab, SHT_STRTAB, .sh_size = tables->names.size },
			       ELF_T_BYTE, tables->names.data);
}

/* It lies within another, and readelf looks for it by name. */
static bool add_dynamic_section(Elf *elf, uint32_t name, const Elf64_Phdr *segment)
{
	Elf64_Shdr *header = elf64_getshdr(elf_newscn(elf));

	if (header)
		*header = (Elf64_Shdr){ name,
					SHT_DYNAMIC,
					SHF_ALLOC | SHF_WRITE,
					segment->p_vaddr,
					segment->p_offset,
					segment->p_filesz,
					.sh_link = elf64_getehdr(elf)->e_shstrndx,
					.sh_entsize = sizeof(Elf64_Dyn) };
	return header;
}

static bool write_elf(Elf *elf, struct tables *tables, unsigned int machine, uint64_t entry)
{
	const struct unpacked_image *image = tables->image;
	const size_t dynamic =
		image->dynamic.p_type ? segment_at(image, image->dynamic.p_vaddr) : 0;
	const uint32_t dynamic_name = add_name(tables, ".dynamic", "");
	Elf64_Ehdr *header = elf64_newehdr(elf);
	Elf64_Phdr *segments = elf64_newphdr(elf, image->count + !!dynamic);

	if (!header || !segments || !add_sections(elf, tables))
		return false;
	header->e_ident[EI_DATA] = ELFDATA2LSB;
	header->e_type = image->slide ? ET_DYN : ET_EXEC;
	header->e_machine = machine;
	header->e_entry = entry - image->slide;
	header->e_shstrndx = image->count + 2;
	if (elf_update(elf, ELF_C_NULL) < 0)
		return false;
	for (size_t i = 0; i < image->count; i++) {
		const struct image_segment *each = &image->segments[i];

		segments[i] = (Elf64_Phdr){
			PT_LOAD,    each->flags, elf64_getshdr(elf_getscn(elf, i + 1))->sh_offset,
			each->addr, each->addr,	 each->size,
			each->size, PAGE
		};
	}
	if (dynamic) {
		segments[image->count] = image->dynamic;
		segments[image->count].p_offset = segments[dynamic - 1].p_offset +
						  image->dynamic.p_vaddr -
						  segments[dynamic - 1].p_vaddr;
		elf_flagelf(elf, ELF_C_SET, ELF_F_LAYOUT);
		if (!add_dynamic_section(elf, dynamic_name, &segments[image->count]))
			return false;
	}
	return elf_update(elf, ELF_C_WRITE) > 0;
}

int unpacked_elf_save(const char *path, const struct trace *trace,
		      const struct unpacked_image *image, const struct unpacking *unpacking,
		      uint64_t entry_pc)
{
	struct staged_file *file = staged_file_open(path, trace->path);
	struct tables tables = { .image = image };
	int imports;
	Elf *elf;

	if (!file)
		return -1;
	bytes_append(&tables.symbols, NULL, sizeof(Elf64_Sym));
	add_name(&tables, "", "");
	add_symbol(&tables, "_start", "", entry_pc, 0, STT_FUNC);
	imports = add_imports(&tables, unpacking);
	elf_version(EV_CURRENT);
	elf = elf_begin(fileno(file->stream), ELF_C_WRITE, NULL);
	if (!elf || !write_elf(elf, &tables, trace->arch->elf_machine, entry_pc)) {
		report_error("cannot write %s: %s", path, elf_errmsg(-1));
		imports = report_hint("name a regular file, on a disk that has room");
		staged_files_discard();
	} else if (staged_files_commit()) {
		imports = -1;
	}
	elf_end(elf);
	free(tables.symbols.data);
	free(tables.names.data);
	return imports;
}
