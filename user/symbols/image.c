// SPDX-License-Identifier: MIT
#include "symbols/image.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "symbols/archive.h"
#include "symbols/elf_file.h"
#include "util/alloc.h"

#define DEBUG_DIRECTORY "/usr/lib/debug/.build-id"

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

static void add_segment(struct image *image, const GElf_Phdr *header)
{
	if (!image->segment_count || page_start(header->p_vaddr) < image->start)
		image->start = page_start(header->p_vaddr);
	image->end = MAX(image->end, header->p_vaddr + header->p_memsz);
	image->segments = image->segments ?: xcalloc(MAX_SEGMENTS, sizeof(*image->segments));
	image->segments[image->segment_count++] =
		(struct segment){ header->p_offset,	  header->p_vaddr,
				  header->p_filesz,	  header->p_memsz,
				  header->p_flags & PF_X, !!(header->p_flags & PF_W) };
}

/* IDA's maps give offsets within it. */
static void find_text(struct image *image, Elf *elf)
{
	Elf_Scn *section = NULL;
	GElf_Shdr header;
	size_t names;

	while (!elf_getshdrstrndx(elf, &names) && (section = elf_nextscn(elf, section)) &&
	       gelf_getshdr(section, &header)) {
		if (header.sh_flags & SHF_EXECINSTR &&
		    !strcmp(elf_strptr(elf, names, header.sh_name) ?: "", ".text") &&
		    image_code_around(image, header.sh_addr, header.sh_addr + header.sh_size)) {
			image->text = header.sh_addr;
			image->text_size = header.sh_size;
			return;
		}
	}
}

static void read_layout(struct elf_file *file)
{
	struct image *image = file->image;
	bool needs_loader = false;
	GElf_Phdr header;
	GElf_Ehdr whole = {};

	gelf_getehdr(file->elf, &whole);
	image->machine = whole.e_machine;
	image->entry = whole.e_entry;
	image->headers_offset = whole.e_phoff;
	image->header_count = whole.e_phnum;
	for (int i = 0; gelf_getphdr(file->elf, i, &header); i++) {
		needs_loader |= header.p_type == PT_INTERP;
		if (header.p_type == PT_NOTE && !image->build_id_size)
			read_build_id(image, file->elf, &header);
		else if (header.p_type == PT_DYNAMIC)
			image->dynamic = header.p_vaddr;
		else if (header.p_type == PT_TLS)
			image->tls = (struct image_tls){ header.p_vaddr, header.p_memsz,
							 .alignment = header.p_align };
		else if (header.p_type == PT_LOAD && image->segment_count < MAX_SEGMENTS)
			add_segment(image, &header);
	}
	find_text(image, file->elf);
	if (image->dynamic)
		elf_read_dynamic(file, image->dynamic);
	/* libc.so.6 can be run too. */
	if (needs_loader && (!image->soname || file->dynamic.is_pie))
		image->role = IMAGE_PROGRAM;
	else if (!needs_loader && image->soname && !file->dynamic.is_pie)
		image->role = IMAGE_STANDALONE;
}

static bool is_elf(const char *bytes, size_t size)
{
	return bytes && size >= sizeof(Elf64_Ehdr) && !memcmp(bytes, ELFMAG, SELFMAG);
}

/* Packers spoil what the kernel and the loader ignore, but libelf does not. */
static Elf *open_elf(char *bytes, size_t size)
{
	char *page = (char *)page_start((uintptr_t)bytes);
	Elf64_Ehdr header;
	Elf *elf;

	elf_version(EV_CURRENT);
	if (!is_elf(bytes, size) ||
	    mprotect(page, bytes + sizeof(header) - page, PROT_READ | PROT_WRITE))
		return NULL;
	memcpy(&header, bytes, sizeof(header));
	if (header.e_phentsize != sizeof(Elf64_Phdr) || !arch_by_elf_machine(header.e_machine))
		return elf_memory(bytes, size);
	header.e_ident[EI_CLASS] = ELFCLASS64;
	header.e_ident[EI_DATA] = ELFDATA2LSB;
	header.e_ident[EI_VERSION] = EV_CURRENT;
	if (header.e_shoff % sizeof(uint64_t) == 0 &&
	    (elf = elf_memory(memcpy(bytes, &header, sizeof(header)), size)))
		return elf;
	header.e_shoff = header.e_shnum = header.e_shstrndx = 0;
	return elf_memory(memcpy(bytes, &header, sizeof(header)), size);
}

/* NULL, with a *@size of 0, if it cannot be mapped. */
static char *map_file(int fd, size_t *size)
{
	off_t end = fd < 0 ? 0 : lseek(fd, 0, SEEK_END);
	char *bytes = end > 0 ? mmap(NULL, end, PROT_READ, MAP_PRIVATE, fd, 0) : MAP_FAILED;

	*size = bytes == MAP_FAILED ? 0 : end;
	return *size ? bytes : NULL;
}

static void read_elf(struct image *image, char *bytes, size_t size, debug_file_finder *find,
		     void *context)
{
	struct elf_file file = { .image = image, .elf = open_elf(bytes, size), .size = size };
	size_t debug_size;
	char *debug_bytes;
	Elf *debug;
	int fd;

	read_layout(&file);
	fd = find(image, context);
	debug_bytes = map_file(fd, &debug_size);
	debug = open_elf(debug_bytes, debug_size);
	elf_read_symbols(&file, debug);
	elf_read_imports(&file);
	elf_read_tls(&file);
	elf_sort_symbols(image);
	elf_end(debug);
	elf_end(file.elf);
	if (debug_bytes)
		munmap(debug_bytes, debug_size);
	if (fd >= 0)
		close(fd);
}

char *image_build_id_text(const struct image *image)
{
	char *text = xcalloc(2 * image->build_id_size + 1, 1);

	for (size_t i = 0; i < image->build_id_size; i++)
		snprintf(text + 2 * i, 3, "%02x", image->build_id[i]);
	return text;
}

int image_open_debug_file(const struct image *image, void *unused)
{
	char *id, *path;
	int fd;

	(void)unused;
	if (image->build_id_size < 2)
		return -1;
	id = image_build_id_text(image);
	path = xasprintf(DEBUG_DIRECTORY "/%.2s/%s.debug", id, id + 2);
	fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	free(path);
	free(id);
	return fd;
}

void image_read_file(struct image *image, int fd, const struct archive_key *key,
		     debug_file_finder *find, void *context)
{
	struct archive_member member;
	size_t size;
	char *bytes = map_file(fd, &size);

	if (bytes && !is_elf(bytes, size) && archive_find(bytes, size, key, &member)) {
		image->member = member.name;
		image->member_offset = member.offset;
		image->member_size = member.size;
		read_elf(image, bytes + member.offset, member.size, find, context);
	} else {
		read_elf(image, bytes, size, find, context);
	}
	if (bytes)
		munmap(bytes, size);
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
	copy = xmemdup(header, size);
	read_elf(image, copy, size, image_open_debug_file, NULL);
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

	offset -= image->member_offset;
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

const struct segment *image_code_around(const struct image *image, uint64_t start, uint64_t end)
{
	for (size_t i = 0; i < image->segment_count && start < end; i++) {
		const struct segment *segment = &image->segments[i];

		if (segment->executable && page_start(segment->addr) <= start &&
		    page_start(end - 1) < segment->addr + segment->file_size)
			return segment;
	}
	return NULL;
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
