// SPDX-License-Identifier: MIT
/* The summary is gathered as JSON, and the text is made from that, so the two cannot differ. */
#include "print/call_stack.h"
#include "print/commands.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/stats/totals.h"
#include "print/event_names.h"
#include "print/listing.h"
#include "print/output.h"
#include "trace/paths.h"
#include "util/alloc.h"

#define VALUE_COLUMN 14

static json_t *named_bits(uint64_t flags)
{
	static const char *const names[] = {
		"HAS_MEM",	    "HAS_NZCV",	   "REG_DIFF",	"HAS_CODE",
		"PC_DELTA",	    "OLD_VALUE",   "HAS_FPR",	"COMPRESSED",
		"BLOCK_COMPRESSED", "BRANCH_HINT", "CALL_META", "MEMIMG",
	};
	json_t *list = json_array();

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (flags >> i & 1)
			json_array_append_new(list, json_string(names[i]));
	return list;
}

static void add_header(json_t *info, const struct cursor *cursor)
{
	static const char *const systems[] = { "unknown", "darwin", "android", "linux" };
	const struct qbdt_header *header = &cursor->trace->header;
	const struct qbdt_module *module = &header->module;

	json_put(info, "format", json_string(cursor->trace->backend->name));
	json_put(info, "version", json_count(header->version));
	json_put(info, "arch", json_string(cursor->arch->name));
	json_put(info, "os",
		 json_string(cursor->trace->backend->is_from_windows ?
				     "windows" :
				     systems[header->os < ARRAY_SIZE(systems) ? header->os : 0]));
	json_put(info, "flags",
		 named_bits(trace_can(cursor->trace, TRACE_IS_QBDT) ? header->flags : 0));
	json_put(info, "compression",
		 json_string(header->flags & QBDT_BLOCK_COMPRESSED ? "blocks" :
			     header->flags & QBDT_COMPRESSED	   ? "frame" :
								     "none"));
	json_put(info, "module",
		 json_pack("{so so so so so}", "path",
			   json_from_bytes(module->name, strlen(module->name)), "base",
			   json_hex(module->base), "slide", json_hex(module->slide), "start",
			   json_hex(module->start), "end", json_hex(module->end)));
}

static void add_totals(json_t *info, const struct cursor *cursor, const struct totals *totals)
{
	static const char *const kinds[] = { "inst", "anchor", "thread",   "event",  "svc",
					     "objc", "code",   "capicall", "retval", "memimg" };
	struct qbdt_progress progress = cursor_progress(cursor);
	uint64_t instructions = totals->records[QBDT_INST];
	json_t *records = json_object();

	json_put(info, "instructions", json_count(instructions));
	json_put(info, "syscalls", json_count(totals->records[QBDT_SVC]));
	json_put(info, "accesses", json_count(totals->accesses));
	json_put(info, "reads", json_count(totals->reads));
	json_put(info, "writes", json_count(totals->writes));
	json_put(info, "signals", json_count(totals->signals));
	json_put(info, "undecoded", json_count(totals->undecoded));
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		json_put(records, kinds[i], json_count(totals->records[i]));
	json_put(info, "records", records);
	json_put(info, "file_size", json_count(progress.file_size));
	json_put(info, "uncompressed_size", json_count(progress.stream_bytes));
	json_put(info, "blocks", json_count(progress.blocks));
	if (instructions)
		json_put(info, "bytes_per_instruction",
			 json_real((double)progress.file_size / (double)instructions));
}

/* Takes over @line, a copy of one from the .meta. */
static json_t *without_type(json_t *line)
{
	json_object_del(line, "type");
	return line;
}

static void add_lists(json_t *info, const struct cursor *cursor, const struct totals *totals)
{
	json_t *threads = json_array(), *modules = json_array(), *files = json_array();
	const struct cursor_thread *thread;
	const struct module *module;

	STAILQ_FOREACH(thread, &cursor->threads, link) {
		const struct totals_of_thread *own = thread->data;

		json_array_append_new(threads,
				      json_pack("{so ss* so so}", "tid", json_count(thread->tid),
						"name", *thread->name ? thread->name : NULL,
						"instructions", json_count(own->instructions),
						"syscalls", json_count(own->syscalls)));
	}
	STAILQ_FOREACH(module, &cursor->trace->modules.list, link) {
		json_t *entry = without_type(json_copy(module->description));

		json_put(entry, "instructions", json_count(totals->of_module[module->index]));
		json_array_append_new(modules, entry);
	}
	for (size_t i = 0; i < cursor->trace->file_count && !cursor->is_meta_damaged; i++)
		json_array_append_new(files, without_type(meta_to_json(&cursor->trace->files[i])));
	json_put(info, "threads", threads);
	json_put(info, "modules", modules);
	json_put(info, "files", files);
}

static json_t *gather(const struct cursor *cursor, const struct totals *totals)
{
	json_t *info = json_object(), *problem = listing_problem_json(cursor);

	add_header(info, cursor);
	add_totals(info, cursor, totals);
	add_lists(info, cursor, totals);
	json_put(info, "complete", json_boolean(!problem));
	json_put(info, "problem", problem);
	json_put(info, "meta", json_string(cursor_meta_status(cursor)));
	if (cursor->trace->has_meta)
		json_put(info, "recording", without_type(meta_to_json(&cursor->trace->recording)));
	if (cursor->ending)
		json_put(info, "end", without_type(listing_event_json(cursor, cursor->ending)));
	return info;
}

static json_t *share_json(const struct stats *stats, uint64_t count)
{
	return json_real((double)count / (double)stats->instructions);
}

static json_t *stats_json(const struct stats *stats)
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

static void label(const char *text)
{
	print(BOLD, "%s", text);
	print_tab(VALUE_COLUMN, 1);
}

#define ROW(name, ...) (label(name), print_line(PLAIN, __VA_ARGS__))

/* Quoted as a shell would need it. */
static void print_argument(const char *text)
{
	if (*text && !strpbrk(text, " !\"#$&'()*;<>?[\\]^`{|}~")) {
		print(PLAIN, "%s", text);
		return;
	}
	print(PLAIN, "'");
	for (const char *quote; (quote = strchr(text, '\'')); text = quote + 1)
		print(PLAIN, "%.*s'\\''", (int)(quote - text), text);
	print(PLAIN, "%s'", text);
}

static void print_recording(const struct meta_head *head)
{
	const json_t *argument;
	size_t i;

	label("Command");
	json_array_foreach(head->command, i, argument) {
		print_tab(VALUE_COLUMN, 1);
		print_argument(json_is_string(argument) ? json_string_value(argument) : "");
	}
	if (head->is_command_truncated)
		print(DIM, " ...");
	print_newline();
	ROW("Recorded", "%s, pid %" PRIu64 ", Linux %s, tiptoe %s, engine %s", head->started,
	    head->pid.value, head->kernel, head->tiptoe, head->engine);
}

static void print_ending(const struct cursor *cursor)
{
	const struct meta_event *end = cursor->ending;
	char *text;

	if (!end) {
		ROW("Ended", "unknown: the .meta is %s", cursor_meta_status(cursor));
		return;
	}
	text = names_describe_ending(cursor);
	ROW("Ended", "after %.3f s: %s", (double)end->time_ns.value / 1e9, text);
	free(text);
	if (end->end.waits.value)
		ROW("Waits", "%" PRIu64 ", for room in a ring", end->end.waits.value);
	if (end->end.lost.value)
		ROW("Lost", "%" PRIu64 " system calls", end->end.lost.value);
}

static void print_totals(const struct cursor *cursor, const json_t *info)
{
	const json_t *ratio = json_object_get(info, "bytes_per_instruction");

	label("Instructions");
	print(PLAIN, "%" PRIu64, json_get_number(info, "instructions"));
	if (json_get_number(info, "undecoded"))
		print(YELLOW, ", %" PRIu64 " of them undecoded",
		      json_get_number(info, "undecoded"));
	if (!json_get_flag(info, "complete"))
		print(RED, ", and then the file is %s",
		      json_get_text(json_object_get(info, "problem"), "kind"));
	print_newline();
	ROW("Memory", "%" PRIu64 " reads, %" PRIu64 " writes", json_get_number(info, "reads"),
	    json_get_number(info, "writes"));
	if (!trace_can(cursor->trace, TRACE_HAS_EXACT_ACCESSES))
		ROW("",
		    "in %" PRIu64
		    " entries; %s cannot tell a read from a write that changes nothing, so that is inferred",
		    json_get_number(info, "accesses"), cursor->trace->backend->name);
	if (trace_can(cursor->trace, TRACE_HAS_KERNEL))
		ROW("System calls", "%" PRIu64, json_get_number(info, "syscalls"));
	if (json_get_number(info, "signals"))
		ROW("Signals", "%" PRIu64, json_get_number(info, "signals"));
	label("Size");
	print(PLAIN, "%" PRIu64 " bytes", json_get_number(info, "file_size"));
	if (ratio)
		print(PLAIN, ", %.2f per instruction", json_real_value(ratio));
	if (strcmp(json_get_text(info, "compression"), "none") != 0)
		print(PLAIN, " (%" PRIu64 " uncompressed)",
		      json_get_number(info, "uncompressed_size"));
	print_newline();
}

static void print_thread(const json_t *thread)
{
	print(PLAIN, "%-14" PRIu64 "  %12" PRIu64 "  %12" PRIu64, json_get_number(thread, "tid"),
	      json_get_number(thread, "instructions"), json_get_number(thread, "syscalls"));
	if (json_has(thread, "name"))
		print(PLAIN, "  %s", json_get_text(thread, "name"));
}

static void print_module(const json_t *module)
{
	const char *path = json_get_text(module, "path");

	print(PLAIN, "%-14s  %12" PRIu64 "  %s", json_get_text(module, "base"),
	      json_get_number(module, "instructions"),
	      *path ? path : json_get_text(module, "name"));
	if (json_has(module, "build_id"))
		print(DIM, "  build id %s", json_get_text(module, "build_id"));
}

static void print_file(const json_t *file)
{
	print(PLAIN, "%-14" PRIu64 "  %12" PRIu64 "  %-5s  %s", json_get_number(file, "pid"),
	      json_get_number(file, "parent_pid"), json_get_text(file, "cause"),
	      json_get_text(file, "name"));
}

static void print_text(const struct cursor *cursor, const json_t *info)
{
	const json_t *module = json_object_get(info, "module");
	const struct module *named = trace_header_module(cursor->trace);
	uint64_t flags = cursor->trace->header.flags;

	if (!trace_can(cursor->trace, TRACE_IS_QBDT))
		ROW("Format", "%s recording, version %u, %s", cursor->trace->backend->name,
		    cursor->trace->header.version, cursor->arch->name);
	else
		ROW("Format", "QBDT version %u, %s, %s, %s%s", cursor->trace->header.version,
		    cursor->arch->name, json_get_text(info, "os"),
		    cursor->trace->is_pending ? "read from its " PENDING_SUFFIX " log" :
		    trace_can(cursor->trace, TRACE_IS_REPLAYED) ? "as a replay log" :
		    flags & QBDT_BLOCK_COMPRESSED		? "zstd blocks" :
		    flags & QBDT_COMPRESSED			? "one zstd frame" :
								  "uncompressed",
		    flags & QBDT_HAS_FPR ? ", vector registers" : "");
	if (*json_get_text(module, "path") && !trace_can(cursor->trace, TRACE_HAS_LOAD_ADDRESS))
		ROW("Program", "%s", json_get_text(module, "path"));
	else if (*json_get_text(module, "path"))
		ROW(named && !named->is_main ? "Module" : "Program", "%s, base %s, slide %s",
		    json_get_text(module, "path"), json_get_text(module, "base"),
		    json_get_text(module, "slide"));
	if (cursor->trace->has_meta)
		print_recording(&cursor->trace->recording.head);
	if (trace_can(cursor->trace, TRACE_TAKES_META))
		print_ending(cursor);
	print_totals(cursor, info);
	print_rows(json_object_get(info, "threads"), "Thread          Instructions  System calls",
		   print_thread);
	print_rows(json_object_get(info, "modules"), "Base            Instructions  Module",
		   print_module);
	print_rows(json_object_get(info, "files"), "Process               Parent  Cause  File",
		   print_file);
}

static void print_share(const json_t *row, const char *key)
{
	print(PLAIN, "%12" PRIu64 "  %5.1f%%  ", json_get_number(row, key),
	      100 * json_real_value(json_object_get(row, "share")));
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
	print_location_of(row, "", BLUE, YELLOW);
}

static void print_loop(const json_t *row)
{
	print(PLAIN, "%12" PRIu64 "  %10" PRIu64 "  %8" PRIu64 "  %10" PRIu64 "  ",
	      json_get_number(row, "trips"), json_get_number(row, "entries"),
	      json_get_number(row, "min_trips"), json_get_number(row, "max_trips"));
	print_location_of(row, "", BLUE, YELLOW);
}

static void print_stats(const json_t *stats)
{
	print_rows(json_object_get(stats, "mnemonics"), "Instructions   Share  Mnemonic",
		   print_mnemonic);
	print_rows(json_object_get(stats, "functions"),
		   "Instructions   Share  With callees       Calls  Function", print_function);
	print_rows(json_object_get(stats, "loops"),
		   "       Trips     Entries    Fewest        Most  Loop", print_loop);
}

static int read_trace(struct info_options *options, struct totals *totals, struct stats *stats)
{
	struct walk *walk = &options->walk;
	const struct cursor_item *item;

	if (options->top) {
		/* The totals are of the whole trace, so one pass serves both if it starts there. */
		walk->watch = walk->selection.from ? NULL : totals_count;
		walk->watch_context = totals;
		if (stats_gather(walk, options->top, stats))
			return -1;
		if (!walk->watch)
			cursor_rewind(walk->cursor);
	}
	while ((item = cursor_next(walk->cursor)))
		totals_count(totals, item);
	return 0;
}

static void print_crash(const json_t *crash)
{
	if (!crash)
		return;
	print_newline();
	print(RED, "%s", json_get_text(crash, "signal_name"));
	print_location_of(crash, " at ", BLUE, YELLOW);
	print(PLAIN, ", in thread %" PRIu64, json_get_number(crash, "tid"));
	if (json_has(crash, "stack")) {
		print(PLAIN, ", after instruction %" PRIu64, json_get_number(crash, "n"));
		call_stack_print(json_object_get(crash, "stack"));
	} else {
		print_newline();
	}
}

static int show(struct info_options *options, const struct totals *totals,
		const struct stats *stats)
{
	const struct cursor *cursor = options->walk.cursor;
	json_t *info = gather(cursor, totals);

	json_put(info, "crash", call_stack_of_crash(cursor));
	if (options->top)
		json_put(info, "stats", stats_json(stats));
	if (options->json) {
		print_json(json_incref(info));
	} else {
		print_text(cursor, info);
		print_crash(json_object_get(info, "crash"));
		print_stats(json_object_get(info, "stats"));
	}
	json_decref(info);
	if (options->top && !selection_is_full(&options->walk.used))
		return walk_check(&options->walk, true);
	return cursor_report_problem(cursor);
}

int print_info(const struct trace *trace, struct info_options *options)
{
	const size_t thread_size = sizeof(struct totals_of_thread);
	struct walk *walk = &options->walk;
	struct stats stats = {};
	struct totals totals;
	int result;

	if (options->top ? walk_open(walk, trace, thread_size) :
			   !(walk->cursor = cursor_open(trace, thread_size)))
		return -1;
	totals = (struct totals){ walk->cursor,
				  .of_module = xcalloc(trace->modules.count, sizeof(uint64_t)) };
	result = read_trace(options, &totals, &stats) ?: show(options, &totals, &stats);
	stats_free(&stats);
	free(totals.of_module);
	cursor_close(walk->cursor);
	return result;
}
