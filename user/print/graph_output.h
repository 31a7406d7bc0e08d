/* SPDX-License-Identifier: MIT */
/* A graph as JSON, in Graphviz's language, or as a picture. */
#ifndef TIPTOE_GRAPH_OUTPUT_H
#define TIPTOE_GRAPH_OUTPUT_H

#include "analysis/graphs/graph.h"

#define PICTURE_MAX_NODES 1500
#define PICTURE_MAX_EDGES 2000
#define PICTURE_MAX_LINES 30000
#define PICTURE_BLOCK_LINES 200 /* the middle of a longer block is left out */

struct graph_style {
	bool has_counts, has_text;
	const char *shape;
};

/* The shape that Graphviz calls @name, in any letter case. Reports that there is none: NULL. */
const char *graph_shape(const char *name);

void graph_write_json(const struct graph *graph, const struct graph_style *style, FILE *stream);
void graph_write_dot(const struct graph *graph, const struct graph_style *style, FILE *stream);

/* Has Graphviz draw it as @format. Returns -1 after reporting why not. */
int graph_write_picture(const struct graph *graph, const struct graph_style *style,
			const char *format, FILE *stream);

/* The same for a graph that @write gives in Graphviz's language. */
int graph_draw(void (*write)(const void *context, FILE *stream), const void *context,
	       const char *format, FILE *stream);

/* "json", "dot" or a picture's, by the name of the file. NULL after reporting that it is none. */
const char *graph_format(const char *output, bool json);

/* Printable @text, within a label in angle brackets. */
void graph_write_text(FILE *stream, const char *text);

/* Returns -1. */
int graph_report_too_large(void);

#endif
