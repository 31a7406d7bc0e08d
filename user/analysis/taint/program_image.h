/* SPDX-License-Identifier: MIT */
/* What exec loaded: which memory held a file's contents when the trace began. */
#ifndef TIPTOE_PROGRAM_IMAGE_H
#define TIPTOE_PROGRAM_IMAGE_H

#include "analysis/taint/memory_values.h"
#include "trace/cursor.h"

#define MAX_LOADED_FILES 2 /* the program and its loader */

/* Starts zeroed. */
struct program_image {
	bool has_begun, is_late;
	uint64_t stack,
		first_sp; /* 0 if it does not begin at exec; the first, also once it is read */
	uint64_t vdso; /* where it is, once the auxiliary vector has been read */
	struct image_file {
		uint64_t base, code_end, end;
		uint64_t contents_end; /* past the last byte that was seen not to be zero */
	} files[MAX_LOADED_FILES];
	size_t count;
};

/* Feed it each item until it has begun. It tells @values what is read-only. */
void program_image_begin(struct program_image *image, const struct cursor *cursor,
			 const struct cursor_item *item, struct memory_values *values);

bool program_image_holds(const struct program_image *image, uint64_t addr);

/* For the first read of bytes that nothing has written. */
void program_image_read(struct program_image *image, uint64_t addr, size_t size,
			const uint8_t *value);

/* For each system call, and for an mprotect of @size bytes at @addr. */
void program_image_find_vdso(struct program_image *image, struct memory_values *values);
void program_image_protect(const struct program_image *image, uint64_t pc, uint64_t addr,
			   uint64_t size, struct memory_values *values);

enum initial_memory {
	INITIAL_UNKNOWN,
	INITIAL_CONTENTS,
	INITIAL_ZEROS, /* if it was read; otherwise unknown */
};

/* What was at @addr. Shortens *@size to as far as that holds. */
enum initial_memory program_image_at(const struct program_image *image, uint64_t addr,
				     uint64_t *size);

#endif
