/* SPDX-License-Identifier: MIT */
/*
 * For the files here: an ELF file that is being read. What the loader uses is believed. Section
 * headers are not, because a program runs just as well with false ones.
 */
#ifndef TIPTOE_ELF_FILE_H
#define TIPTOE_ELF_FILE_H

#include <gelf.h>

#include "arch/arch.h"
#include "symbols/image.h"

struct elf_file {
	struct image *image;
	Elf *elf; /* NULL if it is none */
	size_t size;
	struct {
		uint64_t values[DT_NUM]; /* by tag; 0 if it is absent */
		uint64_t gnu_hash, relative_count;
		bool is_pie;
		Elf_Data *symbols, *strings; /* or NULL */
	} dynamic;
};

/* elf_dynamic.c */

/* What is loaded at @addr: @size bytes, or as many as its segment has in the file. Or NULL. */
Elf_Data *elf_loaded_at(const struct elf_file *file, uint64_t addr, uint64_t size, Elf_Type type);

/* NULL unless a whole string begins there. @strings may be NULL. */
const char *elf_string_at(const Elf_Data *strings, uint64_t offset);

/* Fills @file->dynamic from the table at @addr, and sets the image's soname. */
void elf_read_dynamic(struct elf_file *file, uint64_t addr);
size_t elf_count_dynamic_symbols(const struct elf_file *file);

/* elf_symbols.c */

/* Adds @name without its version, and sets *@at to where. Returns the length, or 0 if it did not. */
size_t elf_add_name(struct image *image, const char *name, const char *suffix, uint32_t *at);
void elf_add_symbol(struct image *image, const char *name, const char *suffix,
		    const GElf_Sym *symbol, uint64_t size);

/* @debug is the separate file of debug symbols, or NULL. */
void elf_read_symbols(const struct elf_file *file, Elf *debug);
void elf_sort_symbols(struct image *image);

/* elf_golang.c */

/* For a stripped Go program: the functions in the table that its tracebacks use. */
void elf_read_go_functions(const struct elf_file *file);

/* elf_imports.c */

void elf_read_imports(const struct elf_file *file);

/* elf_tls.c */

void elf_read_tls(const struct elf_file *file);

#endif
