/* SPDX-License-Identifier: MIT */
/* An unpacked image as an ELF file. */
#ifndef TIPTOE_UNPACKED_ELF_H
#define TIPTOE_UNPACKED_ELF_H

#include "analysis/unpack/unpacked_image.h"

/* Writes it to @path. Returns how many imports it names, or -1 after reporting why not. */
int unpacked_elf_save(const char *path, const struct trace *trace,
		      const struct unpacked_image *image, const struct unpacking *unpacking,
		      uint64_t entry_pc);

#endif
