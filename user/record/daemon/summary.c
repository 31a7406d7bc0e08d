// SPDX-License-Identifier: MIT
#include "record/daemon/summary.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "util/alloc.h"
#include "util/clock.h"
#include "util/json.h"

static const struct {
	enum meta_reason reason;
	bool is_trouble;
	const char *text;
} early_ends[] = {
	{ REASON_MAX_INSNS, false, "--max-insns was reached" },
	{ REASON_DURATION, false, "--duration was reached" },
	{ REASON_MAX_BYTES, false, "--max-bytes was reached" },
	{ REASON_MAX_HITS, false, "--max-hits was reached" },
	{ REASON_STOP, false, "--stop was reached" },
	{ REASON_INTERRUPTED, false, "it was interrupted" },
	{ REASON_STALLED, true, "the program waited for the recorder longer than --max-stall" },
	{ REASON_NO_MEMORY, true, "the kernel ran out of memory" },
	{ REASON_EXCLUSIVE, true, "a store-exclusive could never succeed while it was recorded" },
	{ REASON_KPROBES_OFF, true, "kprobes were switched off" },
	{ REASON_WATCHPOINT, true,
	  "an instruction hits a watchpoint, and QEMU hangs if that is stepped" },
};

static uint64_t elapsed_ns(const struct writer_set *writers)
{
	return clock_ns() - writers->context.start_ns;
}

static const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

void summary_show_progress(const struct pipeline *pipeline)
{
	const struct writer_set *writers = &pipeline->writers;

	if (writers->context.source->status.finished) {
		fprintf(stderr, "\r\033[Ktiptoe: writing QBDT, %" PRIu64 " instructions to go\r",
			writer_set_backlog(writers).instructions);
		return;
	}
	fprintf(stderr,
		"\r\033[Ktiptoe: %" PRIu64 " instructions, %" PRIu64 " system calls, %.0f s\r",
		pipeline_instructions(pipeline), writers->totals.syscalls,
		(double)elapsed_ns(writers) / NS_PER_SECOND);
}

void summary_clear_progress(void)
{
	fputs("\033[K", stderr);
}

static json_t *describe_target(const struct record_options *options)
{
	char *text;
	json_t *target;

	if (options->command)
		text = xstrdup(options->command[0]);
	else if (options->task_count)
		text = xasprintf("%s %u%s",
				 options->tasks->kind == TIPTOE_TARGET_THREAD ? "thread" : "pid",
				 options->tasks->id, options->task_count > 1 ? " and others" : "");
	else if (options->package)
		text = xstrdup(options->package);
	else
		text = xasprintf("%s %s", options->uid ? "uid" : "cgroup",
				 options->uid ?: options->cgroup);
	target = json_from_string(text);
	free(text);
	return target;
}

json_t *summary_state(const struct pipeline *pipeline)
{
	const struct writer_set *writers = &pipeline->writers;
	const struct record_options *options = writers->context.options;
	const struct source *source = writers->context.source;
	char *log = record_log_path(options);
	json_t *state = json_pack("{ss si so so so* ss so so so si so so so}", "type", "recording",
				  "id", getpid(), "target", describe_target(options), "output",
				  json_from_string(options->output_shown), "log",
				  options->in_background ? json_from_string(log) : NULL, "engine",
				  source->engine, "time_ns", json_count(elapsed_ns(writers)),
				  "instructions", json_count(pipeline_instructions(pipeline)),
				  "syscalls", json_count(writers->totals.syscalls), "files",
				  writers->totals.files, "bytes", json_count(writers->totals.bytes),
				  "hits", json_count(source->status.counters.hits), "waits",
				  json_count(source->status.waits));

	free(log);
	return state;
}

static void show_json(const struct writer_set *writers, pid_t pid)
{
	const struct source *source = writers->context.source;
	const struct writer_totals *totals = &writers->totals;

	json_t *summary = json_pack(
		"{ss so so* ss so so so so si so so so so so ss* sO*}", "type", "summary", "output",
		json_from_string(writers->context.options->output_shown), "pid",
		pid ? json_count(pid) : NULL, "engine", source->engine, "instructions",
		json_count(totals->instructions), "interpreted", json_count(totals->interpreted),
		"syscalls", json_count(totals->syscalls), "bytes", json_count(totals->bytes),
		"files", totals->files, "time_ns", json_count(elapsed_ns(writers)), "waits",
		json_count(source->status.waits), "lost", json_count(source->status.lost), "hits",
		json_count(source->status.counters.hits), "busy",
		json_count(source->status.counters.busy), "stopped",
		meta_reason_name(writer_set_stop_reason(writers)), "end", writers->first_end);

	json_object_update_new(summary, omissions_json(&writers->omissions, writers->context.arch));
	json_write_line(stderr, summary);
}

static void show_early_end(enum meta_reason reason)
{
	for (size_t i = 0; i < ARRAY_SIZE(early_ends); i++)
		if (reason == early_ends[i].reason)
			(early_ends[i].is_trouble ? report_warning : report_note)(
				"the recording ended because %s; the program was let go",
				early_ends[i].text);
}

static void show_totals(const struct writer_set *writers)
{
	const struct writer_totals *totals = &writers->totals;
	const struct source *source = writers->context.source;
	uint64_t busy = source->status.counters.busy, fired = source->status.counters.hits;
	uint64_t dropped = source->status.lost - source->status.missed;
	char instructions[80] = "", stepped[32] = "", others[48] = "", hits[40] = "";

	show_early_end(writer_set_stop_reason(writers));
	omissions_report(&writers->omissions, writers->context.arch);
	if (dropped)
		report_warning("lost %" PRIu64 " event%s; a larger --buffer-size would keep them",
			       dropped, plural(dropped));
	if (source->status.missed)
		report_warning(
			"an estimated %" PRIu64
			" event%s went unseen while the kernel had preempted the BPF program; a recording without --syscalls-only misses none",
			source->status.missed, plural(source->status.missed));
	if (busy)
		report_warning("%" PRIu64
			       " newcomer%s left to another recording, which had it first",
			       busy, busy == 1 ? " was" : "s were");
	if (fired)
		snprintf(hits, sizeof(hits), ", with %" PRIu64 " hit%s,", fired, plural(fired));
	if (totals->interpreted)
		snprintf(stepped, sizeof(stepped), " (%.2f%% stepped)",
			 100.0 * (double)(totals->instructions - totals->interpreted) /
				 (double)totals->instructions);
	if (source->has_instructions)
		snprintf(instructions, sizeof(instructions), "%" PRIu64 " instruction%s%s and ",
			 totals->instructions, plural(totals->instructions), stepped);
	if (writers->is_directory)
		snprintf(others, sizeof(others), " with %u trace%s", totals->files,
			 plural(totals->files));
	else if (totals->files > 1)
		snprintf(others, sizeof(others), " and %u more file%s", totals->files - 1,
			 plural(totals->files - 1));
	report_note("recorded %s%" PRIu64 " system call%s%s in %.1f s: %s%s, %.0f kB", instructions,
		    totals->syscalls, plural(totals->syscalls), hits,
		    (double)elapsed_ns(writers) / NS_PER_SECOND,
		    writers->context.options->output_shown, others, (double)totals->bytes / 1000);
}

static const char *why_nothing(const struct pipeline *pipeline)
{
	const struct writer_set *writers = &pipeline->writers;
	const struct record_options *options = writers->context.options;
	uint64_t hits = writers->context.source->status.counters.hits;

	if (writers->omissions.all[LEFT_OUT_UPROBE].count)
		return "the target cannot be stepped";
	if (pipeline->filter.tables && locations_have_trigger(&options->locations) &&
	    hits <= options->skip_hits)
		return hits ? "--skip-hits took every hit" : "the trigger never fired";
	if (pipeline->filter.tables)
		return "no code in the scope ran";
	if (!options->command)
		return "no target ran meanwhile";
	return writer_set_stop_reason(writers) ?
		       "the recording ended before the program began" :
		       "the program died before it began, or is not a 64-bit program";
}

int summary_show(const struct pipeline *pipeline, pid_t pid)
{
	const struct writer_set *writers = &pipeline->writers;
	const struct source *source = writers->context.source;
	bool is_empty = !writers->totals.instructions && !writers->totals.syscalls;
	bool is_missed = pipeline->filter.tables && !writers->totals.instructions;

	if (source->status.stop_reason == TIPTOE_STOP_NO_DEBUG_REGISTERS) {
		report_error(
			"the recording ended because a thread has too few free debug registers");
		return report_hint(
			"a --start takes one, and with --outside run so do a --stop and the return, %s, which debuggers and perf share; 'tiptoe doctor' counts the free ones",
			writers->context.arch->debug_registers);
	}
	if (is_empty)
		omissions_report(&writers->omissions, writers->context.arch);
	if (is_empty && source->status.stop_reason > TIPTOE_STOP_MAX_INSTRUCTIONS)
		show_early_end(writer_set_stop_reason(writers));
	if (is_empty)
		report_error("nothing was recorded: %s", why_nothing(pipeline));
	else if (is_missed)
		report_warning("only system calls were recorded: %s", why_nothing(pipeline));
	if (filter_builder_report_missing(&pipeline->filter.builder) || is_missed)
		filter_builder_report_loaded(&pipeline->filter.builder);
	if (is_empty)
		return -1;
	if (writers->context.options->json)
		show_json(writers, pid);
	else
		show_totals(writers);
	return 0;
}
