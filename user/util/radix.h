/* SPDX-License-Identifier: MIT */
/*
 * A tree from addresses to pages of 1 << RADIX_PAGE_BITS bytes, in which a huge range costs only
 * as much as the pages that exist in it.
 */
#ifndef TIPTOE_RADIX_H
#define TIPTOE_RADIX_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define RADIX_PAGE_BITS 6
#define RADIX_PAGE_BYTES (1 << RADIX_PAGE_BITS)
#define RADIX_RECENT 1024

/* Starts zeroed, but for @page_size. */
struct radix {
	size_t page_size; /* of what the user keeps about a page */
	size_t bytes; /* allocated */
	void *root;
	struct {
		uint64_t number;
		void *page;
	} recent[RADIX_RECENT];
};

void *radix_descend(struct radix *tree, uint64_t addr, bool create);

/* The page that holds @addr. A new one is zeroed; without @create, it is NULL. */
static inline void *radix_page(struct radix *tree, uint64_t addr, bool create)
{
	uint64_t number = addr >> RADIX_PAGE_BITS;

	if (tree->recent[number % RADIX_RECENT].page &&
	    tree->recent[number % RADIX_RECENT].number == number)
		return tree->recent[number % RADIX_RECENT].page;
	return radix_descend(tree, addr, create);
}

/* Gets a page and the first and last address that concern it. */
typedef void radix_visitor(void *context, void *page, uint64_t first, uint64_t last);

/* Visits the pages that exist from address @first to @last. */
void radix_visit(struct radix *tree, uint64_t first, uint64_t last, radix_visitor *visit,
		 void *context);

/* Frees all pages. The tree can be used again. */
void radix_clear(struct radix *tree);

/* A bit for each byte from @first to @last, which lie in one page. */
static inline uint64_t radix_mask(uint64_t first, uint64_t last)
{
	return UINT64_MAX >> (RADIX_PAGE_BYTES - 1 - (last - first)) << first % RADIX_PAGE_BYTES;
}

/* The last address below @end in the page of @first. */
static inline uint64_t radix_last(uint64_t first, uint64_t end)
{
	uint64_t last = first | (RADIX_PAGE_BYTES - 1);

	return last < end ? last : end - 1;
}

#endif
