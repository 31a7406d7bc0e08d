// SPDX-License-Identifier: MIT
#include "cli/option_values.h"
#include "cli/read_options.h"
#include "cli/verbs.h"
#include "print/commands.h"
#include "print/listing.h"

#define MAX_DATA_SIZE (64 << 20)

static const char doc[] =
	"List the system calls, decoded as strace would.\v"
	"A line begins with the number of the call's instruction. A descriptor is followed by what "
	"it stood for. Memory that the trace does not show is left as its address.\n\n"
	"Exits 0, or 2 on trouble.";

static const struct argp_option options[] = {
	{ "size", 's', "BYTES", 0, "Show this much of each call's data (default 256)", 0 },
	{},
};

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
	if (key != 's')
		return ARGP_ERR_UNKNOWN;
	*(size_t *)state->input = value_size("--size", argument, 0, MAX_DATA_SIZE);
	return 0;
}

static int64_t list(const struct trace *trace, const struct read_options *common, void *size)
{
	return print_dump(trace, &(struct dump_options){ common->selection, common->json,
							 .only_syscalls = true,
							 .data_size = *(size_t *)size });
}

static int cmd_syscalls(int argc, char **argv)
{
	static const struct argp argp = { .options = options, .parser = parse_option };
	static const struct read_syntax syntax = { doc, SELECT_ALL | SELECT_TRACES, .own = &argp };
	size_t size = USUAL_DATA_SIZE;

	read_syntax_parse(argc, argv, &syntax, &size);
	return output_end(read_each_trace(list, &size) < 0 ? EXIT_TROUBLE : 0);
}

DEFINE_VERB(syscalls, EXIT_TROUBLE, "list the system calls, decoded as strace would");
