// SPDX-License-Identifier: MIT
/* The tables that PT_DYNAMIC leads to. As in the loader, addresses count and sizes do not. */
#include <string.h>
#include <sys/param.h>

#include "symbols/elf_file.h"
#include "util/alloc.h"

Elf_Data *elf_loaded_at(const struct elf_file *file, uint64_t addr, uint64_t size, Elf_Type type)
{
	const size_t entry_size = gelf_fsize(file->elf, type, 1, EV_CURRENT);

	/* A later segment is mapped over an earlier one. */
	for (size_t i = file->image->segment_count; entry_size && i--;) {
		const struct segment *segment = &file->image->segments[i];
		uint64_t within = addr - segment->addr, offset = segment->offset + within;

		if (within >= segment->file_size || offset >= file->size)
			continue;
		size = MIN(size, MIN(segment->file_size - within, file->size - offset));
		size -= size % entry_size;
		return size ? elf_getdata_rawchunk(file->elf, (int64_t)offset, size, type) : NULL;
	}
	return NULL;
}

const char *elf_string_at(const Elf_Data *strings, uint64_t offset)
{
	const char *text;
	size_t room;

	if (!strings || !strings->d_buf || offset >= strings->d_size)
		return NULL;
	text = (const char *)strings->d_buf + offset;
	room = strings->d_size - offset;
	/* Nobody reads past MAX_NAME bytes of one. */
	return room > MAX_NAME || memchr(text, 0, room) ? text : NULL;
}

static Elf_Data *table_at(const struct elf_file *file, uint64_t addr, Elf_Type type)
{
	return addr ? elf_loaded_at(file, addr, UINT64_MAX, type) : NULL;
}

void elf_read_dynamic(struct elf_file *file, uint64_t addr)
{
	Elf_Data *entries = table_at(file, addr, ELF_T_DYN);
	uint64_t *values = file->dynamic.values;
	const char *soname;
	GElf_Dyn entry;

	for (int i = 0; gelf_getdyn(entries, i, &entry) && entry.d_tag != DT_NULL; i++) {
		if ((uint64_t)entry.d_tag < DT_NUM)
			values[entry.d_tag] = entry.d_un.d_val;
		else if (entry.d_tag == DT_GNU_HASH)
			file->dynamic.gnu_hash = entry.d_un.d_val;
		else if (entry.d_tag == DT_RELACOUNT)
			file->dynamic.relative_count = entry.d_un.d_val;
		else if (entry.d_tag == DT_FLAGS_1)
			file->dynamic.is_pie = entry.d_un.d_val & DF_1_PIE;
	}
	file->dynamic.symbols = table_at(file, values[DT_SYMTAB], ELF_T_SYM);
	file->dynamic.strings = table_at(file, values[DT_STRTAB], ELF_T_BYTE);
	soname = elf_string_at(file->dynamic.strings, values[DT_SONAME]);
	if (values[DT_SONAME] && soname)
		file->image->soname = xasprintf("%.*s", MAX_NAME, soname);
	file->image->plt_got = values[DT_PLTGOT];
}

/* The last symbol ends the chain that begins last. */
static size_t count_by_gnu_hash(const struct elf_file *file, const uint32_t *words, size_t count)
{
	const uint64_t first = words[1],
		       filter_words = gelf_getclass(file->elf) == ELFCLASS64 ? 2 : 1;
	const uint64_t buckets = 4 + words[2] * filter_words, chains = buckets + words[0];
	uint64_t last = 0;

	for (uint64_t at = buckets; at < MIN(chains, count); at++)
		last = MAX(last, words[at]);
	if (last < first)
		return 0;
	while (chains + last - first < count && !(words[chains + last - first] & 1))
		last++;
	return last + 1;
}

/* The loader never reads the count that the table states, but only its buckets and chains. */
static size_t count_by_hash(const uint32_t *words, size_t count)
{
	const uint64_t chains = 2 + (uint64_t)words[0];
	uint64_t last = 0, steps = count;

	for (uint64_t at = 2; at < MIN(chains, count); at++)
		for (uint64_t index = words[at]; index && chains + index < count && steps;
		     index = words[chains + index], steps--)
			last = MAX(last, index);
	return last + 1;
}

size_t elf_count_dynamic_symbols(const struct elf_file *file)
{
	const Elf_Data *hash =
		table_at(file, file->dynamic.gnu_hash ?: file->dynamic.values[DT_HASH], ELF_T_WORD);
	const size_t count = hash ? hash->d_size / sizeof(uint32_t) : 0;

	if (count < 4)
		return 0;
	return file->dynamic.gnu_hash ? count_by_gnu_hash(file, hash->d_buf, count) :
					count_by_hash(hash->d_buf, count);
}
