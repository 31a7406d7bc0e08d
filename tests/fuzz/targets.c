// SPDX-License-Identifier: MIT
/*
 * A fuzz target for each parser, with libFuzzer's entry points; FUZZ_TARGET names one. It runs in a
 * directory that seeds.py has prepared, and takes each input through the commands that read it.
 */
#include "targets.h"

#include <err.h>
#include <stdlib.h>
#include <string.h>

#include "common/alloc.h"
#include "read/at.h"
#include "read/dump.h"
#include "read/loc.h"
#include "read/output.h"
#include "read/symbol_files.h"
#include "read/verify.h"

/* Returns whether the input was accepted. */
static bool read_trace(const char *path)
{
	struct dump_options listing = { .selection = SELECTION_OF_ALL };
	struct at_options state = { .selection = SELECTION_OF_ALL,
				    .places = (const char *[]){ "0x500000/64" },
				    .place_count = 1 };
	struct verdict verdict;
	bool is_whole;

	if (verify(path, &verdict))
		return false;
	is_whole =
		!replay_error(verdict.trace)->code && verdict.trace->meta_status != META_IS_IGNORED;
	verdict_print(&verdict, false);
	verdict_free(&verdict);
	listing.selection.count = 100;
	dump_show(path, &listing);
	listing.json = true;
	listing.selection.from = state.selection.from = 3;
	dump_show(path, &listing);
	at_show(path, &state);
	return is_whole;
}

static bool read_symbols(const char *path)
{
	return !dump_show(path, &(struct dump_options){ .selection = SELECTION_OF_ALL });
}

static bool read_loc(const char *path)
{
	static struct replay *trace;
	FILE *file = fopen("input", "r");
	char text[4096] = "";
	struct loc loc;

	if (!trace)
		trace = replay_open(path, 0);
	if (!file || !trace)
		abort();
	text[fread(text, 1, sizeof(text) - 1, file)] = 0;
	fclose(file);
	return !loc_parse(trace, text, &loc) + !loc_parse_sized(trace, text, UINT32_MAX, &loc);
}

static const struct target {
	const char *name;
	const char *input, *trace;
	bool (*read)(const char *trace);
} targets[] = {
	{ "qbdt", "input", "input", read_trace },
	{ "x64dbg", "input", "input", read_trace },
	{ "meta", "trace.bin.meta", "trace.bin", read_trace },
	{ "symbols", "input", "trace.bin", read_symbols },
	{ "loc", "input", "trace.bin", read_loc },
}, *target;

size_t inputs_accepted;

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	const char *name = getenv("FUZZ_TARGET");

	(void)argc, (void)argv;
	for (size_t i = 0; name && i < ARRAY_SIZE(targets); i++)
		if (!strcmp(name, targets[i].name))
			target = &targets[i];
	if (!target)
		errx(2, "set FUZZ_TARGET to qbdt, x64dbg, meta, symbols or loc");
	if (target->read == read_symbols)
		symbol_files_add("demo=input");
	/* The descriptors stay open, for the sanitizers and the fuzzer. */
	stdout = stderr = fopen("/dev/null", "w");
	output_begin();
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	FILE *file;

	/* Truncating a file makes some file systems wait for the disk. */
	remove(target->input);
	file = fopen(target->input, "w");
	if (!file || fwrite(data, 1, size, file) != size || fclose(file))
		abort();
	inputs_accepted += target->read(target->trace);
	return 0;
}
