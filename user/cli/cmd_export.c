// SPDX-License-Identifier: MIT
#include <string.h>

#include "cli/option_values.h"
#include "cli/read_options.h"
#include "cli/verbs.h"
#include "export/export.h"
#include "print/output.h"
#include "util/alloc.h"
#include "util/numbers.h"
#include "util/text.h"

#define FORMAT_NAMES "tenet-text, drcov, x64dbg, perfetto, qbdt or log"

enum {
	OPTION_FORMAT = 0x200,
	OPTION_DIALECT,
	OPTION_QBDT_VERSION,
	OPTION_BASE,
};

static const char doc[] =
	"Write a trace, or a part of it, for another tool.\v"
	"  tenet-text  for Tenet; further threads go to OUT.TID.EXTENSION\n"
	"  drcov       coverage for Lighthouse and Cartographer\n"
	"  x64dbg      for its trace view; x86 and x86-64 traces only\n"
	"  perfetto    calls and system calls by thread, for ui.perfetto.dev\n"
	"  qbdt        another version, or a cut; the .meta goes with it\n"
	"  log         the same in a fraction of the space, for tiptoe alone\n\n"
	"OUT appears only when it is whole. Values that had to be filled in or left out are "
	"counted in a warning. Exits 0, or 2 on trouble.";

static const struct argp_option own_options[] = {
	{ "format", OPTION_FORMAT, "FORMAT", 0, FORMAT_NAMES, 0 },
	{ "output", 'o', "OUT", 0, "The file to write, or - for standard output", 0 },
	{ "dialect", OPTION_DIALECT, "NAME", 0,
	  "The Tenet viewer: frinet (default), ida9 or miaouplop for AArch64; upstream for x86",
	  0 },
	{ "qbdt-version", OPTION_QBDT_VERSION, "N", 0, "4, 5, 7, 8 or 9; by default the input's",
	  0 },
	{ "base", OPTION_BASE, "ADDRESS", 0,
	  "For drcov: where the program was loaded, if the trace does not say", 0 },
	{},
};

static error_t choose_format(struct export_options *options, const char *name)
{
	static const struct export_format *const formats[] = { &export_tenet,  &export_drcov,
							       &export_x64dbg, &export_perfetto,
							       &export_qbdt,   &export_log };

	for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
		options->format = formats[i];
		if (!strcasecmp(name, formats[i]->name))
			return 0;
	}
	report_error("there is no format '%s'", name);
	return report_hint("use " FORMAT_NAMES);
}

static bool is_misplaced(const struct export_options *options, bool given, const char *option,
			 const struct export_format *format)
{
	if (!given || options->format == format)
		return false;
	return report_error("%s goes with --format %s only", option, format->name);
}

static error_t check_together(const struct export_options *options)
{
	if (!options->format) {
		report_error("no format is named");
		return report_hint("give --format " FORMAT_NAMES);
	}
	if (!options->output) {
		report_error("no output file is named");
		return report_hint("give -o OUT");
	}
	if (is_misplaced(options, options->dialect, "--dialect", &export_tenet) ||
	    is_misplaced(options, options->qbdt_version && options->format != &export_log,
			 "--qbdt-version", &export_qbdt) ||
	    is_misplaced(options, options->has_base, "--base", &export_drcov))
		return report_hint("leave it out");
	return 0;
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
	struct export_options *options = state->input;

	switch (key) {
	case OPTION_FORMAT:
		return choose_format(options, text_trim(argument));
	case 'o':
		options->output = argument;
		return 0;
	case OPTION_DIALECT:
		options->dialect = text_trim(argument);
		return 0;
	case OPTION_QBDT_VERSION:
		options->qbdt_version = value_count("--qbdt-version", argument, 4, 9);
		return 0;
	case OPTION_BASE:
		options->has_base = number_parse_hex(text_trim(argument), &options->base);
		if (options->has_base)
			return 0;
		report_error("--base takes an address, not '%s'", argument);
		return report_hint("for example: --base 0x140000000");
	case ARGP_KEY_SUCCESS:
		return check_together(options);
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static int cmd_export(int argc, char **argv)
{
	static const struct argp argp = { .options = own_options, .parser = parse_option };
	static const struct read_syntax syntax = {
		.doc = doc,
		.selects = SELECT_ALL,
		.own = &argp,
		.example = "trace.bin --format drcov -o coverage.log",
	};
	struct export_options options = {};
	const struct read_options *common = read_syntax_parse(argc, argv, &syntax, &options);

	options.json = common->json;
	options.selection = common->selection;
	if (options.json && !strcmp(options.output, "-")) {
		report_error("--json and -o - both need standard output");
		report_hint("give -o a file's name");
		return EXIT_TROUBLE;
	}
	return output_end(export_trace(read_trace(), &options) ? EXIT_TROUBLE : 0);
}

DEFINE_VERB(export, EXIT_TROUBLE,
	    "write a trace for Tenet, Lighthouse, x64dbg or Perfetto, or cut it");
