// SPDX-License-Identifier: MIT

#include "analysis/graphs/graph.h"

/* A frame's data is its node's id plus one, or NULL if it has none so far. */
#define WITHIN_FUNCTION 1

struct builder {
	struct graph *graph;
	const struct graph_options *options;
	struct map nodes, edges;
	bool met_function;
};

static uint32_t node_of(struct builder *builder, struct frame *frame)
{
	struct graph *graph = builder->graph;
	const uint64_t pc = frame_function(frame);

	for (uint64_t key = map_mix((uintptr_t)frame->module, pc); !frame->data; key++) {
		void **slot = map_slot(&builder->nodes, key);
		const struct graph_node *node;

		if (!*slot) {
			*graph_add_node(graph) = (struct graph_node){ .module = frame->module,
								      .pc = pc,
								      .first_n = frame->n,
								      .stub = frame->stub };
			*slot = (void *)graph->node_count;
		}
		node = &graph->nodes[(uintptr_t)*slot - 1];
		if (node->pc == pc && node->module == frame->module)
			frame->data = *slot;
	}
	return (uintptr_t)frame->data - 1;
}

static void count_edge(struct builder *builder, uint32_t from, uint32_t to, enum edge_kind kind)
{
	struct graph *graph = builder->graph;
	void **slot = map_slot(&builder->edges, (uint64_t)from << 32 | to << 4 | kind);

	if (!*slot) {
		graph_add_edge(graph, (struct graph_edge){ from, to, 0, kind });
		*slot = (void *)graph->edge_count;
	}
	graph->edges[(uintptr_t)*slot - 1].count++;
}

static void enter(void *context, struct frame *frame, struct frame *caller)
{
	static const enum edge_kind kinds[] = { [FRAME_CALL] = EDGE_CALL,
						[FRAME_TAIL_CALL] = EDGE_TAIL_CALL,
						[FRAME_CALLBACK] = EDGE_UNTRACED };
	struct builder *builder = context;
	const struct walk *walk = &builder->options->walk;
	const bool is_within = caller && caller->mark == WITHIN_FUNCTION;
	uint32_t from = 0, id;
	struct graph_node *node;
	bool has_edge;

	if (frame->change == FRAME_WAS_MOVED || (!is_within && walk->function_text &&
						 !walk_is_function(walk, frame->module, frame->pc)))
		return;
	frame->data = NULL;
	frame->mark = WITHIN_FUNCTION;
	builder->met_function |= walk_has_thread_of(walk, frame);
	if (!walk_has_call(walk, frame))
		return;
	has_edge = is_within && frame->kind != FRAME_SIGNAL && frame->kind != FRAME_RUNNING;
	if (has_edge)
		from = node_of(builder, caller);
	id = node_of(builder, frame);
	node = &builder->graph->nodes[id];
	node->count++;
	if (has_edge)
		count_edge(builder, from, id, kinds[frame->kind]);
	else
		node->marks |= frame->kind == FRAME_SIGNAL ? MARK_SIGNAL :
			       is_within		   ? MARK_OUTSIDE :
							     MARK_START;
}

static void leave(void *context, struct frame *frame)
{
	struct builder *builder = context;

	if (frame->data && frame->end != FRAME_CONTINUED)
		builder->graph->nodes[node_of(builder, frame)].executed += frame->own_instructions;
}

static bool is_too_large(const struct graph *graph)
{
	return graph->node_count + graph->edge_count > INSN_TABLE_MAX;
}

static bool visit(void *context, const struct cursor_item *item, struct frame *frame,
		  bool is_chosen)
{
	const struct builder *builder = context;

	(void)item, (void)frame, (void)is_chosen;
	return !is_too_large(builder->graph) &&
	       !(builder->options->max_edges &&
		 builder->graph->edge_count > builder->options->max_edges);
}

int graph_of_calls(struct graph *graph, struct graph_options *options)
{
	struct builder builder = { .graph = graph, .options = options };
	bool is_whole = walk_run(
		&options->walk, (struct tracker_hooks){ enter, leave, .context = &builder }, visit);

	map_free(&builder.nodes, NULL);
	map_free(&builder.edges, NULL);
	if (is_whole)
		return walk_check(&options->walk, builder.met_function);
	return is_too_large(graph) ? insn_table_report_full(options->walk.cursor) : 1;
}
