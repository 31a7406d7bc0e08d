// SPDX-License-Identifier: MIT
/* The summary is gathered as JSON, and the text is made from that, so the two cannot differ. */
#include "info/info.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/alloc.h"
#include "flow/sites.h"
#include "flow/stats.h"
#include "read/names.h"
#include "read/output.h"
#include "read/rows.h"

#define VALUE_COLUMN 14

struct thread_totals {
	uint64_t instructions, syscalls;
};

struct totals {
	uint64_t records[QBDT_IMAGE + 1];
	uint64_t accesses, reads, writes, signals, undecoded;
	const struct ranges *mapped;
};

static void count_inst(const struct replay_item *item, struct totals *totals)
{
	const struct qbdt_inst *inst = &item->record->inst;
	struct module *module = ranges_get(totals->mapped, inst->pc);

	((struct thread_totals *)item->thread->data)->instructions++;
	if (module)
		module->instructions++;
	totals->undecoded += item->undecoded;
	totals->accesses += inst->access_count;
	for (size_t i = 0; i < inst->access_count; i++) {
		totals->reads += !!(inst->accesses[i].direction & QBDT_READ);
		totals->writes += !!(inst->accesses[i].direction & QBDT_WRITE);
	}
}

static inline void count(void *context, const struct replay_item *item)
{
	struct totals *totals = context;

	if (item->event) {
		totals->signals += item->event->type == META_SIGNAL;
		return;
	}
	totals->records[item->record->kind]++;
	if (item->record->kind == QBDT_INST)
		count_inst(item, totals);
	else if (item->record->kind == QBDT_SVC)
		((struct thread_totals *)item->thread->data)->syscalls++;
}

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

static void add_header(json_t *info, const struct replay *trace)
{
	static const char *const systems[] = { "unknown", "darwin", "android", "linux" };
	const struct qbdt_header *header = trace->header;
	const struct qbdt_module *module = &header->module;

	json_put(info, "format", json_string(trace->is_x64dbg ? "x64dbg" : "qbdt"));
	json_put(info, "version", json_count(header->version));
	json_put(info, "arch", json_string(trace->arch->name));
	json_put(info, "os",
		 json_string(trace->is_x64dbg ?
				     "windows" :
				     systems[header->os < ARRAY_SIZE(systems) ? header->os : 0]));
	json_put(info, "flags", named_bits(trace->is_x64dbg ? 0 : header->flags));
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

static void add_totals(json_t *info, const struct replay *trace, const struct totals *totals)
{
	static const char *const kinds[] = { "inst", "anchor", "thread",   "event",  "svc",
					     "objc", "code",   "capicall", "retval", "memimg" };
	struct qbdt_progress progress = replay_progress(trace);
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

static void add_lists(json_t *info, const struct replay *trace)
{
	json_t *threads = json_array(), *modules = json_array();
	const struct replay_thread *thread;
	const struct module *module;

	for (thread = STAILQ_FIRST(&trace->threads); thread; thread = STAILQ_NEXT(thread, link)) {
		const struct thread_totals *own = thread->data;

		json_array_append_new(threads,
				      json_pack("{so ss* so so}", "tid", json_count(thread->tid),
						"name", *thread->name ? thread->name : NULL,
						"instructions", json_count(own->instructions),
						"syscalls", json_count(own->syscalls)));
	}
	for (module = STAILQ_FIRST(&trace->places.modules); module;
	     module = STAILQ_NEXT(module, link)) {
		json_t *entry = without_type(json_copy(module->json));

		json_put(entry, "instructions", json_count(module->instructions));
		json_array_append_new(modules, entry);
	}
	json_put(info, "threads", threads);
	json_put(info, "modules", modules);
	json_put(info, "files", json_incref(trace->files));
}

static json_t *gather(const struct replay *trace, const struct totals *totals)
{
	json_t *info = json_object(), *problem;

	add_header(info, trace);
	add_totals(info, trace, totals);
	add_lists(info, trace);
	problem = replay_problem_json(trace);
	json_put(info, "complete", json_boolean(!problem));
	if (problem)
		json_put(info, "problem", problem);
	json_put(info, "meta", json_string(replay_meta_status(trace)));
	if (trace->recording)
		json_put(info, "recording", without_type(json_copy(trace->recording)));
	if (trace->ending)
		json_put(info, "end", without_type(with_names(trace, trace->ending)));
	return info;
}

static void label(const char *text)
{
	print(BOLD, "%s", text);
	print_tab(VALUE_COLUMN, 1);
}

#define ROW(name, ...)                     \
	do {                               \
		label(name);               \
		print(PLAIN, __VA_ARGS__); \
		print_newline();           \
	} while (0)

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

static void print_recording(const json_t *recording)
{
	const json_t *argument;
	size_t i;

	label("Command");
	json_array_foreach(json_object_get(recording, "command"), i, argument) {
		print_tab(VALUE_COLUMN, 1);
		print_argument(json_is_string(argument) ? json_string_value(argument) : "");
	}
	if (meta_get_flag(recording, "command_truncated"))
		print(DIM, " ...");
	print_newline();
	ROW("Recorded", "%s, pid %" PRIu64 ", Linux %s, tiptoe %s, engine %s",
	    meta_get_text(recording, "started"), meta_get_number(recording, "pid"),
	    meta_get_text(recording, "kernel"), meta_get_text(recording, "tiptoe"),
	    meta_get_text(recording, "engine"));
}

static void print_ending(const struct replay *trace)
{
	const json_t *end = trace->ending;
	char *text;

	if (!end) {
		ROW("Ended", "unknown: the .meta is %s", replay_meta_status(trace));
		return;
	}
	text = describe_ending(trace);
	ROW("Ended", "after %.3f s: %s", (double)meta_get_number(end, "time_ns") / 1e9, text);
	free(text);
	if (meta_get_number(end, "waits"))
		ROW("Waits", "%" PRIu64 ", for room in a ring", meta_get_number(end, "waits"));
	if (meta_get_number(end, "lost"))
		ROW("Lost", "%" PRIu64 " system calls", meta_get_number(end, "lost"));
}

static void print_totals(const struct replay *trace, const json_t *info)
{
	const json_t *ratio = json_object_get(info, "bytes_per_instruction");

	label("Instructions");
	print(PLAIN, "%" PRIu64, meta_get_number(info, "instructions"));
	if (meta_get_number(info, "undecoded"))
		print(YELLOW, ", %" PRIu64 " of them undecoded",
		      meta_get_number(info, "undecoded"));
	if (!meta_get_flag(info, "complete"))
		print(RED, ", and then the file is %s",
		      meta_get_text(json_object_get(info, "problem"), "kind"));
	print_newline();
	ROW("Memory", "%" PRIu64 " reads, %" PRIu64 " writes", meta_get_number(info, "reads"),
	    meta_get_number(info, "writes"));
	if (trace->is_x64dbg)
		ROW("",
		    "in %" PRIu64
		    " entries; x64dbg cannot tell a read from a write that changes nothing, so that is inferred",
		    meta_get_number(info, "accesses"));
	else
		ROW("System calls", "%" PRIu64, meta_get_number(info, "syscalls"));
	if (meta_get_number(info, "signals"))
		ROW("Signals", "%" PRIu64, meta_get_number(info, "signals"));
	label("Size");
	print(PLAIN, "%" PRIu64 " bytes", meta_get_number(info, "file_size"));
	if (ratio)
		print(PLAIN, ", %.2f per instruction", json_real_value(ratio));
	if (strcmp(meta_get_text(info, "compression"), "none") != 0)
		print(PLAIN, " (%" PRIu64 " uncompressed)",
		      meta_get_number(info, "uncompressed_size"));
	print_newline();
}

static void print_thread(const json_t *thread)
{
	print(PLAIN, "%-14" PRIu64 "  %12" PRIu64 "  %12" PRIu64, meta_get_number(thread, "tid"),
	      meta_get_number(thread, "instructions"), meta_get_number(thread, "syscalls"));
	if (meta_has(thread, "name"))
		print(PLAIN, "  %s", meta_get_text(thread, "name"));
}

static void print_module(const json_t *module)
{
	const char *path = meta_get_text(module, "path");

	print(PLAIN, "%-14s  %12" PRIu64 "  %s", meta_get_text(module, "base"),
	      meta_get_number(module, "instructions"),
	      *path ? path : meta_get_text(module, "name"));
	if (meta_has(module, "build_id"))
		print(DIM, "  build id %s", meta_get_text(module, "build_id"));
}

static void print_file(const json_t *file)
{
	print(PLAIN, "%-14" PRIu64 "  %12" PRIu64 "  %-5s  %s", meta_get_number(file, "pid"),
	      meta_get_number(file, "parent_pid"), meta_get_text(file, "cause"),
	      meta_get_text(file, "name"));
}

static void print_text(const struct replay *trace, const json_t *info)
{
	const json_t *module = json_object_get(info, "module");
	uint64_t flags = trace->header->flags;

	if (trace->is_x64dbg)
		ROW("Format", "x64dbg recording, version %u, %s", trace->header->version,
		    trace->arch->name);
	else
		ROW("Format", "QBDT version %u, %s, %s, %s%s", trace->header->version,
		    trace->arch->name, meta_get_text(info, "os"),
		    flags & QBDT_BLOCK_COMPRESSED ? "zstd blocks" :
		    flags & QBDT_COMPRESSED	  ? "one zstd frame" :
						    "uncompressed",
		    flags & QBDT_HAS_FPR ? ", vector registers" : "");
	if (*meta_get_text(module, "path") && trace->is_x64dbg)
		ROW("Program", "%s", meta_get_text(module, "path"));
	else if (*meta_get_text(module, "path"))
		ROW("Program", "%s, base %s, slide %s", meta_get_text(module, "path"),
		    meta_get_text(module, "base"), meta_get_text(module, "slide"));
	if (trace->recording)
		print_recording(trace->recording);
	if (!trace->is_x64dbg)
		print_ending(trace);
	print_totals(trace, info);
	print_rows(json_object_get(info, "threads"), "Thread          Instructions  System calls",
		   print_thread);
	print_rows(json_object_get(info, "modules"), "Base            Instructions  Module",
		   print_module);
	print_rows(trace->files, "Process               Parent  Cause  File", print_file);
}

/* Returns the statistics, if they are wanted and can be had. */
static json_t *read_trace(struct info_options *options, struct totals *totals)
{
	struct walk *walk = &options->walk;
	const struct replay_item *item;
	json_t *stats = NULL;

	if (options->top) {
		/* The totals are of the whole trace, so one pass serves both if it starts there. */
		walk->watch = walk->selection.from ? NULL : count;
		walk->watch_context = totals;
		stats = stats_gather(walk, options->top);
		if (!stats)
			return NULL;
		if (!walk->watch)
			replay_rewind(walk->trace);
	}
	while ((item = replay_next(walk->trace)))
		count(totals, item);
	return stats;
}

static int show(struct info_options *options)
{
	struct replay *trace = options->walk.trace;
	struct totals totals = { .mapped = &trace->places.mapped };
	json_t *stats = read_trace(options, &totals), *info;

	if (options->top && !stats)
		return sites_report_too_many(trace);
	info = gather(trace, &totals);
	if (stats)
		json_put(info, "stats", stats);
	if (options->json) {
		print_json(json_incref(info));
	} else {
		print_text(trace, info);
		stats_print(stats);
	}
	json_decref(info);
	if (options->top && !selection_is_full(&options->walk.used))
		return walk_check(&options->walk, true);
	return replay_report_problem(trace);
}

int info_show(const char *path, struct info_options *options)
{
	struct walk *walk = &options->walk;
	int result;

	if (options->top ? walk_open(walk, path, sizeof(struct thread_totals)) :
			   !(walk->trace = replay_open(path, sizeof(struct thread_totals))))
		return -1;
	result = show(options);
	replay_close(walk->trace);
	return result;
}
