// SPDX-License-Identifier: MIT
#include "cli/read_options.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/option_values.h"
#include "cli/verbs.h"
#include "print/output.h"
#include "print/progress.h"
#include "state/timeline.h"
#include "state/index_builder.h"
#include "util/alloc.h"
#include "util/numbers.h"

enum {
	OPTION_JSON = 0x100,
	OPTION_FROM,
	OPTION_COUNT,
	OPTION_TID,
	OPTION_MODULE,
	OPTION_SYSROOT,
	OPTION_SYMBOLS,
	OPTION_CPU,
	OPTION_CHILDREN,
};

static const struct {
	unsigned int needs;
	struct argp_option option;
} shared_options[] = {
	{ 0, { "json", OPTION_JSON, NULL, 0, "Print JSON, one object a line", 0 } },
	{ 0,
	  { "sysroot", OPTION_SYSROOT, "DIR", 0,
	    "Take more names from the target's files, copied under DIR", 0 } },
	{ 0,
	  { "symbols", OPTION_SYMBOLS, "MODULE=FILE", 0,
	    "Take names from an ELF file, or from a disassembler's or a linker's list; may repeat",
	    0 } },
	{ 0,
	  { "cpu", OPTION_CPU, "WORDS", 0,
	    "The x86 processor, if the trace does not say: intel or amd, no-lzcnt, no-tzcnt", 0 } },
	{ SELECT_RANGE,
	  { "from", OPTION_FROM, "N", 0,
	    "Start at instruction N; the first is 0, and the last is end", 0 } },
	{ SELECT_RANGE, { "count", OPTION_COUNT, "N", 0, "Take at most N instructions", 0 } },
	{ SELECT_TRACES,
	  { "children", OPTION_CHILDREN, NULL, 0, "Also the other traces of FILE's recording",
	    0 } },
	{ SELECT_THREADS, { "tid", OPTION_TID, "N", 0, "Only this thread; may repeat", 0 } },
	{ SELECT_MODULES,
	  { "module", OPTION_MODULE, "MODULE", 0,
	    "Only code in this file, or in [anon] or [vdso]; may repeat", 0 } },
};

struct parsing {
	const struct read_syntax *syntax;
	void *child_input;
	const char *from;
	size_t passed_on;
};

static struct read_options parsed;
static const struct trace *opened;

static error_t add_sysroot(struct trace_options *options, const char *directory)
{
	int fd = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC);

	if (fd < 0) {
		report_error("--sysroot %s: %m", directory);
		return report_hint("name a directory that has the target's programs and libraries");
	}
	close(fd);
	options->symbol_sources[options->symbol_source_count++].path = directory;
	return 0;
}

static error_t add_symbols(struct trace_options *options, const char *argument)
{
	const char *equals = strchr(argument, '=');

	if (!equals || equals == argument || !equals[1]) {
		report_error("--symbols takes MODULE=FILE, not '%s'", argument);
		return report_hint("for example: --symbols libfoo.so=libfoo.so.debug");
	}
	options->symbol_sources[options->symbol_source_count++] =
		(struct symbol_source){ xasprintf("%.*s", (int)(equals - argument), argument),
					equals + 1 };
	return 0;
}

static error_t take_argument(const struct parsing *parsing, const struct argp_state *state,
			     const char *argument)
{
	if (!state->arg_num) {
		parsed.path = argument;
	} else if (state->arg_num <= parsing->syntax->argument_count) {
		parsed.arguments[state->arg_num - 1] = argument;
	} else {
		if (parsing->syntax->usage)
			report_error("'%s' is one argument too many for %s", argument,
				     parsing->syntax->usage);
		else
			report_error("one trace at a time: '%s' is a second", argument);
		return report_hint("put a name that has spaces in quotes");
	}
	return 0;
}

static error_t check_arguments(const struct read_syntax *syntax, const struct argp_state *state)
{
	if (state->arg_num > syntax->argument_count ||
	    (state->arg_num == 1 && syntax->may_lack_arguments))
		return 0;
	if (state->arg_num)
		report_error("an argument is missing: give %s", syntax->usage);
	else
		report_error("no trace is named");
	return report_hint("for example: %s %s", state->name,
			   syntax->example ? syntax->example : "trace.bin");
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
	struct parsing *parsing = state->input;
	struct selection *selection = &parsed.selection;

	for (size_t i = 0;
	     key >= OPTION_SYSROOT && key <= OPTION_CPU && i < ARRAY_SIZE(shared_options); i++)
		if (shared_options[i].option.key == key)
			parsed.passed_on[parsing->passed_on++] =
				xasprintf("--%s=%s", shared_options[i].option.name, argument);
	switch (key) {
	case ARGP_KEY_INIT:
		if (parsing->syntax->own)
			state->child_inputs[0] = parsing->child_input;
		return 0;
	case OPTION_JSON:
		parsed.json = true;
		return 0;
	case OPTION_CHILDREN:
		parsed.has_children = true;
		return 0;
	case OPTION_FROM:
		parsing->from = argument;
		return 0;
	case OPTION_COUNT:
		selection->count = value_count("--count", argument, 0, INT64_MAX);
		return 0;
	case OPTION_TID:
		selection->tids[selection->tid_count++] =
			value_count("--tid", argument, 0, INT64_MAX);
		return 0;
	case OPTION_MODULE:
		selection->modules[selection->module_count++] = argument;
		return 0;
	case OPTION_SYSROOT:
		return add_sysroot(&parsed.trace, argument);
	case OPTION_SYMBOLS:
		return add_symbols(&parsed.trace, argument);
	case OPTION_CPU:
		return cpu_choose(&parsed.trace.cpu, argument);
	case ARGP_KEY_ARG:
		return take_argument(parsing, state, argument);
	case ARGP_KEY_END:
		return check_arguments(parsing->syntax, state);
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

const struct trace *read_trace(void)
{
	opened = opened ?: trace_open(parsed.path, &parsed.trace);
	if (!opened)
		exit(EXIT_TROUBLE);
	return opened;
}

int64_t read_each_trace(trace_reader *read, void *context)
{
	if (parsed.has_children || parsed.is_directory)
		return read_many(&parsed, read, context);
	return read(read_trace(), &parsed, context);
}

static const struct index_summary *index_summary(void)
{
	const struct index_file *index = index_obtain(read_trace(), false);

	if (!index)
		exit(EXIT_TROUBLE);
	return &index->summary;
}

void read_prepare_for(uint64_t n)
{
	if (n && index_is_worthwhile(read_trace(), n))
		index_summary();
}

/* Of a file that is cut short or damaged, "end" would quietly be an earlier instruction. */
static void check_end(void)
{
	struct timeline *timeline = timeline_open(read_trace());
	const bool failed = !timeline || timeline_report_problem(timeline);

	timeline_close(timeline);
	if (failed)
		exit(EXIT_TROUBLE);
}

uint64_t read_instruction_number(const char *option, const char *text)
{
	const char *distance = number_before_end(text);
	uint64_t back, count;

	if (!distance)
		return value_count(option, text, 0, INT64_MAX);
	back = value_count(option, distance, 0, INT64_MAX);
	check_end();
	count = index_summary()->instructions ?: index_summary()->syscalls;
	if (back < count)
		return count - 1 - back;
	report_error("%s: '%s' is before the start of %s, which has %" PRIu64 " instructions",
		     option, text, parsed.path, count);
	report_hint("the first is 0");
	exit(EXIT_TROUBLE);
}

const struct read_options *read_syntax_parse(int argc, char **argv,
					     const struct read_syntax *syntax, void *own_input)
{
	struct argp_option options[ARRAY_SIZE(shared_options) + 1] = {};
	const struct argp_child children[] = { { .argp = syntax->own }, {} };
	const struct argp argp = { .options = options,
				   .parser = parse_option,
				   .args_doc = syntax->usage ?:
						       syntax->selects & SELECT_TRACES ?
						       "FILE|DIR" :
						       "FILE",
				   .doc = syntax->doc,
				   .children = children };
	struct parsing parsing = { syntax, .child_input = own_input };
	struct stat status;

	/* --json is the first. */
	for (size_t i = syntax->lacks_json, count = 0; i < ARRAY_SIZE(shared_options); i++)
		if (!(shared_options[i].needs & ~syntax->selects))
			options[count++] = shared_options[i].option;
	parsed.selection = SELECTION_OF_ALL;
	parsed.selection.tids = xcalloc(argc, sizeof(*parsed.selection.tids));
	parsed.selection.modules = xcalloc(argc, sizeof(*parsed.selection.modules));
	parsed.trace.symbol_sources = xcalloc(argc, sizeof(*parsed.trace.symbol_sources));
	parsed.passed_on = xcalloc(argc, sizeof(*parsed.passed_on));
	parsed.trace.show_progress = progress_show;
	if (argp_parse(&argp, argc, argv, 0, NULL, &parsing))
		exit(EXIT_TROUBLE);
	output_begin();
	parsed.has_from = parsing.from;
	parsed.is_directory = syntax->selects & SELECT_TRACES && !stat(parsed.path, &status) &&
			      S_ISDIR(status.st_mode);
	if (parsing.from && !parsed.is_directory)
		parsed.selection.from = read_instruction_number("--from", parsing.from);
	read_prepare_for(parsed.selection.from);
	return &parsed;
}
