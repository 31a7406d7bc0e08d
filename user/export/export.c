// SPDX-License-Identifier: MIT
#include "export/export.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "print/output.h"
#include "util/alloc.h"
#include "util/text.h"

#define MAX_NAMED_FILES 8

json_t *export_text(const char *bytes)
{
	char *text = text_printable(bytes, strlen(bytes));
	json_t *json = json_string(text);

	free(text);
	return json;
}

int export_refuse_without_code(const struct export_job *job, const struct qbdt_record *record)
{
	report_error("%s lacks the bytes of instruction %" PRIu64 ", which %s needs",
		     job->cursor->trace->path, record->n, job->options->format->name);
	return report_hint("tenet-text and drcov do without them");
}

struct staged_file *export_add_file(struct export_job *job, const char *path)
{
	json_array_append_new(job->files, export_text(path));
	return staged_file_open(path, job->cursor->trace->path);
}

void export_admit(struct export_job *job, const char *key, uint64_t count, const char *what)
{
	json_put(job->summary, key, json_count(count));
	if (count)
		json_array_append_new(job->caveats, json_sprintf("%s: %" PRIu64, what, count));
}

static bool has_failed(const struct staged_file *file)
{
	return file->stream && ferror_unlocked(file->stream);
}

/* @item is NULL at the end. */
static int settle_syscall(struct export_job *job, const struct cursor_item *item)
{
	const struct qbdt_record *record = item ? item->record : NULL;
	int result = 0;

	/* The lines about what a call read and wrote must follow its own. */
	if (item && job->has_instructions && !(job->held.line.type && job->held.line.is_alone) &&
	    (record ? record->kind == QBDT_CODE || record->kind == QBDT_ANCHOR :
		      item->event->type != META_THREAD_END))
		return 0;
	if (!record || record->kind != QBDT_INST || !record->inst.svc) {
		result = job->options->format->take_lone_syscall(job, &job->held);
		job->syscalls++;
	}
	meta_event_clear(&job->held.line);
	job->holds_syscall = false;
	return result;
}

static int hand_on(struct export_job *job, const struct cursor_item *item)
{
	const struct export_format *format = job->options->format;
	const struct qbdt_record *record = item->record;
	const bool chosen = selection_takes(&job->options->selection, job->cursor, item);

	if ((job->holds_syscall && settle_syscall(job, item)) || format->take(job, item, chosen))
		return -1;
	if (chosen && record && record->kind == QBDT_INST) {
		job->instructions++;
		job->syscalls += record->inst.svc != NULL;
	} else if (chosen && record && record->kind == QBDT_SVC && format->take_lone_syscall) {
		job->held = cursor_copy_syscall(item);
		job->holds_syscall = true;
	}
	return 0;
}

static int feed(struct export_job *job)
{
	const struct selection *selection = &job->options->selection;
	struct export_salvage *salvage = job->options->salvage;
	const struct cursor_item *item;

	if (selection->from && !job->options->format->needs_history && job->has_instructions &&
	    !cursor_seek(job->cursor, selection->from))
		return 0;
	while (!has_failed(job->file) && (item = cursor_next(job->cursor))) {
		enum export_verdict verdict = salvage ? salvage->judge(salvage, item) : EXPORT_KEEP;

		/* The events after the last instruction may hold what the kernel wrote for it. */
		if (verdict == EXPORT_STOP || (item->record && selection_is_full(selection)))
			break;
		if (verdict == EXPORT_KEEP && hand_on(job, item))
			return -1;
	}
	return job->holds_syscall ? settle_syscall(job, NULL) : 0;
}

static int check_outcome(const struct export_job *job)
{
	if (job->options->salvage)
		return 0;
	if (selection_end(&job->options->selection, job->cursor))
		return -1;
	if (job->instructions || job->syscalls)
		return 0;
	if (job->has_instructions || job->options->format->take_lone_syscall) {
		report_error("the options choose nothing of %s", job->cursor->trace->path);
		return report_hint("'tiptoe info' lists its threads and modules");
	}
	report_error("%s has no instructions", job->cursor->trace->path);
	return report_hint("system calls alone can be exported as perfetto or qbdt");
}

static int write_files(struct export_job *job)
{
	const struct export_format *format = job->options->format;
	bool failed;

	job->file = export_add_file(job, job->options->output);
	if (!job->file)
		return -1;
	failed = format->begin(job) || feed(job) ||
		 (!has_failed(job->file) && (check_outcome(job) || format->end(job)));
	job->is_unread = has_failed(job->file);
	format->release(job);
	return failed ? -1 : staged_files_commit();
}

static void print_summary(struct export_job *job)
{
	const bool alone = !job->instructions;
	const json_t *text;
	size_t i;

	json_array_foreach(job->caveats, i, text)
		report_warning("%s", json_string_value(text));
	if (job->options->salvage)
		return;
	if (job->options->json) {
		json_put(job->summary, "instructions", json_count(job->instructions));
		json_put(job->summary, "syscalls", json_count(job->syscalls));
		json_put(job->summary, "files", json_incref(job->files));
		print_json(json_incref(job->summary));
		return;
	}
	report_note("exported %" PRIu64 " %s to %s", alone ? job->syscalls : job->instructions,
		    alone ? "system calls" : "instructions", job->options->output);
	for (i = 1; i < json_array_size(job->files) && i < MAX_NAMED_FILES; i++)
		report_note("and to %s", json_string_value(json_array_get(job->files, i)));
	if (i < json_array_size(job->files))
		report_note("and to %zu more files", json_array_size(job->files) - i);
}

int export_cursor(struct cursor *cursor, struct export_options *options)
{
	struct export_job job = { .options = options, .cursor = cursor };
	int result;

	job.summary = json_pack("{ss ss}", "type", "export", "format", options->format->name);
	job.has_instructions = trace_has_instructions(job.cursor->trace);
	job.files = json_array();
	job.caveats = json_array();
	job.state = xcalloc(1, options->format->state_size);
	result = selection_begin(&options->selection, job.cursor) ? -1 : write_files(&job);
	if (!result && !job.is_unread)
		print_summary(&job);
	staged_files_discard();
	meta_event_clear(&job.held.line);
	free(job.state);
	json_decref(job.caveats);
	json_decref(job.files);
	json_decref(job.summary);
	return result;
}

int export_trace(const struct trace *trace, struct export_options *options)
{
	struct cursor *cursor = cursor_open(trace, options->format->thread_data_size);
	int result;

	if (!cursor)
		return -1;
	result = export_cursor(cursor, options);
	cursor_close(cursor);
	return result;
}
