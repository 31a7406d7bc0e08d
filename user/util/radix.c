// SPDX-License-Identifier: MIT
#include "util/radix.h"

#include <stdlib.h>

#include "util/alloc.h"

#define FAN_BITS 5
#define FAN (1 << FAN_BITS)
#define TOP_SHIFT (RADIX_PAGE_BITS + 11 * FAN_BITS)

static void *allocate(struct radix *tree, size_t size)
{
	tree->bytes += size + sizeof(size_t);
	return xcalloc(1, size);
}

void *radix_descend(struct radix *tree, uint64_t addr, bool create)
{
	uint64_t number = addr >> RADIX_PAGE_BITS;
	void **link = &tree->root;

	for (int shift = TOP_SHIFT; shift >= RADIX_PAGE_BITS; shift -= FAN_BITS) {
		if (!*link && !create)
			return NULL;
		if (!*link)
			*link = allocate(tree, FAN * sizeof(void *));
		link = (void **)*link + (addr >> shift) % FAN;
	}
	if (!*link && create)
		*link = allocate(tree, tree->page_size);
	tree->recent[number % RADIX_RECENT].number = number;
	return tree->recent[number % RADIX_RECENT].page = *link;
}

// NOLINTNEXTLINE(misc-no-recursion): the tree's height bounds it.
static void visit_node(void *node, int shift, uint64_t first, uint64_t last, radix_visitor *visit,
		       void *context)
{
	if (!node)
		return;
	if (shift < RADIX_PAGE_BITS) {
		visit(context, node, first, last);
		return;
	}
	for (;;) {
		uint64_t edge = first | ((UINT64_C(1) << shift) - 1);

		visit_node(((void **)node)[(first >> shift) % FAN], shift - FAN_BITS, first,
			   edge < last ? edge : last, visit, context);
		if (edge >= last)
			return;
		first = edge + 1;
	}
}

void radix_visit(struct radix *tree, uint64_t first, uint64_t last, radix_visitor *visit,
		 void *context)
{
	visit_node(tree->root, TOP_SHIFT, first, last, visit, context);
}

static void free_node(void *node, int shift) // NOLINT(misc-no-recursion): likewise
{
	for (int i = 0; node && shift >= RADIX_PAGE_BITS && i < FAN; i++)
		free_node(((void **)node)[i], shift - FAN_BITS);
	free(node);
}

void radix_clear(struct radix *tree)
{
	free_node(tree->root, TOP_SHIFT);
	*tree = (struct radix){ .page_size = tree->page_size };
}
