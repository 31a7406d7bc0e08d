/* SPDX-License-Identifier: MIT */
/* The functions and variables that an ELF file names. A damaged file just names fewer. */
#ifndef TIPTOE_ELF_NAMES_H
#define TIPTOE_ELF_NAMES_H

#include <stdbool.h>
#include <stdint.h>

struct elf_names;

bool elf_names_is_elf(int fd);

struct elf_names *elf_names_read(int fd);
void elf_names_free(struct elf_names *names);

unsigned int elf_names_machine(const struct elf_names *names); /* 0 if it is not ELF */
const char *elf_names_build_id(const struct elf_names *names); /* in hex, or "" */

typedef void elf_name_visitor(void *context, const char *name, uint64_t addr, uint64_t size);

/* Of several names for one address, the best comes last. */
void elf_names_visit(const struct elf_names *names, elf_name_visitor *visit, void *context);

#endif
