// SPDX-License-Identifier: MIT
/* The two files may end at different points. What both cover is exported as a cut. */
#include "recover/salvage.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/lines.h"
#include "export/export.h"
#include "read/names.h"
#include "read/output.h"
#include "read/problem.h"

struct salvage {
	struct export_salvage export; /* first, for judge() */
	struct replay *trace;
	struct qbdt_error error; /* at the end of the trace */
	json_t *failure; /* the recorder's words, in a .meta that has no end */
	uint64_t instructions, syscalls; /* that can be read */
	uint64_t limit, kept_syscalls;
	uint64_t time_ns; /* the latest in a line that is kept */
};

struct replay *salvage_open(const char *path)
{
	struct replay *trace = replay_open_interrupted(path, export_qbdt.thread_data_size);

	if (!trace || !trace->is_x64dbg)
		return trace;
	report_error("%s is an x64dbg recording, and only QBDT can be recovered", path);
	report_hint("'tiptoe export --format x64dbg' writes what can be read of it");
	replay_close(trace);
	return NULL;
}

/* With the replay's own reader, as another would see more of a file that is still growing. */
static int measure_trace(struct salvage *salvage)
{
	struct qbdt_reader *reader = salvage->trace->input.qbdt;
	struct qbdt_error *error = &salvage->error;
	const struct qbdt_record *record;

	while ((record = qbdt_reader_next(reader)))
		salvage->syscalls += record->kind == QBDT_SVC;
	salvage->instructions = qbdt_reader_tell(reader);
	*error = *qbdt_reader_error(reader);
	input_rewind(&salvage->trace->input);
	if (!error->code || error->code == QBDT_ERROR_TRUNCATED ||
	    error->code == QBDT_ERROR_DAMAGED)
		return 0;
	report_error("%s: %s", salvage->trace->path, error->message);
	return report_hint("%s", problem_way_out(error));
}

/* Lines come in order, so one at `n` shows that none is missing before that instruction. */
static int measure_meta(struct salvage *salvage, uint64_t *reach)
{
	struct meta_file file = { .stream = replay_reopen_meta(salvage->trace) };
	struct meta_line line = {};

	if (!file.stream)
		return -1;
	*reach = 0;
	while (meta_read(&file, &line, false))
		if (line.type == META_END)
			*reach = UINT64_MAX;
		else if (line.type == META_FAILURE && !salvage->failure)
			salvage->failure = json_sprintf("the recorder failed: %s",
							meta_get_text(line.json, "message"));
		else if (line.n > *reach)
			*reach = line.n;
	meta_close(&file);
	return 0;
}

static void note_time(struct salvage *salvage, const json_t *line, const char *key)
{
	if (meta_get_number(line, key) <= salvage->time_ns)
		return;
	salvage->time_ns = meta_get_number(line, key);
	json_put(salvage->export.end, "time_ns", json_count(salvage->time_ns));
}

static enum export_verdict judge_event(struct salvage *salvage, const struct meta_line *line)
{
	const uint64_t room = salvage->limit - line->n;

	if (line->n > salvage->limit)
		return EXPORT_STOP;
	/* These announce an instruction. */
	if (!room &&
	    (line->type == META_CHUNK || line->type == META_RESUME || line->type == META_HIT ||
	     (line->type == META_THREAD && salvage->instructions)))
		return EXPORT_SKIP;
	if (line->type == META_CHUNK && meta_get_number(line->json, "count") > room)
		json_put(line->json, "count", json_count(room));
	note_time(salvage, line->json, line->type == META_CHUNK ? "end_ns" : "time_ns");
	return EXPORT_KEEP;
}

static bool keeps_syscall(const struct salvage *salvage, const struct replay_item *item)
{
	const json_t *recording = salvage->trace->recording;

	return item->record->n < salvage->limit || !recording ||
	       meta_get_flag(item->syscall, "alone") ||
	       (item->syscall && !strcmp(meta_get_text(recording, "engine"), "syscalls"));
}

static enum export_verdict judge(struct export_salvage *export, const struct replay_item *item)
{
	struct salvage *salvage = (struct salvage *)export;

	if (item->event)
		return judge_event(salvage, item->event);
	if (item->record->kind == QBDT_INST && item->record->n >= salvage->limit)
		return EXPORT_STOP;
	if (item->record->kind != QBDT_SVC)
		return EXPORT_KEEP;
	if (!keeps_syscall(salvage, item))
		return EXPORT_STOP;
	salvage->kept_syscalls++;
	note_time(salvage, item->syscall, "time_ns");
	return EXPORT_KEEP;
}

static json_t *describe_cause(const struct salvage *salvage)
{
	const struct replay *trace = salvage->trace;
	const char *state = salvage->error.code == QBDT_ERROR_DAMAGED ? "damaged" : "cut short";
	json_t *text;
	char *ending;

	if (salvage->failure)
		return json_incref(salvage->failure);
	if (!salvage->error.code)
		return json_string("the trace was finished, but its .meta is incomplete");
	if (!trace->ending)
		return json_sprintf("the file was %s, and the recorder left no reason", state);
	ending = describe_ending(trace);
	text = strcmp(meta_get_text(trace->ending, "reason"), "error") != 0 ?
		       json_sprintf("the file was %s after it was written (its end: %s)", state,
				    ending) :
		       json_string(ending);
	free(ending);
	return text;
}

static int write_cut(struct salvage *salvage, const char *output, json_t *message)
{
	static const char *const lasting[] = { "lost", "dropped" };
	json_t *ending = salvage->trace->ending;
	/* With a count, the .meta also explains reads of what a racing thread wrote past the end. */
	struct export_options options = { .format = &export_qbdt,
					  .output = output,
					  .selection = { .count = UINT64_MAX - 1 },
					  .salvage = &salvage->export };
	json_t *end =
		json_pack("{ss ss sO}", "type", "end", "reason", "recovered", "message", message);
	int result;

	for (size_t i = 0; i < ARRAY_SIZE(lasting); i++)
		if (meta_has(ending, lasting[i]))
			json_object_set(end, lasting[i], json_object_get(ending, lasting[i]));
	salvage->export.end = end;
	result = export_replay(salvage->trace, &options);
	json_decref(end);
	return result;
}

static int copy_trace(const struct replay *trace, const char *output)
{
	struct staged_file *file = staged_file_open(output, trace->path);
	char bytes[1 << 16];
	ssize_t size = 0;

	if (!file)
		return -1;
	for (off_t at = 0;
	     !ferror(file->stream) && (size = pread(trace->input.fd, bytes, sizeof(bytes), at)) > 0;
	     at += size)
		fwrite(bytes, 1, size, file->stream);
	return size < 0 ? report_error("cannot read %s: %m", trace->path) : 0;
}

/* All but `file` lines, and a torn one after the `end`. */
static bool is_copied(const char *text, bool has_newline)
{
	json_t *line;
	bool copied;

	if (has_newline && !strstr(text, "\"file\""))
		return true;
	line = json_loads(text, 0, NULL);
	copied = line ? strcmp(meta_get_text(line, "type"), "file") != 0 : has_newline;
	json_decref(line);
	return copied;
}

/* The other traces have new names. */
static int copy_meta(const struct replay *trace, const char *path, json_t *files)
{
	struct staged_file *file = staged_file_open(path, trace->path);
	FILE *input = file ? replay_reopen_meta(trace) : NULL;
	char *text = NULL;
	size_t capacity = 0;
	int result;

	if (!input)
		return -1;
	for (ssize_t length; (length = getline(&text, &capacity, input)) > 0;)
		if (is_copied(text, text[length - 1] == '\n'))
			fprintf(file->stream, "%s%s", text, text[length - 1] == '\n' ? "" : "\n");
	for (size_t i = 0; i < json_array_size(files); i++)
		line_write(file->stream, json_incref(json_array_get(files, i)));
	result = ferror(input) ? report_error("cannot read %s: %m", trace->meta_path) : 0;
	free(text);
	fclose(input);
	return result;
}

static int write_copy(struct salvage *salvage, const char *output)
{
	const struct replay *trace = salvage->trace;
	char *meta = xasprintf("%s" META_SUFFIX, output);
	bool failed = copy_trace(trace, output) ||
		      (trace->recording ? copy_meta(trace, meta, salvage->export.files) :
					  staged_file_remove(meta, trace->path)) ||
		      staged_files_commit();

	staged_files_discard();
	free(meta);
	salvage->kept_syscalls = salvage->syscalls;
	return failed ? -1 : 0;
}

json_t *salvage_write(struct replay *trace, const char *output, json_t *files)
{
	struct salvage salvage = { .export = { .judge = judge, .files = files }, .trace = trace };
	uint64_t reach = UINT64_MAX;
	json_t *message = NULL;

	if (measure_trace(&salvage) || (trace->recording && measure_meta(&salvage, &reach)))
		return NULL;
	salvage.limit = reach < salvage.instructions ? reach : salvage.instructions;
	if (salvage.error.code || reach != UINT64_MAX)
		message = describe_cause(&salvage);
	json_decref(salvage.failure);
	if (message ? write_cut(&salvage, output, message) : write_copy(&salvage, output)) {
		json_decref(message);
		return NULL;
	}
	return json_pack("{ss so so sb so* sb so so so so}", "type", "file", "input",
			 export_text(trace->path), "output", export_text(output), "was_whole",
			 !message, "message", message, "has_meta", !!trace->recording,
			 "instructions", json_count(salvage.limit), "syscalls",
			 json_count(salvage.kept_syscalls), "instructions_left_out",
			 json_count(salvage.instructions - salvage.limit), "syscalls_left_out",
			 json_count(salvage.syscalls - salvage.kept_syscalls));
}
