// SPDX-License-Identifier: MIT
/* Go's pclntab, as of Go 1.16 and as of 1.18. */
#include <string.h>

#include "qbdt_util.h"
#include "symbols/elf_file.h"

#define MAGIC_1_16 0xfffffffa
#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1
#define HEADER_WORDS 9
#define GO_BUILD_ID 4

/* Only Go's programs are searched for the table. The external linker puts the note in any segment. */
static bool is_go(const struct elf_file *file)
{
	static const char note[] = { GO_BUILD_ID, 0, 0, 0, 'G', 'o', 0, 0 };
	const char *bytes = elf_rawfile(file->elf, NULL);
	Elf_Scn *section = NULL;
	GElf_Shdr header;
	size_t names;

	while (!elf_getshdrstrndx(file->elf, &names) &&
	       (section = elf_nextscn(file->elf, section)) && gelf_getshdr(section, &header))
		if (strstr(elf_strptr(file->elf, names, header.sh_name) ?: "", ".gopclntab"))
			return true;
	return bytes && memmem(bytes, file->size < 8192 ? file->size : 8192, note, sizeof(note));
}

/* Returns whether @table is one. */
static bool read_table(struct image *image, const uint8_t *table, size_t size)
{
	const uint32_t magic = get32(table);
	const bool is_old = magic == MAGIC_1_16;
	const size_t field = is_old ? sizeof(uint64_t) : sizeof(uint32_t);
	uint64_t words[HEADER_WORDS], count, text, names, functions;

	if ((!is_old && magic != MAGIC_1_18 && magic != MAGIC_1_20) || table[4] || table[5] ||
	    table[7] != sizeof(uint64_t))
		return false;
	memcpy(words, table, sizeof(words));
	count = words[1];
	text = is_old ? 0 : words[3] ?: image->text;
	names = words[4 - is_old];
	functions = words[8 - is_old];
	if (!count || names >= functions || functions >= size ||
	    count >= (size - functions) / (2 * field))
		return false;
	for (const uint8_t *row = table + functions; count--; row += 2 * field) {
		const uint64_t start = is_old ? get64(row) : get32(row);
		const uint64_t end = is_old ? get64(row + 2 * field) : get32(row + 2 * field);
		const uint64_t offset = get32(row + field);
		const GElf_Sym symbol = { .st_info = GELF_ST_INFO(STB_LOCAL, STT_FUNC),
					  .st_value = text + start };
		uint64_t name;

		if (offset + field + sizeof(uint32_t) > size - functions || end <= start)
			continue;
		name = names + get32(table + functions + offset + field);
		if (name < functions &&
		    memchr(table + name, 0,
			   functions - name < MAX_NAME ? functions - name : MAX_NAME) &&
		    image_has_code_at(image, symbol.st_value))
			elf_add_symbol(image, (const char *)table + name, "", &symbol, end - start);
	}
	return true;
}

void elf_read_go_functions(const struct elf_file *file)
{
	struct image *image = file->image;

	for (size_t i = image->segment_count && is_go(file) ? image->segment_count : 0; i--;) {
		const Elf_Data *data = elf_loaded_at(file, image->segments[i].addr,
						     image->segments[i].file_size, ELF_T_BYTE);

		for (size_t at = -image->segments[i].addr % sizeof(uint64_t);
		     data && at + HEADER_WORDS * sizeof(uint64_t) <= data->d_size;
		     at += sizeof(uint64_t))
			if (read_table(image, (const uint8_t *)data->d_buf + at, data->d_size - at))
				return;
	}
}
