// SPDX-License-Identifier: MIT
/* A graph in Graphviz's language. Text from the trace goes through graph_write_text(). */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "arch/disassemble.h"
#include "print/graph_output.h"
#include "util/alloc.h"

#define MAX_NAME_CHARACTERS 72
#define LAST_LINES 20

/* An indirect jump to this many blocks is drawn as a hub. */
#define HUB_TARGETS 4

/* With more edges, the layout is made for an overview and for speed. */
#define SMALL_GRAPH 150

#define FONT "DejaVu Sans Mono,Menlo,Consolas,monospace"
#define INK "#24292f"
#define FAINT_INK "#6e7781"
#define HUB_COLOUR "#6f2dbd"
#define HUB_INK 0x6f2dbdU

struct drawing {
	const struct graph *graph;
	const struct graph_style *style;
	FILE *stream;
	uint64_t hottest;
	uint32_t *targets; /* of each node's indirect jump */
	uint32_t hub; /* the node with the most */
	size_t *ranked_by; /* for each node, one more than the edge that sets its level; or NULL */
	double zoom; /* for what must show when all of a large graph is in view */
};

const char *graph_shape(const char *name)
{
	static const char *const shapes[] = {
		"box",	  "rect",	  "rectangle",	   "square",   "ellipse",  "oval",
		"circle", "doublecircle", "egg",	   "diamond",  "hexagon",  "octagon",
		"house",  "trapezium",	  "parallelogram", "cylinder", "note",	   "tab",
		"folder", "box3d",	  "component",	   "record",   "Mrecord",  "point",
		"plain",  "plaintext",	  "none",	   "triangle", "pentagon", "underline",
	};

	for (size_t i = 0; i < ARRAY_SIZE(shapes); i++)
		if (!strcasecmp(name, shapes[i]))
			return shapes[i];
	report_error("--shape: '%s' is not a shape", name);
	report_hint("use one of Graphviz's, such as box, ellipse, circle, note, plain or point");
	return NULL;
}

/* Printable @text, within an HTML label. A very long one is cut. */
void graph_write_text(FILE *stream, const char *text)
{
	for (size_t characters = 0; *text; text++) {
		if ((*text & 0xc0) != 0x80 && characters++ == MAX_NAME_CHARACTERS) {
			fputs("...", stream);
			return;
		}
		/* U+FFFE and U+FFFF count as printable, but XML forbids them. */
		if (!strncmp(text, "\xef\xbf", 2) && (text[2] & 0xfe) == 0xbe) {
			fprintf(stream, "\\\\xef\\\\xbf\\\\x%02x", text[2] & 0xff);
			text += 2;
			continue;
		}
		/* Graphviz expands \N and the like even here, and a record is split at braces. */
		if (*text == '\\')
			fputs("\\\\", stream);
		else if (strchr("&<>\"'[]{}|", *text))
			fprintf(stream, "&#%d;", *text);
		else
			fputc(*text, stream);
	}
}

/* From 0 for what ran once to 1 for the hottest. */
static double heat_of(const struct drawing *drawing, uint64_t count)
{
	if (count < 2 || drawing->hottest < 2)
		return 0;
	return fmin(1, log((double)count) / log((double)drawing->hottest));
}

/* The colour that lies @heat along three. */
static unsigned int blend(const unsigned int *stops, double heat)
{
	const unsigned int *from = stops + (heat > 0.5);
	const double part = heat > 0.5 ? 2 * heat - 1 : 2 * heat;
	unsigned int colour = 0;

	for (int shift = 0; shift < 24; shift += 8)
		colour |= lround((from[0] >> shift & 0xff) * (1 - part) +
				 (from[1] >> shift & 0xff) * part)
			  << shift;
	return colour;
}

static void write_instruction(const struct drawing *drawing, const struct insn *insn)
{
	const struct arch *arch = drawing->graph->cursor->arch;
	const struct disassembly *code = disassemble(drawing->graph->cursor->disassembler, insn->pc,
						     insn->code, insn->code_size);
	const struct arch_control control = arch->control(insn->pc, insn->code, insn->code_size);
	const char *last = strrchr(code->operands, ' ');
	const uint64_t slide = insn->module ? insn->module->slide : 0;
	char *text;

	/* Addresses are the file's, so a target must be too. */
	if (control.is_direct && insn->module) {
		struct location target = location_in(insn->module, control.target);
		char *name = target.symbol && target.symbol->addr == target.offset ?
				     xstrdup(target.symbol->name) :
				     xasprintf("0x%" PRIx64, target.offset);

		text = xasprintf("%-6s %.*s%s", code->mnemonic,
				 last ? (int)(last + 1 - code->operands) : 0, code->operands, name);
		free(name);
	} else {
		text = *code->operands ? xasprintf("%-6s %s", code->mnemonic, code->operands) :
					 xstrdup(code->mnemonic);
	}
	fprintf(drawing->stream, "\n<font color=\"" FAINT_INK "\">%" PRIx64 "  </font>",
		insn->pc - slide);
	graph_write_text(drawing->stream, text);
	fputs("<br/>", drawing->stream);
	free(text);
}

static void write_instructions(const struct drawing *drawing, const struct graph_node *node)
{
	const uint32_t hidden =
		node->length > PICTURE_BLOCK_LINES ? node->length - PICTURE_BLOCK_LINES + 1 : 0;
	const uint32_t first_hidden = PICTURE_BLOCK_LINES - LAST_LINES - 1;
	const struct insn *insn = node->first;

	fputs("<tr><td align=\"left\" balign=\"left\">", drawing->stream);
	for (uint32_t i = 0; i < node->length; i++, insn = insn->next) {
		if (i - first_hidden >= hidden)
			write_instruction(drawing, insn);
		else if (i == first_hidden)
			fprintf(drawing->stream, "... %" PRIu32 " more ...<br/>", hidden);
	}
	fputs("</td></tr>", drawing->stream);
}

static void write_remarks(const struct drawing *drawing, const struct graph_node *node)
{
	static const char *const remarks[] = { "start", "signal handler", "after a gap",
					       "entered from outside", "end" };
	const char *before = "<tr><td align=\"left\"><i>";

	for (size_t i = 0; i < ARRAY_SIZE(remarks); i++) {
		if (node->marks >> i & 1) {
			fprintf(drawing->stream, "%s%s", before, remarks[i]);
			before = ", ";
		}
	}
	if (node->marks)
		fputs("</i></td></tr>", drawing->stream);
}

static void write_node(const struct drawing *drawing, size_t id)
{
	static const unsigned int fills[] = { 0xf6f8fa, 0xffe9b0, 0xffa48a };
	const struct graph_node *node = &drawing->graph->nodes[id];
	const bool is_hub = drawing->targets[id] >= HUB_TARGETS;
	const double hub_zoom = is_hub ? fmax(1, drawing->zoom * drawing->targets[id] /
							 drawing->targets[drawing->hub]) :
					 1;
	char *name = frame_name(
		&(struct frame){ .module = node->module, .pc = node->pc, .stub = node->stub });
	FILE *stream = drawing->stream;

	fprintf(stream, "b%zu [fillcolor=\"#%06x\"", id,
		blend(fills, heat_of(drawing, node->count)));
	if (is_hub)
		fprintf(stream, " color=\"" HUB_COLOUR "\" penwidth=%.1f", 3 * hub_zoom);
	fputs(" label=<<table border=\"0\" cellspacing=\"0\" cellpadding=\"2\">"
	      "<tr><td align=\"left\">",
	      stream);
	fprintf(stream, "<font point-size=\"%.0f\"><b>", 10 * hub_zoom * hub_zoom);
	graph_write_text(stream, name);
	if (node->first && node->has_variants)
		fprintf(stream, " (variant %" PRIu32 ")", node->first->variant);
	if (drawing->style->has_counts && node->count > 1)
		fprintf(stream, "  &#215;%" PRIu64, node->count);
	fputs("</b></font></td></tr>", stream);
	write_remarks(drawing, node);
	if (drawing->style->has_text && node->first)
		write_instructions(drawing, node);
	else if (drawing->style->has_text && node->executed)
		fprintf(stream, "<tr><td align=\"left\">%" PRIu64 " instruction%s</td></tr>",
			node->executed, node->executed == 1 ? "" : "s");
	if (is_hub)
		fprintf(stream,
			"<tr><td><font color=\"" HUB_COLOUR
			"\" point-size=\"%.0f\"><b>dispatches to %" PRIu32
			" blocks</b></font></td></tr>",
			10 * hub_zoom * hub_zoom, drawing->targets[id]);
	fputs("</table>>];\n", stream);
	free(name);
}

static void write_edge(const struct drawing *drawing, const struct graph_edge *edge)
{
	static const unsigned int inks[] = { 0x8c959f, 0xe08a00, 0xcf222e };
	static const char *const looks[EDGE_UNTRACED + 1] = {
		[EDGE_NOT_TAKEN] = " arrowhead=empty",
		[EDGE_CALL] = " arrowhead=vee",
		[EDGE_TAIL_CALL] = " arrowhead=vee style=dashed",
		[EDGE_RETURN] = " style=dashed",
		[EDGE_AFTER_CALL] = " arrowhead=empty",
		[EDGE_UNTRACED] = " style=dotted arrowhead=odot",
	};
	const double heat = edge->kind == EDGE_UNTRACED ? 0 : heat_of(drawing, edge->count);
	const bool leaves_hub = drawing->targets[edge->from] >= HUB_TARGETS &&
				drawing->targets[edge->from] > drawing->targets[drawing->hub] / 2;
	const char *label = drawing->graph->edge_count > SMALL_GRAPH ? "xlabel" : "label";
	FILE *stream = drawing->stream;

	fprintf(stream, "b%" PRIu32 " -> b%" PRIu32 " [color=\"#%06x\" penwidth=%.1f weight=%d%s",
		edge->from, edge->to, leaves_hub ? HUB_INK : blend(inks, heat),
		(1 + 3.5 * heat * heat) * (leaves_hub || heat > 0.5 ? drawing->zoom : 1),
		1 + (int)(8 * heat), looks[edge->kind] ? looks[edge->kind] : "");
	if (edge->kind == EDGE_UNTRACED)
		fprintf(stream, " %s=\" not recorded\" fontcolor=\"" FAINT_INK "\"", label);
	else if (drawing->style->has_counts)
		fprintf(stream, " %s=\" %" PRIu64 "\"", label, edge->count);
	if (drawing->ranked_by &&
	    drawing->ranked_by[edge->to] != (size_t)(edge - drawing->graph->edges) + 1)
		fputs(" constraint=false", stream);
	fputs("];\n", stream);
}

/*
 * Left to itself, Graphviz strings an interpreter's handlers out in the order that it meets them.
 * A search in breadth from the dispatcher puts them side by side, below it.
 */
static size_t *rank_from(const struct graph *graph, uint32_t root)
{
	size_t *ranked_by = xcalloc(graph->node_count, sizeof(size_t));
	size_t *first_edge = xcalloc(graph->node_count, sizeof(size_t));
	size_t *next_edge = xcalloc(graph->edge_count, sizeof(size_t));
	uint32_t *queue = xcalloc(graph->node_count, sizeof(*queue));
	size_t head = 0, tail = 0;

	for (size_t i = graph->edge_count; i; i--) {
		next_edge[i - 1] = first_edge[graph->edges[i - 1].from];
		first_edge[graph->edges[i - 1].from] = i;
	}
	for (uint32_t unseen = 0; root < graph->node_count; root = unseen) {
		ranked_by[root] = SIZE_MAX;
		for (queue[tail++] = root; head < tail; head++) {
			for (size_t i = first_edge[queue[head]]; i; i = next_edge[i - 1]) {
				const uint32_t to = graph->edges[i - 1].to;

				if (!ranked_by[to]) {
					ranked_by[to] = i;
					queue[tail++] = to;
				}
			}
		}
		while (unseen < graph->node_count && ranked_by[unseen])
			unseen++;
	}
	free(queue);
	free(next_edge);
	free(first_edge);
	return ranked_by;
}

void graph_write_dot(const struct graph *graph, const struct graph_style *style, FILE *stream)
{
	const bool is_small = graph->edge_count <= SMALL_GRAPH;
	const bool of_calls = graph->node_count && !graph->nodes->first;
	struct drawing drawing = { graph, style, stream,
				   .targets = xcalloc(graph->node_count + 1, sizeof(uint32_t)),
				   .zoom = fmin(4, fmax(1, sqrt((double)graph->node_count / 25))) };

	for (size_t i = 0; i < graph->edge_count; i++) {
		const struct graph_edge *edge = &graph->edges[i];

		if (edge->count > drawing.hottest)
			drawing.hottest = edge->count;
		drawing.targets[edge->from] += edge->kind == EDGE_JUMP;
		if (drawing.targets[edge->from] > drawing.targets[drawing.hub])
			drawing.hub = edge->from;
	}
	if (!is_small && drawing.targets[drawing.hub] >= 2 * HUB_TARGETS)
		drawing.ranked_by = rank_from(graph, drawing.hub);
	fprintf(stream,
		"digraph trace {\n"
		"graph [rankdir=%s nodesep=0.3 ranksep=%.1f pad=0.2%s];\n"
		"node [shape=%s style=\"filled,rounded\" color=\"" FAINT_INK "\" fontcolor=\"" INK
		"\" fontname=\"" FONT "\" fontsize=10 margin=0.06 height=0.1];\n"
		"edge [fontname=\"" FONT "\" fontcolor=\"" INK "\" fontsize=10 arrowsize=0.8];\n",
		of_calls ? "LR" : "TB",
		is_small		      ? 0.3 :
		drawing.ranked_by || of_calls ? 0.6 * drawing.zoom :
						0.4,
		is_small ? "" : " nslimit=2 mclimit=0.3", style->shape);
	for (size_t i = 0; i < graph->node_count && !ferror(stream); i++)
		write_node(&drawing, i);
	for (size_t i = 0; i < graph->edge_count; i++)
		write_edge(&drawing, &graph->edges[i]);
	fputs("}\n", stream);
	free(drawing.targets);
	free(drawing.ranked_by);
}
