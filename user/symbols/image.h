/* SPDX-License-Identifier: MIT */
/* What an ELF file says about its code. A file that is not ELF, or is damaged, just says less. */
#ifndef TIPTOE_IMAGE_H
#define TIPTOE_IMAGE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "symbols/archive.h"

#define MAX_BUILD_ID 64
#define MAX_SEGMENTS 256
#define MAX_NAME 1024
#define MAX_NAMES_SIZE (256 << 20)

#define STUB_SUFFIX "@plt"
#define STUB_ALIGNMENT 8
#define USUAL_STUB 16
#define LONGEST_STUB 24
/* With indirect branch tracking, x86 has two pieces of code for each slot. */
#define PLT_ROOM(slots) (((slots) + 2) * 2 * LONGEST_STUB)

/* From DT_PLTGOT: where the loader keeps its record of the file, and the function that binds. */
#define GOT_LINK_MAP 8
#define GOT_RESOLVER 16

enum symbol_kind {
	SYMBOL_FUNCTION,
	SYMBOL_RESOLVER, /* of an ifunc */
	SYMBOL_DATA,
};

struct image_symbol {
	uint64_t addr, size;
	uint32_t name; /* in image.names */
	uint32_t rank; /* of the names at one address, the lowest is used */
	uint8_t kind; /* enum symbol_kind */
	uint8_t is_local;
};

/* A word of the GOT that the loader fills with a function's address. */
struct slot {
	uint64_t addr;
	uint64_t stub; /* in the PLT, or 0 */
	uint64_t resolver; /* that picks the function, if it has no @name */
	uint32_t name;
	uint32_t is_in_plt; /* nothing but a stub uses it */
};

struct segment {
	uint64_t offset; /* in the file, or in the member of an archive */
	uint64_t addr, file_size, size;
	uint8_t executable, writable;
};

#define MAX_TLS_SLOTS 16

/* Its thread-local variables. */
struct image_tls {
	uint64_t addr, size, alignment;
	struct tls_slot {
		uint64_t addr; /* in the GOT */
		uint64_t offset; /* of the variable that it is for */
		enum {
			TLS_OFFSET, /* from the thread pointer */
			TLS_DESCRIPTOR, /* its argument */
			TLS_MODULE_ID,
		} kind;
	} slots[MAX_TLS_SLOTS]; /* only with @wants_tls */
	size_t slot_count;
};

enum image_role {
	IMAGE_LIBRARY,
	IMAGE_PROGRAM, /* that needs a loader */
	IMAGE_STANDALONE, /* a library that needs none: if it is run, it is one */
};

struct image {
	/* The layout. */
	unsigned int machine; /* 0 if it is not ELF */
	enum image_role role;
	struct segment *segments;
	size_t segment_count;
	uint64_t start, end; /* ELF addresses of all that it loads */
	uint8_t build_id[MAX_BUILD_ID];
	size_t build_id_size;
	char *soname; /* or NULL */
	char *member; /* its name in the archive that it lies in, or NULL */
	uint64_t member_offset, member_size;
	uint64_t text, text_size; /* that section, or zeros */
	uint64_t dynamic; /* that segment, or 0 */
	uint64_t entry, headers_offset, header_count;
	bool wants_tls; /* set before reading */
	struct image_tls tls;

	/* The names. */
	struct image_symbol *definitions; /* every function and variable, with its aliases */
	size_t definition_count, definition_capacity;
	struct image_symbol *symbols; /* the best name of each function, by address */
	size_t symbol_count;

	bool wants_all_slots; /* set before reading; else only those of the GOT are kept */
	struct slot *slots; /* by address */
	size_t slot_count, slot_capacity;
	uint64_t plt_got; /* DT_PLTGOT, or 0 */

	char *names;
	size_t names_size, names_capacity;
};

/* Gets an image that has only its layout yet. Returns its debug file, open, or -1. */
typedef int debug_file_finder(const struct image *image, void *context);

/* Looks among this machine's own, by the build id. */
int image_open_debug_file(const struct image *image, void *unused);

/*
 * These fill a zeroed @image. If the file is an archive, the member that @key names is read.
 * The file is mapped, so the caller dies if someone truncates it meanwhile.
 */
void image_read_file(struct image *image, int fd, const struct archive_key *key,
		     debug_file_finder *find, void *context);
void image_read_vdso(struct image *image);
void image_destroy(struct image *image);

/* In hex, or "". The caller frees it. */
char *image_build_id_text(const struct image *image);

/* The ELF address at which the page at file offset @offset is loaded. False if it is not. */
bool image_address_of(const struct image *image, uint64_t offset, uint64_t *addr);

bool image_has_code_at(const struct image *image, uint64_t addr);

/* The executable segment whose pages hold all of the ELF addresses @start to @end, or NULL. */
const struct segment *image_code_around(const struct image *image, uint64_t start, uint64_t end);
const struct slot *image_slot_at(const struct image *image, uint64_t addr);

/* The function that contains ELF address @addr, or NULL. */
const struct image_symbol *image_symbol_at(const struct image *image, uint64_t addr);

#endif
