// SPDX-License-Identifier: MIT
/* The two files may end at different points. What both cover is exported as a cut. */
#include "recover/salvage.h"

#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "export/export.h"
#include "print/event_names.h"
#include "print/output.h"
#include "print/progress.h"
#include "trace/meta_writer.h"
#include "trace/problem.h"
#include "util/alloc.h"
#include "util/text.h"

struct salvage {
	struct export_salvage export; /* first, for judge() */
	struct cursor *cursor;
	struct qbdt_error error; /* at the end of the trace */
	char *failure; /* the recorder's words, in a .meta that has no end */
	uint64_t instructions, syscalls; /* that can be read */
	uint64_t kept_syscalls;
};

const struct trace *salvage_open(const char *path)
{
	const struct trace *trace =
		trace_open(path, &(struct trace_options){ .is_interrupted = true,
							  .show_progress = progress_show });

	if (!trace || trace_can(trace, TRACE_IS_QBDT))
		return trace;
	report_error("%s is an %s recording, and only QBDT and logs can be recovered", path,
		     trace->backend->name);
	report_hint("'tiptoe export --format %s' writes what can be read of it",
		    trace->backend->name);
	trace_close(trace);
	return NULL;
}

/* With the cursor's own reader, as another would see more of a file that is still growing. */
static int measure_trace(struct salvage *salvage)
{
	const struct trace_backend *backend = salvage->cursor->trace->backend;
	struct qbdt_error *error = &salvage->error;
	void *reader = salvage->cursor->reader;
	const struct qbdt_record *record;

	while ((record = backend->next(reader)))
		salvage->syscalls += record->kind == QBDT_SVC;
	salvage->instructions = backend->tell(reader);
	*error = *backend->error(reader);
	backend->rewind(reader);
	if (!error->code || error->code == QBDT_ERROR_TRUNCATED ||
	    error->code == QBDT_ERROR_DAMAGED)
		return 0;
	report_error("%s: %s", salvage->cursor->trace->path, error->message);
	return report_hint("%s", problem_way_out(error));
}

/* Lines come in order, so one at `n` shows that none is missing before that instruction. */
static uint64_t measure_meta(struct salvage *salvage)
{
	struct meta_event line = {};
	struct meta_reader reader;
	uint64_t reach = 0;

	meta_reader_open(&reader, salvage->cursor->trace->meta_fd);
	while (meta_read(&reader, &line, NULL))
		if (line.type == META_END)
			reach = UINT64_MAX;
		else if (line.type == META_FAILURE && !salvage->failure)
			salvage->failure = xasprintf("the recorder failed: %s", line.failure);
		else if (line.n > reach)
			reach = line.n;
	meta_reader_close(&reader);
	return reach;
}

static void note_time(struct salvage *salvage, uint64_t time_ns)
{
	if (time_ns > salvage->export.end.time_ns.value)
		salvage->export.end.time_ns = OPTIONAL(time_ns);
}

static enum export_verdict judge_event(struct salvage *salvage, const struct meta_event *line)
{
	if (line->n > salvage->export.limit)
		return EXPORT_STOP;
	/* These announce an instruction. */
	if (line->n == salvage->export.limit &&
	    (line->type == META_CHUNK || line->type == META_RESUME || line->type == META_HIT ||
	     (line->type == META_THREAD && salvage->instructions)))
		return EXPORT_SKIP;
	note_time(salvage, line->type == META_CHUNK ? line->chunk.end_ns : line->time_ns.value);
	return EXPORT_KEEP;
}

static bool keeps_syscall(const struct salvage *salvage, const struct cursor_item *item)
{
	const struct trace *trace = salvage->cursor->trace;

	return item->record->n < salvage->export.limit || !trace->has_meta ||
	       item->syscall->is_alone || (item->syscall->type && trace->is_syscalls_only);
}

static enum export_verdict judge(struct export_salvage *export, const struct cursor_item *item)
{
	struct salvage *salvage = (struct salvage *)export;

	if (item->event)
		return judge_event(salvage, item->event);
	if (item->record->kind == QBDT_INST && item->record->n >= salvage->export.limit)
		return EXPORT_STOP;
	if (item->record->kind != QBDT_SVC)
		return EXPORT_KEEP;
	if (!keeps_syscall(salvage, item))
		return EXPORT_STOP;
	salvage->kept_syscalls++;
	note_time(salvage, item->syscall->time_ns.value);
	return EXPORT_KEEP;
}

/* Printable. The caller frees it. */
static char *describe_cause(const struct salvage *salvage)
{
	const struct cursor *cursor = salvage->cursor;
	const char *state = salvage->error.code == QBDT_ERROR_DAMAGED ? "damaged" : "cut short";
	char *ending, *text;

	if (salvage->failure)
		return xstrdup(salvage->failure);
	if (!salvage->error.code)
		return xstrdup("the trace was finished, but its .meta is incomplete");
	if (!cursor->ending)
		return xasprintf("the file was %s, and the recorder left no reason", state);
	ending = names_describe_ending(cursor);
	if (cursor->ending->end.reason == REASON_ERROR)
		return ending;
	text = xasprintf("the file was %s after it was written (its end: %s)", state, ending);
	free(ending);
	return text;
}

static int write_cut(struct salvage *salvage, const char *output, const char *message)
{
	const struct meta_end *was = &salvage->cursor->trace->ending.end;
	/* With a count, the .meta also explains reads of what a racing thread wrote past the end. */
	const struct trace *trace = salvage->cursor->trace;
	const bool is_log = trace_can(trace, TRACE_IS_REPLAYED) && !trace->is_pending;
	struct export_options options = { .format = is_log ? &export_log : &export_qbdt,
					  .output = output,
					  .selection = { .count = UINT64_MAX - 1 },
					  .salvage = &salvage->export };
	char *raw = text_unescape(xstrdup(message), NULL);
	int result;

	salvage->export.end =
		(struct meta_event){ META_END, .end = { REASON_RECOVERED, .lost = was->lost,
							.dropped = was->dropped, .message = raw } };
	result = export_cursor(salvage->cursor, &options);
	free(raw);
	return result;
}

static int copy_trace(const struct cursor *cursor, const char *output)
{
	struct staged_file *file = staged_file_open(output, cursor->trace->path);
	char bytes[1 << 16];
	ssize_t size = 0;

	if (!file)
		return -1;
	for (off_t at = 0; !ferror(file->stream) &&
			   (size = pread(cursor->trace->fd, bytes, sizeof(bytes), at)) > 0;
	     at += size)
		fwrite(bytes, 1, size, file->stream);
	return size < 0 ? report_error("cannot read %s: %m", cursor->trace->path) : 0;
}

/* The other traces have new names. */
static int copy_meta(const struct trace *trace, const char *path,
		     const struct export_salvage *export)
{
	struct staged_file *file = staged_file_open(path, trace->path);
	struct meta_reader reader;
	int result = 0;

	if (!file)
		return -1;
	meta_reader_open(&reader, trace->meta_fd);
	if (meta_copy_without_files(&reader, file->stream))
		result = report_error("cannot read %s: %m", trace->meta_path);
	meta_reader_close(&reader);
	for (size_t i = 0; i < export->file_count; i++)
		meta_write(&(struct meta_writer){ .stream = file->stream }, &export->files[i]);
	return result;
}

static int write_copy(struct salvage *salvage, const char *output)
{
	const struct cursor *cursor = salvage->cursor;
	char *meta = xasprintf("%s" META_SUFFIX, output);
	bool failed = copy_trace(cursor, output) ||
		      (cursor->trace->has_meta ? copy_meta(cursor->trace, meta, &salvage->export) :
						 staged_file_remove(meta, cursor->trace->path)) ||
		      staged_files_commit();

	staged_files_discard();
	free(meta);
	salvage->kept_syscalls = salvage->syscalls;
	return failed ? -1 : 0;
}

json_t *salvage_write(const struct trace *trace, const char *output, const struct meta_event *files,
		      size_t file_count)
{
	struct salvage salvage = { { judge, .files = files, .file_count = file_count },
				   .cursor = cursor_open(trace, export_qbdt.thread_data_size) };
	json_t *summary = NULL;
	char *message = NULL;
	uint64_t reach, limit;

	if (!salvage.cursor || measure_trace(&salvage))
		goto out;
	reach = trace->has_meta ? measure_meta(&salvage) : UINT64_MAX;
	salvage.export.limit = limit = MIN(reach, salvage.instructions);
	if (salvage.error.code || reach != UINT64_MAX)
		message = describe_cause(&salvage);
	if (message ? write_cut(&salvage, output, message) : write_copy(&salvage, output))
		goto out;
	summary = json_pack("{ss so so sb ss* sb so so so so}", "type", "file", "input",
			    export_text(trace->path), "output", export_text(output), "was_whole",
			    !message, "message", message, "has_meta", trace->has_meta,
			    "instructions", json_count(limit), "syscalls",
			    json_count(salvage.kept_syscalls), "instructions_left_out",
			    json_count(salvage.instructions - limit), "syscalls_left_out",
			    json_count(salvage.syscalls - salvage.kept_syscalls));
out:
	free(message);
	free(salvage.failure);
	cursor_close(salvage.cursor);
	return summary;
}
