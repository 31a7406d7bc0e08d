// SPDX-License-Identifier: MIT
#include "state/memory.h"

#include <stdlib.h>
#include <string.h>

#include "util/alloc.h"
#include "util/radix.h"

#define MAX_MIB 768

struct page {
	uint64_t epoch; /* @known counts only while this is the memory's */
	uint64_t seen, known; /* masks */
	uint8_t bytes[RADIX_PAGE_BYTES];
};

struct memory {
	const struct cursor *cursor;
	uint64_t epoch;
	bool has_overflowed;
	struct radix pages;
};

struct memory *memory_create(const struct cursor *cursor)
{
	struct memory *memory = xcalloc(1, sizeof(*memory));

	memory->cursor = cursor;
	memory->pages.page_size = sizeof(struct page);
	return memory;
}

void memory_destroy(struct memory *memory)
{
	radix_clear(&memory->pages);
	free(memory);
}

void memory_forget(struct memory *memory)
{
	if (memory->pages.root)
		radix_clear(&memory->pages);
}

static void outdate_in_page(void *context, void *page, uint64_t first, uint64_t last)
{
	(void)context;
	((struct page *)page)->known &= ~radix_mask(first, last);
}

static void outdate(struct memory *memory, struct range range)
{
	struct page *page;

	if (range.start >= range.end)
		return;
	if (!range.start && range.end >= TIPTOE_ALL_MEMORY)
		memory->epoch++;
	else if (radix_last(range.start, range.end) < range.end - 1)
		radix_visit(&memory->pages, range.start, range.end - 1, outdate_in_page, NULL);
	else if ((page = radix_page(&memory->pages, range.start, false)))
		outdate_in_page(NULL, page, range.start, range.end - 1);
}

static void forget_in_page(void *context, void *item, uint64_t first, uint64_t last)
{
	struct page *page = item;

	(void)context;
	page->seen &= ~radix_mask(first, last);
	page->known &= page->seen;
}

static void make_room(struct memory *memory)
{
	if (!memory->has_overflowed)
		report_warning("the memory that %s touches does not fit in %d MiB; earlier "
			       "contents count as unknown from here on",
			       memory->cursor->trace->path, MAX_MIB);
	memory->has_overflowed = true;
	memory_forget(memory);
}

static bool store(struct memory *memory, const struct effect *effect)
{
	uint64_t first = effect->addr, end = range_end(first, effect->size);
	bool is_news = false;

	if (!effect->value && first < end)
		radix_visit(&memory->pages, first, end - 1, forget_in_page, NULL);
	if (memory->pages.bytes > (size_t)MAX_MIB << 20)
		make_room(memory);
	for (uint64_t last; effect->value && first < end; first = last + 1) {
		struct page *page = radix_page(&memory->pages, first, true);
		const uint8_t *from = effect->value + (first - effect->addr);
		uint8_t *to = page->bytes + first % RADIX_PAGE_BYTES;
		uint64_t mask = radix_mask(first, last = radix_last(first, end));

		if (page->epoch != memory->epoch)
			page->known = 0;
		page->epoch = memory->epoch;
		if (effect->is_nearby) {
			for (uint64_t left = mask & ~page->known; left; left &= left - 1)
				page->bytes[__builtin_ctzll(left)] =
					from[__builtin_ctzll(left) - first % RADIX_PAGE_BYTES];
			from = to;
		}
		if (~page->known & mask || memcmp(to, from, last - first + 1) != 0) {
			memmove(to, from, last - first + 1);
			page->known |= mask;
			page->seen |= mask;
			is_news = true;
		}
	}
	return is_news;
}

bool memory_apply_effect(struct memory *memory, const struct effect *effect)
{
	if (effect->kind <= EFFECT_WRITE)
		return store(memory, effect);
	if (effect->kind == EFFECT_ANYTHING || effect->kind == EFFECT_STALE)
		outdate(memory, effect_range(effect));
	return false;
}

void memory_take_effect(void *memory, const struct cursor_item *item, const struct effect *effect)
{
	(void)item;
	memory_apply_effect(memory, effect);
}

static enum byte_state state_of(const struct memory *memory, const struct page *page, uint64_t addr)
{
	uint64_t bit = UINT64_C(1) << addr % RADIX_PAGE_BYTES;

	if (!page || !(page->seen & bit))
		return BYTE_UNKNOWN;
	return page->epoch == memory->epoch && page->known & bit ? BYTE_KNOWN : BYTE_STALE;
}

size_t memory_read(struct memory *memory, uint64_t addr, size_t size, uint8_t *bytes,
		   uint8_t *states)
{
	const struct page *page = NULL;
	size_t known = 0;

	addr &= memory->cursor->arch->address_mask;
	for (size_t i = 0; i < size; i++, addr++) {
		enum byte_state state;

		if (!i || !(addr % RADIX_PAGE_BYTES))
			page = radix_page(&memory->pages, addr, false);
		state = state_of(memory, page, addr);
		bytes[i] = state ? page->bytes[addr % RADIX_PAGE_BYTES] : 0;
		known += known == i && state == BYTE_KNOWN;
		if (states)
			states[i] = state;
	}
	return known;
}
