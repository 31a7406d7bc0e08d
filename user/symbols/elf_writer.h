/* SPDX-License-Identifier: MIT */
/* Writing an ELF file, with libelf. */
#ifndef TIPTOE_ELF_WRITER_H
#define TIPTOE_ELF_WRITER_H

#include <gelf.h>
#include <stdbool.h>

/* The next section. @contents, which may be NULL, must last until elf_update(). */
bool elf_add_section(Elf *elf, Elf64_Shdr header, Elf_Type type, void *contents);

#endif
