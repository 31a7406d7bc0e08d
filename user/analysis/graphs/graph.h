/* SPDX-License-Identifier: MIT */
/* A control-flow graph or a call graph. */
#ifndef TIPTOE_GRAPH_H
#define TIPTOE_GRAPH_H

#include "analysis/calls/walk.h"
#include "analysis/graphs/insn_table.h"

/* Ways into a node, and out of it, that no edge shows. */
enum node_mark {
	MARK_START = 1 << 0, /* of a thread, or of the selection */
	MARK_SIGNAL = 1 << 1,
	MARK_GAP = 1 << 2,
	MARK_OUTSIDE = 1 << 3, /* entered from code that was not chosen or not recorded */
	MARK_END = 1 << 4, /* a thread's last instruction is in it */
	NODE_MARKS = (1 << 5) - 1,
};

struct graph_node {
	const struct module *module;
	uint64_t pc;
	uint64_t count; /* times entered */
	uint64_t first_n;
	uint64_t executed; /* instructions */
	const struct symbol *stub; /* as in a frame */
	const struct insn *first; /* NULL for a function; the others follow by their @next */
	uint32_t length;
	uint8_t marks;
	bool has_variants;
};

struct graph_edge {
	uint32_t from, to;
	uint64_t count;
	enum edge_kind kind;
};

struct graph {
	const struct cursor *cursor;
	struct insn_table insns;
	struct graph_node *nodes;
	size_t node_count, node_capacity;
	struct graph_edge *edges;
	size_t edge_count, edge_capacity;
};

struct graph_options {
	struct walk walk;
	bool splits_on_store;
	size_t max_edges; /* it gives up as soon as it is sure to have more; 0 for no limit */
};

/* For walk_open(). */
size_t graph_thread_data_size(void);

/* These read the trace, and return 1 past @max_edges, or -1 after reporting trouble. */
int graph_of_blocks(struct graph *graph, struct graph_options *options);
int graph_of_calls(struct graph *graph, struct graph_options *options);

/* graph.c. The node is zeroed, and lasts until the next. */
struct graph_node *graph_add_node(struct graph *graph);
void graph_add_edge(struct graph *graph, struct graph_edge edge);
void graph_free(struct graph *graph);

#endif
