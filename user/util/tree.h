/* SPDX-License-Identifier: MIT */
/* tsearch() trees of nodes that start with their key, a uint64_t. */
#ifndef TIPTOE_TREE_H
#define TIPTOE_TREE_H

#include <search.h>
#include <stdint.h>

#include "util/alloc.h"

static inline int tree_compare(const void *left, const void *right)
{
	uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;

	return (a > b) - (a < b);
}

static inline void *tree_find(void *const *tree, uint64_t key)
{
	void **found = tfind(&key, tree, tree_compare);

	return found ? *found : NULL;
}

static inline void tree_insert(void **tree, void *node)
{
	if (!tsearch(node, tree, tree_compare))
		out_of_memory();
}

/* Finds the node, or adds a zeroed one of @size bytes. */
static inline void *tree_get(void **tree, uint64_t key, size_t size)
{
	uint64_t *node = tree_find(tree, key);

	if (!node) {
		node = xcalloc(1, size);
		*node = key;
		tree_insert(tree, node);
	}
	return node;
}

static inline void tree_remove(void **tree, void *node)
{
	tdelete(node, tree, tree_compare);
}

/* Any node of a tree that is not empty. */
static inline void *tree_any(void *tree)
{
	return *(void **)tree;
}

/* For a function that twalk_r() calls: the node, once and in order; else NULL. */
static inline void *tree_visited(const void *node, VISIT visit)
{
	return visit == postorder || visit == leaf ? *(void *const *)node : NULL;
}

#endif
