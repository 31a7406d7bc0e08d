// SPDX-License-Identifier: MIT
#include "cli/option_values.h"
#include "cli/read_options.h"
#include "cli/verbs.h"
#include "print/commands.h"
#include "state/index_builder.h"

enum {
	OPTION_INSN = 0x200,
	OPTION_VALUE,
	OPTION_ADDR,
	OPTION_BYTES,
	OPTION_STRING,
	OPTION_SWITCHES,
	OPTION_CRYPTO,
	OPTION_LIMIT,
	OPTION_REVERSE
};

static const char doc[] =
	"Find where something happened in a trace.\v"
	"--bytes and --string look in memory as it is rebuilt from the accesses, and name the "
	"instruction that completes each match, so they find a key that is written byte by byte. "
	"'tiptoe origin FILE N ADDRESS/BYTES --after' then says where it came from.\n\n"
	"Exits 0 if something was found, 1 if nothing was, and 2 on trouble.";

static const struct argp_option options[] = {
	{ NULL, 0, NULL, 0, "What to find:", 1 },
	{ "insn", OPTION_INSN, "TEXT", 0,
	  "Instructions with this mnemonic or text; * and ? are wildcards", 0 },
	{ "value", OPTION_VALUE, "NUMBER", 0,
	  "Instructions that load or store this value, or put it in a register", 0 },
	{ "addr", OPTION_ADDR, "LOC[/BYTES]", 0, "Whatever reads, writes or runs these bytes", 0 },
	{ "bytes", OPTION_BYTES, "HEX", 0, "These bytes in memory, in address order", 0 },
	{ "string", OPTION_STRING, "TEXT", 0, "This text in memory, as it is or in UTF-16", 0 },
	{ "switches", OPTION_SWITCHES, NULL, 0, "Switches from one thread to another", 0 },
	{ "crypto", OPTION_CRYPTO, NULL, 0, "The ciphers, hashes and checksums that ran", 0 },
	{ NULL, 0, NULL, 0, "How:", 2 },
	{ "limit", OPTION_LIMIT, "N", 0, "Stop after N matches", 0 },
	{ "reverse", OPTION_REVERSE, NULL, 0,
	  "Go backwards from --from, by default the end, and list the nearest first", 0 },
	{},
};

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
	static const struct finder *const finders[] = { &find_by_insn,	 &find_by_value,
							&find_by_addr,	 &find_by_bytes,
							&find_by_string, &find_by_switch,
							&find_by_crypto };
	struct search *search = state->input;

	if (key == OPTION_LIMIT) {
		search->limit = value_count("--limit", argument, 1, INT64_MAX);
		return 0;
	}
	if (key == OPTION_REVERSE) {
		search->is_reversed = true;
		return 0;
	}
	if (key == ARGP_KEY_SUCCESS && search->is_reversed && search->finder == &find_by_crypto) {
		report_error("--crypto sums up the whole run, so it has no order to reverse");
		return report_hint("leave out --reverse");
	}
	if (key == ARGP_KEY_SUCCESS && !search->finder) {
		report_error("there is nothing to find");
		return report_hint(
			"give --insn, --value, --addr, --bytes, --string, --switches or --crypto");
	}
	if (key < OPTION_INSN || key > OPTION_CRYPTO)
		return ARGP_ERR_UNKNOWN;
	if (search->finder) {
		report_error("one search at a time: --%s is a second",
			     options[1 + key - OPTION_INSN].name);
		return report_hint("run tiptoe find once for each");
	}
	search->finder = finders[key - OPTION_INSN];
	search->what = argument;
	return 0;
}

/* --limit counts over all the traces. */
static int64_t search_trace(const struct trace *trace, const struct read_options *common,
			    void *context)
{
	struct search *wanted = context, search = *wanted;
	const struct index_file *index;
	int64_t found;

	search.selection = common->selection;
	if (search.is_reversed && !common->has_from && !common->is_directory &&
	    !common->has_children) {
		search.selection.from = read_instruction_number("--reverse", "end");
	} else if (search.is_reversed && !common->has_from) {
		if (!(index = index_obtain(trace, false)))
			return -1;
		search.selection.from = index->summary.instructions - !!index->summary.instructions;
	}
	found = search.limit ? print_matches(trace, &search, common->json) : 0;
	wanted->limit -= found > 0 && wanted->limit != UINT64_MAX ? found : 0;
	return found;
}

static int cmd_find(int argc, char **argv)
{
	static const struct argp argp = { .options = options, .parser = parse_option };
	static const struct read_syntax syntax = { .doc = doc,
						   .selects = SELECT_ALL | SELECT_TRACES,
						   .own = &argp };
	struct search search = { .limit = UINT64_MAX };
	const struct read_options *common = read_syntax_parse(argc, argv, &syntax, &search);
	const int64_t found = read_each_trace(search_trace, &search);

	if (!found && !common->json)
		report_note("nothing was found");
	return output_end(found < 0 ? EXIT_TROUBLE : found ? 0 : EXIT_NO);
}

DEFINE_VERB(find, EXIT_TROUBLE, "find instructions, values, accesses, strings and cryptography");
