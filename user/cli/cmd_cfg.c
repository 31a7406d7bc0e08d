// SPDX-License-Identifier: MIT
#include <string.h>

#include "cli/read_options.h"
#include "cli/verbs.h"
#include "print/graph_output.h"
#include "print/output.h"
#include "util/alloc.h"
#include "util/staged_file.h"

enum {
	OPTION_FUNCTION = 0x200,
	OPTION_CALLS,
	OPTION_NO_COUNTS,
	OPTION_NO_TEXT,
	OPTION_SHAPE,
	OPTION_SPLIT_ON_STORE,
};

struct cfg_options {
	struct graph_options graph;
	struct graph_style style;
	const char *output;
	bool of_calls;
};

static const char doc[] =
	"Draw the control-flow graph as it ran.\v"
	"The end of OUT's name picks the format: .svg, .png, .pdf, .dot or .json. The first three "
	"need Graphviz. '-o -' prints DOT, and --json without -o prints JSON.\n\n"
	"The more often a block or an edge ran, the redder it is. Returns are dashed. A signal or a "
	"gap is never an edge; a dotted line passes over a call that was not recorded.\n\n"
	"Exits 0, or 2 on trouble, such as a graph that is too large to lay out.";

static const struct argp_option cfg_options[] = {
	{ "output", 'o', "OUT", 0, "The file to write", 0 },
	{ "function", OPTION_FUNCTION, "LOC", 0,
	  "Only this function; with --calls, it and all that it called", 0 },
	{ "calls", OPTION_CALLS, NULL, 0, "Draw the call graph instead", 0 },
	{ "no-counts", OPTION_NO_COUNTS, NULL, 0, "Leave the counts off the edges", 0 },
	{ "no-text", OPTION_NO_TEXT, NULL, 0, "Leave the instructions out of the blocks", 0 },
	{ "shape", OPTION_SHAPE, "NAME", 0, "The blocks' Graphviz shape (default box)", 0 },
	{ "split-on-store", OPTION_SPLIT_ON_STORE, NULL, 0,
	  "End a block after each instruction that wrote to memory", 0 },
	{},
};

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
	struct cfg_options *options = state->input;

	switch (key) {
	case 'o':
		options->output = argument;
		return 0;
	case OPTION_FUNCTION:
		options->graph.walk.function_text = argument;
		return 0;
	case OPTION_CALLS:
		options->of_calls = true;
		return 0;
	case OPTION_NO_COUNTS:
		options->style.has_counts = false;
		return 0;
	case OPTION_NO_TEXT:
		options->style.has_text = false;
		return 0;
	case OPTION_SHAPE:
		options->style.shape = graph_shape(argument);
		return options->style.shape ? 0 : -1;
	case OPTION_SPLIT_ON_STORE:
		options->graph.splits_on_store = true;
		return 0;
	case ARGP_KEY_END:
		if (!options->of_calls || !options->graph.splits_on_store)
			return 0;
		report_error("--split-on-store is about blocks, and --calls draws functions");
		return report_hint("leave one of them out");
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static int write_graph(struct graph *graph, struct cfg_options *options, const char *format,
		       FILE *stream)
{
	const bool is_picture = strcmp(format, "json") != 0 && strcmp(format, "dot") != 0;
	int result;

	options->graph.max_edges = is_picture ? PICTURE_MAX_EDGES : 0;
	result = (options->of_calls ? graph_of_calls : graph_of_blocks)(graph, &options->graph);
	if (result)
		return result < 0 ? -1 : graph_report_too_large();
	if (!graph->node_count)
		report_warning("no instruction was chosen, so the graph is empty");
	if (is_picture)
		return graph_write_picture(graph, &options->style, format, stream);
	(strcmp(format, "dot") ? graph_write_json : graph_write_dot)(graph, &options->style,
								     stream);
	return 0;
}

static int draw(const char *path, struct cfg_options *options, const char *format)
{
	struct walk *walk = &options->graph.walk;
	struct graph graph = {};
	struct staged_file *file;
	int result = -1;

	if (walk_open(walk, read_trace(), graph_thread_data_size()))
		return -1;
	graph.cursor = walk->cursor;
	file = staged_file_open(options->output, path);
	if (file && !write_graph(&graph, options, format, file->stream))
		result = staged_files_commit();
	else
		staged_files_discard();
	if (!result && strcmp(options->output, "-") != 0)
		report_note("wrote %s: %zu %s%s, %zu edge%s", options->output, graph.node_count,
			    options->of_calls ? "function" : "block",
			    graph.node_count == 1 ? "" : "s", graph.edge_count,
			    graph.edge_count == 1 ? "" : "s");
	graph_free(&graph);
	cursor_close(walk->cursor);
	return result;
}

static int cmd_cfg(int argc, char **argv)
{
	static const struct argp argp = { .options = cfg_options, .parser = parse_option };
	static const struct read_syntax syntax = { doc, SELECT_ALL, .own = &argp,
						   .example = "trace.bin -o graph.svg" };
	struct cfg_options options = { .style = { true, true, "box" } };
	const struct read_options *common = read_syntax_parse(argc, argv, &syntax, &options);
	const char *format;

	if (!options.output && !common->json) {
		report_error("no output is named");
		report_hint("add -o graph.svg, or --json");
		return EXIT_TROUBLE;
	}
	if (!options.output)
		options.output = "-";
	options.graph.walk.selection = common->selection;
	format = graph_format(options.output, common->json);
	return output_end(format && !draw(common->path, &options, format) ? 0 : EXIT_TROUBLE);
}

DEFINE_VERB(cfg, EXIT_TROUBLE, "draw the control-flow graph or the call graph");
