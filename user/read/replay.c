// SPDX-License-Identifier: MIT
#include "read/replay.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/version.h"
#include "qbdt_index.h"
#include "read/arrival.h"
#include "read/output.h"

#define META_SUFFIX ".meta"

/* Opening a named pipe must not wait for a writer. */
#define OPEN_FLAGS (O_RDONLY | O_CLOEXEC | O_NONBLOCK)

const char *replay_way_out(const struct qbdt_error *error)
{
	switch (error->code) {
	case QBDT_ERROR_EMPTY:
		return "nothing was recorded or copied into it; record or copy it again";
	case QBDT_ERROR_FOREIGN:
		return "name a file that 'tiptoe record' wrote, and unpack it if it is in an archive";
	case QBDT_ERROR_UNSUPPORTED:
		return "if a later tiptoe wrote it, read it with that; otherwise copy it again";
	case QBDT_ERROR_TRUNCATED:
		return "if it is a copy, copy it again; otherwise the recording was cut off or is still running";
	case QBDT_ERROR_DAMAGED:
		return "copy it again from where it was recorded, or record again";
	case QBDT_ERROR_LIMIT:
		return "the file is damaged or past this reader's limits; record less at a time";
	case QBDT_ERROR_USAGE:
		return "name the trace itself, not its directory; save a pipe's contents to a file first";
	default:
		return "check the file and the disk that it is on";
	}
}

static int report_failure(const char *path, const struct qbdt_error *error)
{
	const char *suffix = strrchr(path, '.');

	if (error->code == QBDT_ERROR_USAGE)
		report_error("%s: %s", path, error->message);
	else
		report_error("%s: %s%s (byte offset %" PRIu64 ")", path,
			     error->code == QBDT_ERROR_TRUNCATED ? "truncated: " : "",
			     error->message, error->offset);
	if (error->code == QBDT_ERROR_FOREIGN && suffix && !strcmp(suffix, META_SUFFIX))
		return report_hint("a .meta is read along with its trace; name %.*s",
				   (int)(suffix - path), path);
	return report_hint("%s", replay_way_out(error));
}

uint64_t replay_tell(const struct replay *trace)
{
	return qbdt_reader_tell(trace->reader);
}

struct qbdt_progress replay_progress(const struct replay *trace)
{
	return qbdt_reader_progress(trace->reader);
}

const struct qbdt_error *replay_error(const struct replay *trace)
{
	return qbdt_reader_error(trace->reader);
}

int replay_report_problem(const struct replay *trace)
{
	const struct qbdt_error *error = replay_error(trace);

	if (!error->code)
		return 0;
	output_flush();
	if (error->code != QBDT_ERROR_TRUNCATED)
		return report_failure(trace->path, error);
	report_warning("%s is truncated: %s (byte offset %" PRIu64 "); read the %" PRIu64
		       " instructions before that",
		       trace->path, error->message, error->offset, replay_tell(trace));
	report_hint("%s", replay_way_out(error));
	return 0;
}

json_t *replay_problem_json(const struct replay *trace)
{
	const struct qbdt_error *error = replay_error(trace);
	const char *kind = error->code == QBDT_ERROR_TRUNCATED ? "truncated" :
			   error->code == QBDT_ERROR_DAMAGED   ? "damaged" :
								 "unreadable";

	if (!error->code)
		return NULL;
	return json_pack("{ss ss so}", "kind", kind, "message", error->message, "offset",
			 json_count(error->offset));
}

const char *replay_meta_status(const struct replay *trace)
{
	static const char *const names[] = { "absent", "ignored", "partial", "whole" };

	return names[trace->meta_status];
}

static void forget_summary(struct replay *trace)
{
	json_decref(trace->ending);
	trace->ending = NULL;
	json_array_clear(trace->files);
}

static void ignore_meta(struct replay *trace, const char *reason)
{
	report_warning("ignoring %s: %s", trace->meta_path, reason);
	trace->meta_status = META_IS_IGNORED;
	json_decref(trace->recording);
	trace->recording = NULL;
	forget_summary(trace);
	places_free(&trace->places);
	places_init(&trace->places);
}

/* Gives up on the rest of the .meta. */
static void distrust_meta(struct replay *trace, const char *problem)
{
	output_flush();
	report_warning("%s is damaged at line %" PRIu64 " (byte offset %" PRIu64
		       "): %s; the rest of it is ignored",
		       trace->meta_path, trace->meta.line_number, trace->meta.offset, problem);
	trace->meta_status = META_IS_PARTIAL;
	meta_line_clear(&trace->ahead);
	forget_summary(trace);
}

static void read_ahead(struct replay *trace)
{
	while (meta_read(&trace->meta, &trace->ahead, false))
		if (trace->ahead.type >= META_MAP)
			return;
	/* A file that ends early has had its warning. */
	if (trace->meta.problem[0] && !trace->meta.cut_short)
		distrust_meta(trace, trace->meta.problem);
}

/* Symbols are needed before their lines are due, to name the target of a call. */
static void read_summary(struct replay *trace)
{
	struct meta_line line = {};

	while (meta_read(&trace->meta, &line, true)) {
		if (line.type == META_FILE) {
			json_object_del(line.json, "type");
			json_array_append(trace->files, line.json);
		} else if (line.type == META_END && !trace->ending) {
			trace->ending = json_incref(line.json);
		} else {
			places_learn(&trace->places, &line);
		}
	}
}

/* Returns why the .meta is of no use, or NULL. */
static const char *accept_meta(struct replay *trace)
{
	struct qbdt_progress file = replay_progress(trace);
	bool cut_off = trace->header->flags & QBDT_BLOCK_COMPRESSED && !file.has_index;
	struct meta_line first = {};
	bool found = meta_read(&trace->meta, &first, false);
	json_t *head = trace->recording = first.json;

	if (!found || first.type != META_HEAD)
		return "it does not begin as a .meta file does";
	if (meta_get_number(head, "version") != META_VERSION)
		return "it is of another version; read it with the tiptoe that wrote it";
	if (strcmp(meta_get_text(head, "arch"), trace->arch->name) != 0 ||
	    meta_get_number(head, "module_base") != trace->header->module.base)
		return "it belongs to another trace (the architecture or module base differs)";
	read_summary(trace);
	if (meta_has(trace->ending, "file_size") && !cut_off &&
	    meta_get_number(trace->ending, "file_size") != file.file_size)
		return "it belongs to another trace (the file's size differs)";
	return NULL;
}

static void open_meta(struct replay *trace)
{
	int fd = open(trace->meta_path, OPEN_FLAGS);
	const char *reason;
	struct stat file;

	if (fd < 0 && (errno == ENOENT || errno == ENAMETOOLONG))
		return;
	if (fd >= 0 && !(trace->meta.stream = fdopen(fd, "r")))
		out_of_memory();
	if (fd < 0 || fstat(fd, &file))
		reason = strerror(errno);
	else
		reason = S_ISREG(file.st_mode) ? accept_meta(trace) : "it is not a regular file";
	if (reason) {
		ignore_meta(trace, reason);
		return;
	}
	trace->meta_status = trace->ending ? META_IS_WHOLE : META_IS_PARTIAL;
	if (!trace->ending && (!trace->meta.problem[0] || trace->meta.cut_short))
		report_warning("%s ends early: the recording was cut off or is still running",
			       trace->meta_path);
	trace->follows_outside = !strcmp(meta_get_text(trace->recording, "outside"), "follow");
	meta_rewind(&trace->meta);
	read_ahead(trace);
}

struct replay *replay_open(const char *path, size_t thread_data_size)
{
	struct replay *trace;
	struct qbdt_reader *reader;
	struct qbdt_error error;
	int fd = open(path, OPEN_FLAGS);

	if (fd < 0) {
		bool denied = errno == EACCES;

		report_error("cannot open %s: %s", path, strerror(errno));
		report_hint(
			denied ? "run this as the file's owner, or make the file yours with chown" :
				 "name a file that 'tiptoe record' wrote");
		return NULL;
	}
	reader = qbdt_reader_open(fd, &error);
	if (!reader) {
		report_failure(path, &error);
		close(fd);
		return NULL;
	}
	trace = xcalloc(1, sizeof(*trace));
	*trace = (struct replay){
		.path = path,
		.arch = arch_by_qbdt_id(qbdt_reader_header(reader)->arch),
		.header = qbdt_reader_header(reader),
		.reader = reader,
		.files = json_array(),
		.fd = fd,
		.meta_path = xasprintf("%s" META_SUFFIX, path),
		.undecoded_n = UINT64_MAX,
		.thread_data_size = thread_data_size,
	};
	STAILQ_INIT(&trace->threads);
	places_init(&trace->places);
	open_meta(trace);
	if (STAILQ_EMPTY(&trace->places.modules))
		places_learn_header(&trace->places, &trace->header->module);
	return trace;
}

void replay_close(struct replay *trace)
{
	tdestroy(trace->threads_by_tid, free);
	meta_line_clear(&trace->ahead);
	meta_line_clear(&trace->event);
	meta_line_clear(&trace->syscall);
	if (trace->meta.stream)
		fclose(trace->meta.stream);
	free(trace->meta.text);
	free(trace->meta_path);
	json_decref(trace->files);
	json_decref(trace->ending);
	json_decref(trace->recording);
	places_free(&trace->places);
	qbdt_reader_close(trace->reader);
	close(trace->fd);
	free(trace);
}

static int compare_tids(const void *left, const void *right)
{
	const struct replay_thread *a = left, *b = right;

	return a->tid < b->tid ? -1 : a->tid > b->tid;
}

static struct replay_thread *thread_of(struct replay *trace, uint64_t tid)
{
	struct replay_thread key = { .tid = tid }, **found, *thread;

	if (trace->last_thread && trace->last_thread->tid == tid)
		return trace->last_thread;
	found = tfind(&key, &trace->threads_by_tid, compare_tids);
	if (found)
		return trace->last_thread = *found;
	thread = xcalloc(1, sizeof(*thread) + trace->thread_data_size);
	thread->tid = tid;
	thread->data = thread + 1;
	thread->arrival = ARRIVED_AT_START;
	if (!tsearch(thread, &trace->threads_by_tid, compare_tids))
		out_of_memory();
	STAILQ_INSERT_TAIL(&trace->threads, thread, link);
	return trace->last_thread = thread;
}

/* Takes the line ahead. Returns true if it is an event to give out, now in trace->event. */
static bool take_line(struct replay *trace)
{
	enum meta_type type = trace->ahead.type;
	struct meta_line *line = type == META_SYSCALL ? &trace->syscall : &trace->event;

	meta_line_clear(line);
	*line = trace->ahead;
	trace->ahead.json = NULL;
	if (type == META_MAP)
		places_learn(&trace->places, line);
	if (type == META_UNDECODED)
		trace->undecoded_n = line->n;
	read_ahead(trace);
	return type != META_MAP && type != META_SYSCALL && type != META_UNDECODED;
}

static bool holds_syscall(const struct replay *trace, uint64_t index)
{
	return trace->syscall.json && meta_get_number(trace->syscall.json, "index") == index;
}

/* Whether the line ahead comes before @record, or before the end if that is NULL. */
static bool line_is_due(struct replay *trace, const struct qbdt_record *record)
{
	uint64_t n = record ? record->n : replay_tell(trace);

	if (!trace->ahead.json || trace->ahead.n > n)
		return false;
	/* Where there are no instructions, only the count of system calls tells the time. */
	if (record && record->kind == QBDT_SVC && holds_syscall(trace, record->syscalls))
		return false;
	if (trace->ahead.type != META_SYSCALL ||
	    meta_get_number(trace->ahead.json, "index") < trace->syscalls)
		return true;
	if (trace->ahead.n < n)
		distrust_meta(trace, "the trace has no such system call there");
	return false;
}

static const struct replay_item *give_record(struct replay *trace, const struct qbdt_record *record)
{
	struct replay_item *item = &trace->item;
	bool is_inst = record->kind == QBDT_INST;

	*item = (struct replay_item){
		.record = record,
		.undecoded = is_inst && record->n == trace->undecoded_n,
		.meta_covers = trace->ahead.json || trace->meta_status == META_IS_WHOLE,
	};
	if (record->kind != QBDT_THREAD && record->kind != QBDT_CODE && record->kind != QBDT_IMAGE)
		item->thread = thread_of(trace, record->tid);
	if (item->thread)
		arrival_note_record(trace->arch, item);
	if ((record->kind == QBDT_SVC || (is_inst && record->inst.svc)) &&
	    holds_syscall(trace, trace->syscalls - 1))
		item->syscall = trace->syscall.json;
	trace->waiting = NULL;
	return item;
}

const struct replay_item *replay_next(struct replay *trace)
{
	const struct qbdt_record *record = trace->waiting;

	if (!record)
		record = trace->waiting = qbdt_reader_next(trace->reader);
	if (record)
		trace->syscalls = record->syscalls + (record->kind == QBDT_SVC);
	while (line_is_due(trace, record)) {
		if (take_line(trace)) {
			trace->item = (struct replay_item){
				.event = &trace->event,
				.thread = thread_of(trace, trace->event.tid),
				.meta_covers = true,
			};
			arrival_note_event(&trace->item);
			return &trace->item;
		}
	}
	return record ? give_record(trace, record) : NULL;
}

static void restart_threads(struct replay *trace)
{
	struct replay_thread *thread;

	trace->waiting = NULL;
	for (thread = STAILQ_FIRST(&trace->threads); thread; thread = STAILQ_NEXT(thread, link))
		thread->arrival = ARRIVED_AT_START;
}

static void rewind_meta(struct replay *trace)
{
	if (trace->meta_status < META_IS_PARTIAL)
		return;
	meta_line_clear(&trace->syscall);
	meta_rewind(&trace->meta);
	read_ahead(trace);
}

bool replay_skip_to(struct replay *trace, uint64_t n)
{
	if (n <= replay_tell(trace))
		rewind_meta(trace);
	restart_threads(trace);
	if (!qbdt_reader_seek(trace->reader, n))
		return false;
	while (trace->ahead.json && trace->ahead.n < n)
		take_line(trace);
	return true;
}

void replay_rewind(struct replay *trace)
{
	rewind_meta(trace);
	restart_threads(trace);
	qbdt_reader_rewind(trace->reader);
}

struct module *replay_module_called(const struct replay *trace, const char *name)
{
	struct module *module = places_module_called(&trace->places, name);

	if (!module) {
		report_error("%s has no module called '%s'", trace->path, name);
		report_hint("'tiptoe info' lists its modules%s",
			    trace->recording ? "" : "; without its .meta, at most one is known");
	}
	return module;
}

bool replay_has_instructions(const struct replay *trace)
{
	struct qbdt_error error;
	struct qbdt_reader *scout = qbdt_reader_open(trace->fd, &error);
	bool found = !scout || qbdt_reader_seek(scout, 0);

	qbdt_reader_close(scout);
	return found;
}
