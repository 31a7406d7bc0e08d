// SPDX-License-Identifier: MIT
#include "gdb/function_file.h"

#include <gelf.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "symbols/elf_writer.h"

#define MAX_CODE_SECTIONS 10000

/* The offsets of the sections' names, with which the strings begin. */
#define SECTION_NAMES "\0.text\0.symtab\0.strtab"
enum {
	NAME_TEXT = 1,
	NAME_SYMTAB = 7,
	NAME_STRTAB = 15
};

struct function_table {
	const struct module *module;
	const struct image *image; /* that gdb has too, or NULL */
	struct ranges sections; /* by ELF address, to their number */
	struct ranges functions; /* to the offset of a name */
	struct bytes names;
};

static void add_function(struct function_table *table, const char *name, uint64_t addr,
			 uint64_t size)
{
	const struct range section = ranges_first_in(&table->sections, addr, addr + 1);

	if (!section.value || (table->image && image_symbol_at(table->image, addr)))
		return;
	ranges_set(&table->functions, addr, range_end(addr, size), (void *)table->names.size);
	bytes_append(&table->names, name, strlen(name) + 1);
}

static int by_start(const void *left, const void *right)
{
	const struct logged_function *a = left, *b = right;

	return COMPARE(a->pc, b->pc);
}

/* A later one cuts an earlier one short. Where a recording merely began is no function's start. */
static void add_unnamed(struct function_table *table, const struct logged_function *functions,
			size_t count)
{
	struct logged_function *own = xcalloc(count, sizeof(*own));
	size_t own_count = 0;

	for (size_t i = 0; i < count; i++)
		if (functions[i].module_id == table->module->id)
			own[own_count++] = functions[i];
	qsort(own, own_count, sizeof(*own), by_start);
	for (size_t i = 0; i < own_count; i++) {
		const uint64_t addr = own[i].pc - table->module->slide;
		char name[sizeof("sub_") + 16];

		if (!own[i].was_called && ranges_get(&table->functions, addr))
			continue;
		snprintf(name, sizeof(name), "sub_%" PRIx64,
			 addr); /* gdb takes a last B for Ada's */
		ranges_set(&table->functions, addr, UINT64_MAX, NULL);
		add_function(table, name, addr, own[i].size);
	}
	free(own);
}

/* As a separate debug file, it must have the very .text that the module has. */
static void find_sections(struct function_table *table, const struct module_table *modules)
{
	const struct module *module = table->module;
	struct ranges *sections = &table->sections;

	if (table->image && table->image->text_size)
		ranges_set(sections, table->image->text,
			   table->image->text + table->image->text_size, table);
	for (size_t i = 0; !(table->image && table->image->text_size) &&
			   i < modules->mapping_count && sections->count < MAX_CODE_SECTIONS;
	     i++)
		if (modules->mappings[i].module == module && !modules->mappings[i].is_unloaded)
			ranges_set(sections, modules->mappings[i].start - module->slide,
				   modules->mappings[i].end - module->slide, table);
	for (size_t i = 0; i < sections->count; i++)
		sections->list[i].value = (void *)(i + 1);
}

static bool write_elf(const struct function_table *table, unsigned int machine, int fd)
{
	const size_t count = table->functions.count + 1, strings = table->sections.count + 2;
	Elf64_Sym *symbols = xcalloc(count, sizeof(*symbols));
	Elf *elf = elf_begin(fd, ELF_C_WRITE, NULL);
	Elf64_Ehdr *header = elf64_newehdr(elf);
	bool is_written = header;

	for (size_t i = 1; i < count; i++) {
		const struct range *function = &table->functions.list[i - 1];

		symbols[i] = (Elf64_Sym){ (uintptr_t)function->value,
					  ELF64_ST_INFO(STB_GLOBAL, STT_FUNC),
					  STV_DEFAULT,
					  (uintptr_t)ranges_get(&table->sections, function->start),
					  function->start,
					  function->end - function->start };
	}
	for (size_t i = 0; i < table->sections.count && is_written; i++) {
		const struct range *code = &table->sections.list[i];

		is_written = elf_add_section(elf,
					     (Elf64_Shdr){ NAME_TEXT, SHT_NOBITS,
							   SHF_ALLOC | SHF_EXECINSTR, code->start,
							   .sh_size = code->end - code->start },
					     ELF_T_BYTE, NULL);
	}
	if (is_written) {
		header->e_ident[EI_DATA] = ELFDATA2LSB;
		header->e_type = ET_DYN;
		header->e_machine = machine;
		header->e_entry =
			table->image ? table->image->entry : 0; /* gdb matches sections by it */
		header->e_shstrndx = strings;
	}
	is_written =
		is_written &&
		elf_add_section(elf,
				(Elf64_Shdr){ NAME_SYMTAB, SHT_SYMTAB,
					      .sh_size = count * sizeof(*symbols),
					      .sh_link = strings, .sh_info = 1,
					      .sh_addralign = sizeof(uint64_t) },
				ELF_T_SYM, symbols) &&
		elf_add_section(
			elf, (Elf64_Shdr){ NAME_STRTAB, SHT_STRTAB, .sh_size = table->names.size },
			ELF_T_BYTE, table->names.data) &&
		elf_update(elf, ELF_C_WRITE) > 0;
	elf_end(elf);
	free(symbols);
	return is_written;
}

int function_file_write(struct debuggee *debuggee, const struct module *module,
			const struct logged_function *functions, size_t count, const char *path)
{
	const struct module_file *file = module_files_get(&debuggee->files, module);
	struct function_table table = { module, .image = file ? &file->image : NULL };
	int result = 0;

	bytes_append(&table.names, SECTION_NAMES, sizeof(SECTION_NAMES));
	find_sections(&table, &debuggee->trace->modules);
	add_unnamed(&table, functions, count);
	for (size_t i = 0; i < module->symbols.count; i++) {
		const struct range *range = &module->symbols.list[i];
		const struct symbol *symbol = range->value;

		add_function(&table, symbol->mangled ?: symbol->name, range->start,
			     range->end - range->start);
	}
	if (table.functions.count) {
		const int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

		elf_version(EV_CURRENT);
		result = fd >= 0 && write_elf(&table, debuggee->trace->arch->elf_machine, fd) ?
				 1 :
				 report_error("cannot write %s: %m", path);
		if (fd >= 0)
			close(fd);
	}
	ranges_free(&table.sections);
	ranges_free(&table.functions);
	free(table.names.data);
	return result;
}
