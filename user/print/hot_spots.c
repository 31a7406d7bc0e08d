// SPDX-License-Identifier: MIT
/* The tables of `tiptoe info --stats`. */
#include <inttypes.h>

#include "print/commands.h"
#include "print/listing.h"

static json_t *share_json(const struct stats *stats, uint64_t count)
{
	return json_real((double)count / (double)stats->instructions);
}

json_t *print_stats_json(const struct stats *stats)
{
	json_t *mnemonics = json_array(), *functions = json_array(), *loops = json_array(), *row;

	for (const struct stats_mnemonic *each = stats->mnemonics;
	     each < stats->mnemonics + stats->mnemonic_count; each++)
		json_array_append_new(mnemonics,
				      json_pack("{ss so so}", "mnemonic", each->name, "count",
						json_count(each->count), "share",
						share_json(stats, each->count)));
	for (const struct stats_function *each = stats->functions;
	     each < stats->functions + stats->function_count; each++) {
		json_array_append_new(functions,
				      row = listing_put_pc(json_object(), each->module, each->pc));
		json_put(row, "calls", json_count(each->calls));
		json_put(row, "own_instructions", json_count(each->own));
		json_put(row, "share", share_json(stats, each->own));
		json_put(row, "instructions", json_count(each->total));
	}
	for (const struct stats_loop *each = stats->loops; each < stats->loops + stats->loop_count;
	     each++) {
		json_array_append_new(loops,
				      row = listing_put_pc(json_object(), each->module, each->pc));
		json_put(row, "n", json_count(each->first_n));
		json_put(row, "entries", json_count(each->counts.entries));
		json_put(row, "trips", json_count(each->counts.trips));
		json_put(row, "min_trips", json_count(each->counts.fewest));
		json_put(row, "max_trips", json_count(each->counts.most));
	}
	return json_pack("{so so so so}", "instructions", json_count(stats->instructions),
			 "mnemonics", mnemonics, "functions", functions, "loops", loops);
}

static void print_share(const json_t *row, const char *key)
{
	print(PLAIN, "%12" PRIu64 "  %5.1f%%  ", json_get_number(row, key),
	      100 * json_real_value(json_object_get(row, "share")));
}

static void print_location(const json_t *row)
{
	print(BLUE, "%s", json_get_text(row, json_has(row, "loc") ? "loc" : "pc"));
	if (json_has(row, "symbol"))
		print(YELLOW, " <%s>", json_get_text(row, "symbol"));
}

static void print_mnemonic(const json_t *row)
{
	print_share(row, "count");
	print(PLAIN, "%s", json_get_text(row, "mnemonic"));
}

static void print_function(const json_t *row)
{
	print_share(row, "own_instructions");
	print(PLAIN, "%12" PRIu64 "  %10" PRIu64 "  ", json_get_number(row, "instructions"),
	      json_get_number(row, "calls"));
	print_location(row);
}

static void print_loop(const json_t *row)
{
	print(PLAIN, "%12" PRIu64 "  %10" PRIu64 "  %8" PRIu64 "  %10" PRIu64 "  ",
	      json_get_number(row, "trips"), json_get_number(row, "entries"),
	      json_get_number(row, "min_trips"), json_get_number(row, "max_trips"));
	print_location(row);
}

void print_stats(const json_t *stats)
{
	print_rows(json_object_get(stats, "mnemonics"), "Instructions   Share  Mnemonic",
		   print_mnemonic);
	print_rows(json_object_get(stats, "functions"),
		   "Instructions   Share  With callees       Calls  Function", print_function);
	print_rows(json_object_get(stats, "loops"),
		   "       Trips     Entries    Fewest        Most  Loop", print_loop);
}
