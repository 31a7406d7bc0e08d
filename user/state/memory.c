// SPDX-License-Identifier: MIT
#include "state/memory.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "util/alloc.h"
#include "util/paged.h"

#define BLOCKS 8
#define LINE_BYTES (BLOCKS * (uint64_t)RADIX_PAGE_BYTES)
#define LINES (1 << 18)

struct memory_line {
	uint64_t gaps; /* @known counts only while this is the memory's */
	struct memory_block {
		uint64_t seen, known; /* masks */
		uint8_t bytes[RADIX_PAGE_BYTES];
	} blocks[BLOCKS];
};

struct memory {
	const struct cursor *cursor;
	uint64_t gaps;
	struct paged lines;
};

struct memory *memory_create(const struct cursor *cursor)
{
	struct memory *memory = xcalloc(1, sizeof(*memory));

	memory->cursor = cursor;
	paged_init(&memory->lines, sizeof(struct memory_line), LINES);
	return memory;
}

void memory_destroy(struct memory *memory)
{
	paged_free(&memory->lines);
	free(memory);
}

bool memory_has_failed(const struct memory *memory)
{
	return memory->lines.file.has_failed;
}

void memory_forget(struct memory *memory)
{
	paged_clear(&memory->lines);
}

/* Without @create, NULL if nothing near @addr has been seen. It lasts until the next call. */
static inline struct memory_block *block_at(struct memory *memory, uint64_t addr, bool create)
{
	struct memory_line *line = paged_find(&memory->lines, addr / LINE_BYTES);

	if (!line && !create)
		return NULL;
	line = line ?: paged_fetch(&memory->lines, addr / LINE_BYTES);
	for (size_t i = 0; line->gaps != memory->gaps && i < BLOCKS; i++)
		line->blocks[i].known = 0;
	line->gaps = memory->gaps;
	return &line->blocks[addr / RADIX_PAGE_BYTES % BLOCKS];
}

struct memory_loss {
	struct memory *memory;
	struct range range;
	bool is_forgotten; /* and not only stale */
};

static void lose_in_line(void *context, uint64_t number)
{
	const struct memory_loss *loss = context;
	const uint64_t start = MAX(loss->range.start, number * LINE_BYTES);
	const uint64_t end = MIN(loss->range.end, range_end(number * LINE_BYTES, LINE_BYTES));
	struct memory_block *block;

	if (loss->is_forgotten && end - start == LINE_BYTES) {
		paged_remove(&loss->memory->lines, number);
		return;
	}
	for (uint64_t first = start, last;
	     first < end && (block = block_at(loss->memory, first, false)); first = last + 1) {
		const uint64_t mask = radix_mask(first, last = radix_last(first, end));

		block->known &= ~mask;
		block->seen &= loss->is_forgotten ? ~mask : UINT64_MAX;
	}
}

static void lose(struct memory *memory, struct range range, bool is_forgotten)
{
	struct memory_loss loss = { memory, range, is_forgotten };

	if (range.start >= range.end)
		return;
	if (!is_forgotten && !range.start && range.end >= TIPTOE_ALL_MEMORY)
		memory->gaps++;
	else if (range.start / LINE_BYTES == (range.end - 1) / LINE_BYTES)
		lose_in_line(&loss, range.start / LINE_BYTES);
	else
		paged_visit(&memory->lines, range.start / LINE_BYTES, (range.end - 1) / LINE_BYTES,
			    lose_in_line, &loss);
}

static bool store(struct memory *memory, const struct effect *effect)
{
	uint64_t first = effect->addr, end = range_end(first, effect->size);
	bool is_news = false;

	for (uint64_t last; first < end; first = last + 1) {
		struct memory_block *block = block_at(memory, first, true);
		const uint8_t *from = effect->value + (first - effect->addr);
		uint8_t *to = block->bytes + first % RADIX_PAGE_BYTES;
		uint64_t mask = radix_mask(first, last = radix_last(first, end));

		if (effect->is_nearby) {
			for (uint64_t left = mask & ~block->known; left; left &= left - 1)
				block->bytes[__builtin_ctzll(left)] =
					from[__builtin_ctzll(left) - first % RADIX_PAGE_BYTES];
			from = to;
		}
		if (~block->known & mask || memcmp(to, from, last - first + 1) != 0) {
			memmove(to, from, last - first + 1);
			block->known |= mask;
			block->seen |= mask;
			is_news = true;
		}
	}
	return is_news;
}

bool memory_apply_effect(struct memory *memory, const struct effect *effect)
{
	if (effect->value)
		return store(memory, effect);
	if (effect->kind <= EFFECT_ANYTHING || effect->kind == EFFECT_STALE)
		lose(memory, effect_range(effect), effect->kind <= EFFECT_WRITE);
	return false;
}

void memory_take_effect(void *memory, const struct cursor_item *item, const struct effect *effect)
{
	(void)item;
	memory_apply_effect(memory, effect);
}

static enum byte_state state_of(const struct memory_block *block, uint64_t addr)
{
	uint64_t bit = UINT64_C(1) << addr % RADIX_PAGE_BYTES;

	if (!block || !(block->seen & bit))
		return BYTE_UNKNOWN;
	return block->known & bit ? BYTE_KNOWN : BYTE_STALE;
}

size_t memory_read(struct memory *memory, uint64_t addr, size_t size, uint8_t *bytes,
		   uint8_t *states)
{
	const struct memory_block *block = NULL;
	size_t known = 0;

	addr &= memory->cursor->arch->address_mask;
	for (size_t i = 0; i < size; i++, addr++) {
		enum byte_state state;

		if (!i || !(addr % RADIX_PAGE_BYTES))
			block = block_at(memory, addr, false);
		state = state_of(block, addr);
		bytes[i] = state ? block->bytes[addr % RADIX_PAGE_BYTES] : 0;
		known += known == i && state == BYTE_KNOWN;
		if (states)
			states[i] = state;
	}
	return known;
}
