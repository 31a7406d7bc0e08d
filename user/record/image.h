/* SPDX-License-Identifier: MIT */
/* What an ELF file says about its code. A file that is not ELF, or is damaged, just says less. */
#ifndef TIPTOE_IMAGE_H
#define TIPTOE_IMAGE_H

#include <stdbool.h>
#include <stdint.h>
#include <stddef.h>

#define MAX_BUILD_ID 64

struct symbol {
	uint64_t addr, size;
	uint32_t name; /* in image.names */
	uint32_t rank; /* of the names at one address, the lowest is used */
};

struct segment {
	uint64_t offset, addr, file_size;
	bool executable;
};

struct image {
	struct segment *segments;
	size_t segment_count;
	uint64_t start, end; /* ELF addresses of all that it loads */
	uint8_t build_id[MAX_BUILD_ID];
	size_t build_id_size;

	struct symbol *symbols; /* by address */
	size_t symbol_count, symbol_capacity;
	char *names;
	size_t names_size, names_capacity;
};

/* Both fill a zeroed @image. */
void image_read_file(struct image *image, int fd);
void image_read_vdso(struct image *image);
void image_destroy(struct image *image);

/* The ELF address at which the page at file offset @offset is loaded. False if it is not. */
bool image_address_of(const struct image *image, uint64_t offset, uint64_t *addr);

/* The function that contains ELF address @addr, or NULL. */
const struct symbol *image_symbol_at(const struct image *image, uint64_t addr);

#endif
