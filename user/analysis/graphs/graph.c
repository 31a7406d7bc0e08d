// SPDX-License-Identifier: MIT
#include "analysis/graphs/graph.h"

#include <stdlib.h>

#include "util/alloc.h"

struct graph_node *graph_add_node(struct graph *graph)
{
	graph->nodes = xgrow(graph->nodes, &graph->node_capacity, graph->node_count + 1,
			     sizeof(*graph->nodes));
	graph->nodes[graph->node_count] = (struct graph_node){};
	return &graph->nodes[graph->node_count++];
}

void graph_add_edge(struct graph *graph, struct graph_edge edge)
{
	ARRAY_ADD(graph->edges, graph->edge_count, graph->edge_capacity) = edge;
}

void graph_free(struct graph *graph)
{
	insn_table_free(&graph->insns);
	free(graph->nodes);
	free(graph->edges);
}
