// SPDX-License-Identifier: MIT
#include "symbols/elf_writer.h"

bool elf_add_section(Elf *elf, Elf64_Shdr header, Elf_Type type, void *contents)
{
	Elf_Scn *section = elf_newscn(elf);
	Elf_Data *data = elf_newdata(section);

	if (!data)
		return false;
	*data = (Elf_Data){ contents, type, EV_CURRENT, header.sh_size, .d_align = 1 };
	return gelf_update_shdr(section, &header);
}
