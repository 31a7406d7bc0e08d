// SPDX-License-Identifier: MIT
#include "util/paged.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "util/alloc.h"

#define BATCH_LINES 256U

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
	free(paged->unwritten.lines);
	free(paged->read_ahead.lines);
}

void paged_clear(struct paged *paged)
{
	if (paged->index.root)
		radix_clear(&paged->index);
	paged->used = paged->slots = paged->unwritten.count = paged->read_ahead.count = 0;
}

static bool overlaps(const struct paged_batch *batch, uint32_t slot, uint32_t count)
{
	return slot < batch->first + batch->count && batch->first < slot + count;
}

static char *line_in(const struct paged *paged, struct paged_batch *batch, uint32_t slot)
{
	batch->lines = batch->lines ?: xcalloc(BATCH_LINES, paged->line_size);
	return batch->lines + (slot - batch->first) * paged->line_size;
}

static void flush(struct paged *paged)
{
	struct paged_batch *batch = &paged->unwritten;

	if (batch->count)
		scratch_write(&paged->file, batch->lines, batch->count * paged->line_size,
			      batch->first * paged->line_size);
	batch->count = 0;
}

static void write_slot(struct paged *paged, uint32_t slot, const char *line)
{
	struct paged_batch *batch = &paged->unwritten;

	if (overlaps(&paged->read_ahead, slot, 1))
		paged->read_ahead.count = 0;
	if (slot != batch->first + batch->count || batch->count == BATCH_LINES) {
		flush(paged);
		batch->first = slot;
	}
	memcpy(line_in(paged, batch, slot), line, paged->line_size);
	batch->count++;
}

/* It reads twice as far ahead each time that the slots go on in order. */
static int read_slot(struct paged *paged, uint32_t slot, char *line)
{
	struct paged_batch *batch = &paged->read_ahead;

	if (!overlaps(batch, slot, 1)) {
		const uint32_t wanted =
			slot == batch->first + batch->count ? 2 * batch->count + 1 : 1;
		const uint32_t count = MIN(MIN(wanted, BATCH_LINES), paged->slots + 1 - slot);

		if (overlaps(&paged->unwritten, slot, count))
			flush(paged);
		batch->first = slot;
		batch->count = 0;
		if (scratch_read(&paged->file, line_in(paged, batch, slot),
				 count * paged->line_size, slot * paged->line_size))
			return -1;
		batch->count = count;
	}
	memcpy(line, line_in(paged, batch, slot), paged->line_size);
	return 0;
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

		write_slot(paged, slot, paged_line(paged, paged->hand));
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

	if (!slot || read_slot(paged, slot, line))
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
