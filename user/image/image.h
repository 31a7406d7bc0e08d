/* SPDX-License-Identifier: MIT */
/* What an ELF file says about its code. A file that is not ELF, or is damaged, just says less. */
#ifndef TIPTOE_IMAGE_H
#define TIPTOE_IMAGE_H

#include <stdbool.h>
#include <stdint.h>
#include <stddef.h>

#define MAX_BUILD_ID 64

enum symbol_kind {
	SYMBOL_FUNCTION,
	SYMBOL_RESOLVER, /* of an ifunc */
	SYMBOL_DATA,
};

struct image_symbol {
	uint64_t addr, size;
	uint32_t name; /* in image.names */
	uint32_t rank; /* of the names at one address, the lowest is used */
	enum symbol_kind kind;
	bool is_local;
};

/* A word of the GOT that the loader fills with a function's address. */
struct slot {
	uint64_t addr;
	uint64_t stub; /* in the PLT, or 0 */
	uint64_t resolver; /* that picks the function, if it has no @name */
	uint32_t name;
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

	char *soname; /* or NULL */
	char *member; /* its name in the archive that it lies in, or NULL */
	uint64_t member_offset, member_size;

	struct image_symbol *definitions; /* every function and variable, with its aliases */
	size_t definition_count, definition_capacity;
	struct image_symbol *symbols; /* the best name of each function, by address */
	size_t symbol_count;

	bool wants_all_slots; /* set before reading; else only those of the PLT are kept */
	struct slot *slots; /* by address */
	size_t slot_count, slot_capacity;
	uint64_t plt, plt_size;

	char *names;
	size_t names_size, names_capacity;
};

/* These fill a zeroed @image. */
void image_read_file(struct image *image, int fd);
/* The same, but if the file is an archive, reads the member that has byte @offset. */
void image_read_mapped(struct image *image, int fd, uint64_t offset);
void image_read_vdso(struct image *image);
void image_destroy(struct image *image);

/* The ELF address at which the page at file offset @offset is loaded. False if it is not. */
bool image_address_of(const struct image *image, uint64_t offset, uint64_t *addr);

bool image_has_code_at(const struct image *image, uint64_t addr);
const struct slot *image_slot_at(const struct image *image, uint64_t addr);

/* The function that contains ELF address @addr, or NULL. */
const struct image_symbol *image_symbol_at(const struct image *image, uint64_t addr);

#endif
