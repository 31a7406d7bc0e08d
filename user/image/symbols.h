/* SPDX-License-Identifier: MIT */
/* For image.c: the names in an ELF file. */
#ifndef TIPTOE_IMAGE_SYMBOLS_H
#define TIPTOE_IMAGE_SYMBOLS_H

#include <gelf.h>

#include "image/image.h"

/* Needs the image's build id, by which a separate file of debug symbols is found. */
void image_read_symbols(struct image *image, Elf *elf);

#endif
