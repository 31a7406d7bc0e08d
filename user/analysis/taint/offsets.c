// SPDX-License-Identifier: MIT
/* Beside its parent, each node has a jump to an ancestor, as in Myers's random-access stacks. */
#include "analysis/taint/offsets.h"

#include <sys/param.h>

#include "util/alloc.h"

#define NODES (1 << 17)
#define WORD 8

struct node {
	uint64_t id, root, parent, jump;
	uint32_t depth, jump_depth;
};

struct offsets {
	uint64_t roots, children;
	struct node nodes[NODES];
};

struct offsets *offsets_create(void)
{
	return xcalloc(1, sizeof(struct offsets));
}

uint64_t offsets_new_root(struct offsets *offsets)
{
	return ++offsets->roots * 2;
}

/* A node that is no longer kept serves as a root. */
static struct node node_of(const struct offsets *offsets, uint64_t id)
{
	const struct node *node = &offsets->nodes[id / 2 % NODES];

	return id % 2 && node->id == id ? *node : (struct node){ .id = id, .root = id };
}

/* What was added since its parent, or since the ancestor that it jumps to. */
static uint64_t loc_of(const struct node *node, bool jumps)
{
	return TAINT_OFFSETS +
	       (node->id / 2 % NODES * 2 + (jumps && node->jump != node->parent)) * WORD;
}

uint64_t offsets_new_child(struct offsets *offsets, uint64_t parent, const struct flow *addends,
			   size_t count, struct flows *flows)
{
	const struct node above = node_of(offsets, parent), next = node_of(offsets, above.jump);
	struct node node = { .id = ++offsets->children * 2 + 1,
			     .root = above.root,
			     .parent = parent,
			     .jump = parent,
			     .depth = above.depth + 1,
			     .jump_depth = above.depth };

	if (next.depth && above.depth - next.depth == next.depth - next.jump_depth) {
		node.jump = next.jump;
		node.jump_depth = next.jump_depth;
		flow(flows, FLOW_CARRY, loc_of(&node, true), WORD, loc_of(&above, true), WORD);
		flow(flows, FLOW_CARRY, loc_of(&node, true), WORD, loc_of(&next, true), WORD);
	}
	for (unsigned int jumps = 0; jumps <= (node.jump != parent); jumps++) {
		for (const struct flow *f = addends; f < addends + count; f++)
			flow(flows, MAX(f->kind, FLOW_BYTEWISE),
			     loc_of(&node, jumps) + f->to % WORD, f->size, f->from, f->from_size);
		flow_fill(flows, loc_of(&node, jumps), WORD);
	}
	offsets->nodes[node.id / 2 % NODES] = node;
	return node.id;
}

uint64_t offsets_root(const struct offsets *offsets, uint64_t id)
{
	return node_of(offsets, id).root;
}

int offsets_between(const struct offsets *offsets, uint64_t a, uint64_t b,
		    uint64_t locs[MAX_OFFSET_LOCS])
{
	struct node ends[] = { node_of(offsets, a), node_of(offsets, b) };
	int count = 0;

	while (ends[0].id != ends[1].id) {
		struct node *lower = &ends[ends[1].depth > ends[0].depth];
		struct node *upper = &ends[lower == ends];
		const bool is_level = lower->depth == upper->depth;
		const bool jumps =
			is_level ? lower->jump != upper->jump : lower->jump_depth >= upper->depth;

		if (lower->root != upper->root || !lower->depth || count + 2 > MAX_OFFSET_LOCS)
			return -1;
		for (struct node *end = ends; end < ends + 2; end++) {
			if (end != lower && !is_level)
				continue;
			locs[count++] = loc_of(end, jumps);
			*end = node_of(offsets, jumps ? end->jump : end->parent);
		}
	}
	return count;
}
