/* SPDX-License-Identifier: MIT */
/* The program around an entry, as it was in memory at that moment. */
#ifndef TIPTOE_UNPACKED_IMAGE_H
#define TIPTOE_UNPACKED_IMAGE_H

#include <elf.h>

#include "analysis/unpack/layers.h"

#define MAX_IMAGE_SEGMENTS 64

struct unpacked_image {
	uint64_t slide; /* run-time minus ELF address; pointers into the image have it taken off */
	struct image_segment {
		uint64_t addr, size; /* ELF addresses, of whole pages */
		uint32_t flags; /* PF_R and its kin */
		uint8_t *bytes;
	} segments[MAX_IMAGE_SEGMENTS];
	size_t count;
	Elf64_Phdr dynamic; /* the original's, or zeros */
	uint64_t unknown; /* bytes, which are zeros here */
};

/* Returns -1 after reporting trouble. unpacked_image_free() must follow either way. */
int unpacked_image_take(struct unpacked_image *image, const struct trace *trace,
			const struct unpacked_entry *entry);
void unpacked_image_free(struct unpacked_image *image);

#endif
