// SPDX-License-Identifier: MIT
#include "util/paged.h"

#include <stdlib.h>
#include <string.h>

#include "util/alloc.h"

void paged_init(struct paged *paged, size_t line_size, uint32_t capacity)
{
	*paged = (struct paged){
		line_size, capacity, .index.page_size = RADIX_PAGE_BYTES * sizeof(uint32_t),
		.blocks = xcalloc(capacity / PAGED_BLOCK + 1, sizeof(struct paged_block *))
	};
}

void paged_free(struct paged *paged)
{
	paged_clear(paged);
	scratch_close(&paged->file);
	for (uint32_t i = 0; i * PAGED_BLOCK < paged->capacity; i++)
		free(paged->blocks[i]);
	free(paged->blocks);
}

void paged_clear(struct paged *paged)
{
	if (paged->index.root)
		radix_clear(&paged->index);
	paged->used = paged->slots = 0;
}

static uint32_t *entry_of(struct paged *paged, uint64_t number)
{
	return (uint32_t *)radix_page(&paged->index, number, true) + number % RADIX_PAGE_BYTES;
}

/* By the clock algorithm, once all are in use. */
static uint32_t free_frame(struct paged *paged)
{
	struct paged_frame *frame;

	if (paged->used < paged->capacity) {
		struct paged_block **block = &paged->blocks[paged->used / PAGED_BLOCK];

		*block = *block ?: xcalloc(1, sizeof(**block) + PAGED_BLOCK * paged->line_size);
		paged_frame(paged, paged->used)->slot = 0;
		return paged->used++;
	}
	for (;; frame->is_recent = false) {
		paged->hand = (paged->hand + 1) % paged->capacity;
		frame = paged_frame(paged, paged->hand);
		if (!frame->is_recent)
			break;
	}
	if (frame->is_taken) {
		const uint32_t slot = frame->slot ?: ++paged->slots;

		scratch_write(&paged->file, paged_line(paged, paged->hand), paged->line_size,
			      slot * paged->line_size);
		*entry_of(paged, frame->number) = PAGED_ON_DISK | slot;
		frame->slot = 0;
	}
	return paged->hand;
}

void *paged_fetch(struct paged *paged, uint64_t number)
{
	const uint32_t frame = free_frame(paged);
	uint32_t *entry = entry_of(paged, number);
	const uint32_t slot = *entry & ~PAGED_ON_DISK;
	struct paged_frame *state = paged_frame(paged, frame);
	char *line = paged_line(paged, frame);

	if (!slot || scratch_read(&paged->file, line, paged->line_size, slot * paged->line_size))
		memset(line, 0, paged->line_size);
	*state = (struct paged_frame){ number, slot ?: state->slot, true, true };
	*entry = frame + 1;
	return line;
}

void paged_remove(struct paged *paged, uint64_t number)
{
	uint32_t *entry = entry_of(paged, number);

	if (*entry && !(*entry & PAGED_ON_DISK)) {
		struct paged_frame *frame = paged_frame(paged, *entry - 1);

		frame->is_taken = frame->is_recent = false;
	}
	*entry = 0;
}

struct paged_walk {
	void (*visit)(void *context, uint64_t number);
	void *context;
};

static void visit_entries(void *context, void *entries, uint64_t first, uint64_t last)
{
	const struct paged_walk *walk = context;

	for (uint64_t number = first; number <= last; number++)
		if (((uint32_t *)entries)[number % RADIX_PAGE_BYTES])
			walk->visit(walk->context, number);
}

void paged_visit(struct paged *paged, uint64_t first, uint64_t last,
		 void (*visit)(void *context, uint64_t number), void *context)
{
	radix_visit(&paged->index, first, last, visit_entries,
		    &(struct paged_walk){ visit, context });
}
