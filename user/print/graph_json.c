// SPDX-License-Identifier: MIT
/* A graph as JSON. It is written piece by piece, because as one value it could take gigabytes. */
#include "arch/disassemble.h"
#include "print/graph_output.h"
#include "util/alloc.h"
#include "util/json.h"

static void write_value(FILE *stream, bool is_first, json_t *value, size_t flags)
{
	if (!is_first)
		fputc(',', stream);
	json_dumpf(value, stream, JSON_COMPACT | flags);
	json_decref(value);
}

static json_t *node_json(const struct graph_node *node, size_t id)
{
	static const char *const mark_names[] = { "start", "signal", "gap", "outside", "end" };
	struct location location = location_in(node->module, node->pc);
	json_t *object = json_pack("{so so}", "id", json_count(id), "pc", json_hex(node->pc));
	json_t *marks = json_array();

	location_to_json(&location, object);
	if (node->stub)
		json_put(object, "stub", json_string(node->stub->name));
	json_put(object, "count", json_count(node->count));
	json_put(object, "n", json_count(node->first_n));
	json_put(object, "executed", json_count(node->executed));
	if (node->first)
		json_put(object, "length", json_count(node->length));
	if (node->first && node->has_variants)
		json_put(object, "variant", json_count(node->first->variant));
	for (size_t i = 0; i < ARRAY_SIZE(mark_names); i++)
		if (node->marks >> i & 1)
			json_array_append_new(marks, json_string(mark_names[i]));
	json_put(object, "marks", marks);
	return object;
}

static void write_instructions(const struct graph *graph, const struct graph_node *node,
			       FILE *stream)
{
	const struct insn *insn = node->first;

	fputs(",\"instructions\":[", stream);
	for (size_t i = 0; i < node->length; i++, insn = insn->next) {
		const char *text = disassemble(graph->cursor->disassembler, insn->pc, insn->code,
					       insn->code_size)
					   ->text;

		write_value(stream, !i,
			    json_pack("{so so ss so}", "pc", json_hex(insn->pc), "code",
				      json_hex_bytes(insn->code, insn->code_size), "text", text,
				      "count", json_count(insn->count)),
			    0);
	}
	fputc(']', stream);
}

static void write_edges(const struct graph *graph, const struct graph_style *style, bool untraced,
			FILE *stream)
{
	static const char *const kinds[] = { "next",	  "taken",  "not_taken",  "jump",    "call",
					     "tail_call", "return", "after_call", "untraced" };
	bool is_first = true;

	for (size_t i = 0; i < graph->edge_count; i++) {
		const struct graph_edge *edge = &graph->edges[i];
		json_t *object;

		if ((edge->kind == EDGE_UNTRACED) != untraced)
			continue;
		object = json_pack("{so so}", "from", json_count(edge->from), "to",
				   json_count(edge->to));
		if (style->has_counts)
			json_put(object, "count", json_count(edge->count));
		json_put(object, "kind", json_string(kinds[edge->kind]));
		write_value(stream, is_first, object, 0);
		is_first = false;
	}
}

void graph_write_json(const struct graph *graph, const struct graph_style *style, FILE *stream)
{
	fputs("{\"blocks\":[", stream);
	for (size_t i = 0; i < graph->node_count && !ferror(stream); i++) {
		fputs(i ? ",{" : "{", stream);
		write_value(stream, true, node_json(&graph->nodes[i], i), JSON_EMBED);
		if (style->has_text && graph->nodes[i].first)
			write_instructions(graph, &graph->nodes[i], stream);
		fputc('}', stream);
	}
	fputs("],\"edges\":[", stream);
	write_edges(graph, style, false, stream);
	fputs("],\"gaps\":[", stream);
	write_edges(graph, style, true, stream);
	fputs("]}\n", stream);
}
