/* SPDX-License-Identifier: MIT */
/* A sparse array of lines, of which those that were not used lately wait in a temporary file. */
#ifndef TIPTOE_PAGED_H
#define TIPTOE_PAGED_H

#include "util/radix.h"
#include "util/scratch_file.h"

#define PAGED_ON_DISK (UINT32_C(1) << 31)
#define PAGED_BLOCK 1024 /* frames are allocated this many at a time */

struct paged_frame {
	uint64_t number;
	uint32_t slot; /* or 0 */
	bool is_taken, is_recent;
};

struct paged_block {
	struct paged_frame frames[PAGED_BLOCK];
	char lines[];
};

/* Lines of consecutive slots, which take one system call. */
struct paged_batch {
	char *lines;
	uint32_t first, count;
};

struct paged {
	size_t line_size;
	uint32_t capacity, used, hand; /* of frames */
	uint32_t slots; /* in the file */
	struct radix
		index; /* for each line 0, its frame's number from 1, or PAGED_ON_DISK and a slot */
	struct paged_block **blocks;
	struct paged_batch unwritten, read_ahead;
	struct scratch_file file; /* after it has failed, lines come back as zeros */
};

/* At most @capacity lines are in memory. */
void paged_init(struct paged *paged, size_t line_size, uint32_t capacity);
void paged_free(struct paged *paged);
void paged_clear(struct paged *paged);

static inline uint32_t paged_entry(struct paged *paged, uint64_t number)
{
	const uint32_t *entries = radix_page(&paged->index, number, false);

	return entries ? entries[number % RADIX_PAGE_BYTES] : 0;
}

static inline struct paged_frame *paged_frame(const struct paged *paged, uint32_t frame)
{
	return &paged->blocks[frame / PAGED_BLOCK]->frames[frame % PAGED_BLOCK];
}

static inline char *paged_line(const struct paged *paged, uint32_t frame)
{
	return paged->blocks[frame / PAGED_BLOCK]->lines + frame % PAGED_BLOCK * paged->line_size;
}

/* Brings a line that is not in memory there. A new one is zeroed. */
void *paged_fetch(struct paged *paged, uint64_t number);

/* NULL if it does not exist. It lasts until the next call. */
static inline void *paged_find(struct paged *paged, uint64_t number)
{
	const uint32_t entry = paged_entry(paged, number);

	if (!entry || entry & PAGED_ON_DISK)
		return entry ? paged_fetch(paged, number) : NULL;
	paged_frame(paged, entry - 1)->is_recent = true;
	return paged_line(paged, entry - 1);
}

void paged_remove(struct paged *paged, uint64_t number);

/* Visits the lines that exist from number @first to @last. It may add and remove lines. */
void paged_visit(struct paged *paged, uint64_t first, uint64_t last,
		 void (*visit)(void *context, uint64_t number), void *context);

#endif
