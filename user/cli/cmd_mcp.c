// SPDX-License-Identifier: MIT
#include <argp.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "cli/verbs.h"
#include "mcp/mcp_server.h"
#include "print/output.h"
#include "trace/paths.h"
#include "trace/trace.h"

static const char doc[] =
	"Answer questions about traces over the Model Context Protocol.\v"
	"It speaks on standard input and output. Its tools only read, and only the traces that are "
	"named here. A directory stands for those that it has now.\n\n"
	"Exits 0 when its input ends, or 2 if a FILE is not a trace.";

/* Takes over @path. */
static int add_trace(struct tools_traces *traces, char *path)
{
	static size_t capacity;
	const struct trace *trace = trace_open(path, NULL);
	size_t count = json_array_size(traces->names);

	ARRAY_ADD(traces->paths, count, capacity) = path;
	json_array_append_new(traces->names, json_from_string(path));
	trace_close(trace);
	return trace ? 0 : -1;
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
	struct dirent **entries;
	struct stat file;
	int count, result = 0;

	if (key != ARGP_KEY_ARG)
		return ARGP_ERR_UNKNOWN;
	if (stat(argument, &file) || !S_ISDIR(file.st_mode))
		return add_trace(state->input, xstrdup(argument));
	if ((count = paths_list_directory(argument, &entries)) < 0)
		return -1;
	for (int i = 0; i < count; i++) {
		result |= add_trace(state->input, xasprintf("%s/%s", argument, entries[i]->d_name));
		free(entries[i]);
	}
	free(entries);
	return result;
}

static int cmd_mcp(int argc, char **argv)
{
	static const struct argp argp = { NULL, parse_option, "[FILE|DIR...]", .doc = doc };
	static struct tools_traces traces;

	output_begin();
	traces.names = json_array();
	if (argp_parse(&argp, argc, argv, 0, NULL, &traces))
		return EXIT_TROUBLE;
	mcp_serve(&traces);
	return output_end(0);
}

DEFINE_VERB(mcp, EXIT_TROUBLE, "answer an AI assistant's questions about traces");
