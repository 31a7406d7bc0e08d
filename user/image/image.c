// SPDX-License-Identifier: MIT
#include "image/image.h"

#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "common/alloc.h"
#include "image/archive.h"
#include "image/symbols.h"

#define MAX_MEMBER (1 << 30)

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

static void read_elf(struct image *image, Elf *elf)
{
	read_segments(image, elf);
	image_read_symbols(image, elf);
	elf_end(elf);
}

/* Read, not mapped: the target can truncate the file. */
void image_read_file(struct image *image, int fd)
{
	elf_version(EV_CURRENT);
	read_elf(image, elf_begin(fd, ELF_C_READ, NULL));
}

void image_read_mapped(struct image *image, int fd, uint64_t offset)
{
	struct archive_member member;
	char *contents;

	image_read_file(image, fd);
	if (image->segment_count || !archive_find(fd, offset, &member))
		return;
	image->member = member.name;
	image->member_offset = member.offset;
	image->member_size = member.size;
	contents = member.size <= MAX_MEMBER ? malloc(member.size) : NULL;
	if (contents &&
	    pread(fd, contents, member.size, (off_t)member.offset) == (ssize_t)member.size) {
		free(image->symbols);
		read_elf(image, elf_memory(contents, member.size));
	}
	free(contents);
	for (size_t i = 0; i < image->segment_count; i++)
		image->segments[i].offset += member.offset;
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
	free(image->soname);
	free(image->member);
	free(image->definitions);
	free(image->symbols);
	free(image->slots);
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

bool image_has_code_at(const struct image *image, uint64_t addr)
{
	for (size_t i = 0; i < image->segment_count; i++)
		if (image->segments[i].executable &&
		    addr - image->segments[i].addr < image->segments[i].file_size)
			return true;
	return false;
}

static int compare_address(const void *key, const void *element)
{
	const struct image_symbol *symbol = element;
	uint64_t addr = *(const uint64_t *)key;

	return addr < symbol->addr ? -1 : addr - symbol->addr >= symbol->size;
}

const struct image_symbol *image_symbol_at(const struct image *image, uint64_t addr)
{
	if (!image->symbol_count)
		return NULL;
	return bsearch(&addr, image->symbols, image->symbol_count, sizeof(*image->symbols),
		       compare_address);
}
