// SPDX-License-Identifier: MIT
/* The GOT's slots, and the PLT's stubs. Stubs have no symbols, and are found by their code. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "symbols/elf_file.h"
#include "util/alloc.h"

#define INIT_ROOM 96

struct imports {
	const struct elf_file *file;
	const struct arch *arch;
	size_t missing; /* slots of the PLT that have a name but no stub yet */
	uint64_t first, last; /* the lowest and the highest stub */
};

static void read_slots(struct imports *imports, Elf_Data *relocations, uint64_t first,
		       bool is_in_plt)
{
	const struct elf_file *file = imports->file;
	const typeof(imports->arch->relocations) *types = &imports->arch->relocations;
	struct image *image = file->image;
	GElf_Rela relocation;
	GElf_Sym symbol;

	for (int i = MIN(first, INT_MAX); gelf_getrela(relocations, i, &relocation); i++) {
		const uint64_t type = GELF_R_TYPE(relocation.r_info);
		struct slot slot = { .addr = relocation.r_offset, .is_in_plt = is_in_plt };
		const char *name;

		if (type == types->resolved && relocation.r_addend)
			slot.resolver = relocation.r_addend;
		else if ((is_in_plt ? type != types->jump_slot :
				      type != types->global && (type != types->absolute ||
								!image->wants_all_slots)) ||
			 !gelf_getsym(file->dynamic.symbols, (int)GELF_R_SYM(relocation.r_info),
				      &symbol) ||
			 !(name = elf_string_at(file->dynamic.strings, symbol.st_name)) ||
			 !elf_add_name(image, name, "", &slot.name))
			continue;
		imports->missing += is_in_plt && !slot.resolver;
		ARRAY_ADD(image->slots, image->slot_count, image->slot_capacity) = slot;
	}
}

/* A static program finds the slots of its ifuncs by itself, so only a section tells us of them. */
static Elf_Data *static_relocations(Elf *elf)
{
	Elf_Scn *section = NULL;
	GElf_Shdr header;

	while ((section = elf_nextscn(elf, section)) && gelf_getshdr(section, &header))
		if (header.sh_type == SHT_RELA && header.sh_flags & SHF_ALLOC)
			return elf_getdata(section, NULL);
	return NULL;
}

static int compare_slots(const void *left, const void *right)
{
	const struct slot *a = left, *b = right;

	return COMPARE(a->addr, b->addr);
}

const struct slot *image_slot_at(const struct image *image, uint64_t addr)
{
	if (!image->slot_count)
		return NULL;
	return bsearch(&(struct slot){ .addr = addr }, image->slots, image->slot_count,
		       sizeof(*image->slots), compare_slots);
}

/* Any code may jump through a slot that is not the PLT's, so that counts only @beside_plt. */
static bool find_stubs(struct imports *imports, uint64_t start, uint64_t size, bool beside_plt)
{
	const Elf_Data *code = elf_loaded_at(imports->file, start, size + LONGEST_STUB, ELF_T_BYTE);
	bool found = false;

	for (size_t at = -start % STUB_ALIGNMENT; code && at < MIN(size, code->d_size);
	     at += STUB_ALIGNMENT) {
		const uint64_t pc = start + at;
		const uint64_t addr =
			imports->arch->stub_slot(pc, (char *)code->d_buf + at, code->d_size - at);
		struct slot *slot =
			addr ? (struct slot *)image_slot_at(imports->file->image, addr) : NULL;

		if (!slot || slot->stub || !(slot->is_in_plt || beside_plt))
			continue;
		slot->stub = pc;
		imports->missing -= slot->is_in_plt && !slot->resolver;
		imports->first = MIN(imports->first, pc);
		imports->last = MAX(imports->last, pc);
		found = true;
	}
	return found;
}

/* Until it is bound, a slot of the PLT points into the PLT. That spares a search of all the code. */
static void find_plt(struct imports *imports)
{
	const struct image *image = imports->file->image;
	const Elf_Data *first = NULL;
	size_t count = 0;

	for (size_t i = 0; i < image->slot_count; i++)
		if (image->slots[i].is_in_plt && !count++)
			first = elf_loaded_at(imports->file, image->slots[i].addr, sizeof(uint64_t),
					      ELF_T_XWORD);
	if (first)
		find_stubs(imports, *(uint64_t *)first->d_buf & -USUAL_STUB, PLT_ROOM(count),
			   false);
	for (size_t i = 0; i < image->segment_count && imports->missing; i++)
		if (image->segments[i].executable)
			find_stubs(imports, image->segments[i].addr, image->segments[i].file_size,
				   false);
}

/* On x86, functions whose address is taken too have their stubs next to the PLT, after _init. */
static void find_other_stubs(struct imports *imports)
{
	const uint64_t init = imports->file->dynamic.values[DT_INIT];

	if (!imports->last && (!init || !find_stubs(imports, init, INIT_ROOM, true)))
		return;
	while (find_stubs(imports, imports->last + STUB_ALIGNMENT, 2 * USUAL_STUB, true))
		;
	while (find_stubs(imports, imports->first - USUAL_STUB, USUAL_STUB, true))
		;
}

static int compare_stubs(const void *left, const void *right)
{
	const struct slot *a = left, *b = right;

	return COMPARE(a->stub, b->stub);
}

/* One that is never bound lazily may be a bare jump. */
static bool is_short_stub(const struct imports *imports, const struct slot *slot)
{
	const Elf_Data *code = elf_loaded_at(imports->file, slot->stub, STUB_ALIGNMENT, ELF_T_BYTE);

	return code && imports->arch->stub_slot(slot->stub, code->d_buf, code->d_size);
}

/* Each ends at the next. The last of a row is as long as the one before. */
static void name_stubs(const struct imports *imports)
{
	struct image *image = imports->file->image;
	GElf_Sym stub = { .st_info = GELF_ST_INFO(STB_GLOBAL, STT_FUNC), .st_size = USUAL_STUB };
	char name[MAX_NAME + 1];

	qsort(image->slots, image->slot_count, sizeof(*image->slots), compare_stubs);
	for (size_t i = 0; i < image->slot_count; i++) {
		const struct slot *slot = &image->slots[i];

		if (slot->stub && i + 1 < image->slot_count &&
		    slot[1].stub - slot->stub <= LONGEST_STUB)
			stub.st_size = slot[1].stub - slot->stub;
		else if (slot->stub && !slot->is_in_plt && is_short_stub(imports, slot))
			stub.st_size = STUB_ALIGNMENT;
		if (!slot->stub || slot->resolver)
			continue;
		stub.st_value = slot->stub;
		/* Adding a name may move the others. */
		snprintf(name, sizeof(name), "%s", image->names + slot->name);
		elf_add_symbol(image, name, STUB_SUFFIX, &stub, stub.st_size);
	}
	qsort(image->slots, image->slot_count, sizeof(*image->slots), compare_slots);
}

void elf_read_imports(const struct elf_file *file)
{
	struct image *image = file->image;
	struct imports imports = { file, arch_by_elf_machine(image->machine), .first = UINT64_MAX };
	const uint64_t *values = file->dynamic.values;

	if (!imports.arch)
		return;
	read_slots(&imports,
		   file->dynamic.symbols ?
			   elf_loaded_at(file, values[DT_JMPREL], values[DT_PLTRELSZ], ELF_T_RELA) :
			   static_relocations(file->elf),
		   0, true);
	if (values[DT_RELA]) {
		/* Some linkers count the PLT's relocations among the others too. */
		uint64_t size = MIN(values[DT_RELASZ], values[DT_JMPREL] - values[DT_RELA]);

		read_slots(&imports, elf_loaded_at(file, values[DT_RELA], size, ELF_T_RELA),
			   file->dynamic.relative_count, false);
	}
	if (!image->slot_count)
		return;
	qsort(image->slots, image->slot_count, sizeof(*image->slots), compare_slots);
	find_plt(&imports);
	find_other_stubs(&imports);
	name_stubs(&imports);
}
