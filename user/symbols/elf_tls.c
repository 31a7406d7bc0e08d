// SPDX-License-Identifier: MIT
/* The words of the GOT that tell where a file's own thread-local variables have been put. */
#include "symbols/elf_file.h"

static void read_tls_slots(const struct elf_file *file, const struct arch *arch, uint64_t addr,
			   uint64_t size)
{
	Elf_Data *relocations = addr ? elf_loaded_at(file, addr, size, ELF_T_RELA) : NULL;
	struct image_tls *tls = &file->image->tls;
	GElf_Rela relocation;

	for (int i = 0;
	     tls->slot_count < MAX_TLS_SLOTS && gelf_getrela(relocations, i, &relocation); i++) {
		const uint64_t type = GELF_R_TYPE(relocation.r_info);
		const int index = (int)GELF_R_SYM(relocation.r_info);
		struct tls_slot slot = { relocation.r_offset, relocation.r_addend, TLS_OFFSET };
		GElf_Sym symbol = {};

		if (index && (!gelf_getsym(file->dynamic.symbols, index, &symbol) ||
			      symbol.st_shndx == SHN_UNDEF))
			continue;
		slot.offset += symbol.st_value;
		if (type == arch->relocations.tls_module) {
			slot.kind = TLS_MODULE_ID;
		} else if (type == arch->relocations.tls_descriptor) {
			slot.kind = TLS_DESCRIPTOR;
			slot.addr += sizeof(uint64_t);
		} else if (type != arch->relocations.tls_offset) {
			continue;
		}
		tls->slots[tls->slot_count++] = slot;
	}
}

void elf_read_tls(const struct elf_file *file)
{
	const struct arch *arch = arch_by_elf_machine(file->image->machine);
	const uint64_t *values = file->dynamic.values;

	if (!arch || !file->image->wants_tls || !file->image->tls.size)
		return;
	read_tls_slots(file, arch, values[DT_RELA], values[DT_RELASZ]);
	read_tls_slots(file, arch, values[DT_JMPREL], values[DT_PLTRELSZ]);
}
