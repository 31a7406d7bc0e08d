// SPDX-License-Identifier: MIT
#include "read/replay.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/version.h"
#include "layout.h"
#include "read/arrival.h"
#include "read/cpu.h"
#include "read/output.h"
#include "read/problem.h"
#include "read/progress.h"
#include "read/symbol_files.h"

#define ITEMS_PER_PROGRESS 65536
#define MAX_THREADS 131072

/* Of the lines that stay in memory: those kept as JSON, and symbols and maps. */
#define MAX_KEPT_JSON (16 << 20)
#define MAX_KEPT_PLACES (128 << 20)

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
	if (!trace->meta_is_damaged)
		report_warning("%s is damaged at line %" PRIu64 " (byte offset %" PRIu64
			       "): %s; the rest of it is ignored",
			       trace->meta_path, trace->meta.line_number, trace->meta.offset,
			       problem);
	trace->meta_is_damaged = true;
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

/* Symbols are needed before their lines are due, to name the target of a call. False if too big. */
static bool read_summary(struct replay *trace)
{
	struct meta_line line = {};
	uint64_t kept[2] = {};

	while (meta_read(&trace->meta, &line, true)) {
		bool is_place = line.type == META_SYMBOL || line.type == META_MAP;

		kept[is_place] += trace->meta.next_offset - trace->meta.offset;
		if (kept[false] > MAX_KEPT_JSON || kept[true] > MAX_KEPT_PLACES) {
			meta_line_clear(&line);
			return false;
		}
		if (line.type == META_FILE) {
			json_object_del(line.json, "type");
			json_array_append(trace->files, line.json);
		} else if (line.type == META_END && !trace->ending) {
			trace->ending = json_incref(line.json);
		} else {
			places_learn(&trace->places, &line, trace->meta.offset);
		}
	}
	return true;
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
	if (!read_summary(trace))
		return "it lists more than 16 MiB of modules and files, or 128 MiB of symbols and maps";
	if (meta_has(trace->ending, "file_size") && !cut_off &&
	    meta_get_number(trace->ending, "file_size") != file.file_size)
		return "it belongs to another trace (the file's size differs)";
	return NULL;
}

/* Beside a link, or else beside the trace that it leads to. */
static char *find_meta(const char *path)
{
	char *beside = xasprintf("%s" META_SUFFIX, path), *real;
	struct stat link;

	if (lstat(path, &link) || !S_ISLNK(link.st_mode) || !access(beside, F_OK) ||
	    !(real = realpath(path, NULL)))
		return beside;
	free(beside);
	beside = xasprintf("%s" META_SUFFIX, real);
	free(real);
	return beside;
}

static void open_meta(struct replay *trace, bool expects_cut)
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
	if (!trace->ending && !expects_cut && (!trace->meta.problem[0] || trace->meta.cut_short))
		report_warning("%s ends early: the recording is still running, or was cut off "
			       "and needs 'tiptoe recover'",
			       trace->meta_path);
	trace->follows_outside = !strcmp(meta_get_text(trace->recording, "outside"), "follow");
	trace->is_ordered = meta_get_flag(trace->recording, "ordered");
	meta_rewind(&trace->meta);
	read_ahead(trace);
}

static struct replay *open_trace(const char *path, size_t thread_data_size, bool expects_cut)
{
	struct replay *trace;
	struct input input;

	if (input_open(&input, path))
		return NULL;
	trace = xcalloc(1, sizeof(*trace));
	*trace = (struct replay){
		.path = path,
		.header = input.qbdt ? qbdt_reader_header(input.qbdt) : x64dbg_header(input.x64dbg),
		.is_x64dbg = input.x64dbg,
		.files = json_array(),
		.input = input,
		.is_ordered = input.x64dbg,
		.meta_path = find_meta(path),
		.undecoded_n = UINT64_MAX,
		.thread_data_size = thread_data_size,
	};
	trace->arch = input.qbdt ? arch_by_qbdt_id(trace->header->arch) : x64dbg_arch(input.x64dbg);
	STAILQ_INIT(&trace->threads);
	places_init(&trace->places);
	if (input.qbdt)
		open_meta(trace, expects_cut);
	trace->arch = cpu_dialect(trace->arch, json_object_get(trace->recording, "cpu"));
	if (STAILQ_EMPTY(&trace->places.modules))
		places_learn_header(&trace->places, &trace->header->module);
	if (symbol_files_apply(trace)) {
		replay_close(trace);
		return NULL;
	}
	places_settle(&trace->places);
	places_map_before(&trace->places, 0);
	return trace;
}

struct replay *replay_open(const char *path, size_t thread_data_size)
{
	return open_trace(path, thread_data_size, false);
}

struct replay *replay_open_interrupted(const char *path, size_t thread_data_size)
{
	return open_trace(path, thread_data_size, true);
}

void replay_close(struct replay *trace)
{
	tdestroy(trace->threads_by_tid, free);
	meta_line_clear(&trace->ahead);
	meta_line_clear(&trace->event);
	meta_line_clear(&trace->syscall);
	meta_close(&trace->meta);
	free(trace->meta_path);
	json_decref(trace->files);
	json_decref(trace->ending);
	json_decref(trace->recording);
	places_free(&trace->places);
	input_close(&trace->input);
	free(trace);
}

static int compare_tids(const void *left, const void *right)
{
	const struct replay_thread *a = left, *b = right;

	return a->tid < b->tid ? -1 : a->tid > b->tid;
}

static struct replay_thread *find_thread(struct replay *trace, uint64_t tid)
{
	struct replay_thread key = { .tid = tid }, **found, *thread;

	found = tfind(&key, &trace->threads_by_tid, compare_tids);
	if (found)
		return trace->last_thread = *found;
	if (++trace->thread_count > MAX_THREADS)
		qbdt_fail(&trace->input.error, QBDT_ERROR_LIMIT,
			  trace->waiting ? trace->waiting->offset : 0,
			  "the trace has more than %d threads", MAX_THREADS);
	thread = xcalloc(1, sizeof(*thread) + trace->thread_data_size);
	thread->tid = tid;
	thread->data = thread + 1;
	thread->since = NOT_CONCURRENT;
	thread->arrival = ARRIVED_AT_START;
	if (!tsearch(thread, &trace->threads_by_tid, compare_tids))
		out_of_memory();
	STAILQ_INSERT_TAIL(&trace->threads, thread, link);
	return trace->last_thread = thread;
}

static inline struct replay_thread *thread_of(struct replay *trace, uint64_t tid)
{
	if (trace->last_thread && trace->last_thread->tid == tid)
		return trace->last_thread;
	return find_thread(trace, tid);
}

static uint64_t since_of(const struct replay *trace, const json_t *line)
{
	return trace->meta.has_since && meta_has(line, "since") ? meta_get_number(line, "since") :
								  NOT_CONCURRENT;
}

static void note_chunk(struct replay *trace, const struct meta_line *line)
{
	struct replay_thread *thread = thread_of(trace, line->tid);

	thread->since = since_of(trace, line->json);
	thread->chunk_end = line->n + meta_get_number(line->json, "count");
}

/* @line is the item's own, or NULL. */
static void note_order(const struct replay *trace, struct replay_item *item, const json_t *line)
{
	/* QBDT alone says nothing about the order between threads. */
	item->since = item->meta_covers || trace->is_ordered ? item->thread->since : 0;
	if (line)
		item->since = MIN(item->since, since_of(trace, line));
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
		places_map_before(&trace->places, trace->meta.next_offset);
	if (type == META_CHUNK)
		note_chunk(trace, line);
	if (type == META_THREAD_NAME && strlen(meta_get_text(line->json, "name")) < MAX_THREAD_NAME)
		snprintf(thread_of(trace, line->tid)->name, MAX_THREAD_NAME, "%s",
			 meta_get_text(line->json, "name"));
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
		.since = NOT_CONCURRENT,
		.undecoded = is_inst && record->n == trace->undecoded_n,
		.meta_covers = trace->ahead.json || trace->meta_status == META_IS_WHOLE,
	};
	if (record->kind != QBDT_THREAD && record->kind != QBDT_CODE && record->kind != QBDT_IMAGE)
		item->thread = thread_of(trace, record->tid);
	if (is_inst && trace->is_x64dbg) {
		item->undecoded = x64dbg_extras(trace->input.x64dbg)->is_incomplete;
		item->words = x64dbg_extras(trace->input.x64dbg)->entries;
	}
	if (is_inst)
		arrival_note_inst(item);
	else if (item->thread)
		arrival_note_record(trace->arch, item);
	if ((record->kind == QBDT_SVC || (is_inst && record->inst.svc)) &&
	    holds_syscall(trace, trace->syscalls - 1))
		item->syscall = trace->syscall.json;
	/* A chunk that is not concurrent may have no line. */
	if (is_inst && record->n >= item->thread->chunk_end)
		item->thread->since = NOT_CONCURRENT;
	if (item->thread)
		note_order(trace, item, item->syscall);
	trace->waiting = NULL;
	return item;
}

const struct replay_item *replay_next(struct replay *trace)
{
	const struct qbdt_record *record = trace->waiting;

	if (trace->input.error.code)
		return NULL;
	if (!record)
		record = trace->waiting = input_next(&trace->input);
	if (!(++trace->items % ITEMS_PER_PROGRESS))
		input_show_progress(&trace->input);
	if (record)
		trace->syscalls = record->syscalls + (record->kind == QBDT_SVC);
	else
		progress_clear();
	while (line_is_due(trace, record)) {
		if (take_line(trace)) {
			trace->item = (struct replay_item){
				.event = &trace->event,
				.thread = thread_of(trace, trace->event.tid),
				.meta_covers = true,
			};
			note_order(trace, &trace->item, trace->event.json);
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
	STAILQ_FOREACH(thread, &trace->threads, link) {
		thread->arrival = ARRIVED_AT_START;
		thread->since = NOT_CONCURRENT;
	}
}

/* Goes to a line before those of instruction @n, unless the line ahead is nearer. */
static void approach_in_meta(struct replay *trace, uint64_t n, bool may_be_behind)
{
	struct meta_mark mark = meta_mark_before(&trace->meta, n);

	if (trace->meta_status < META_IS_PARTIAL ||
	    (!may_be_behind && (!trace->ahead.json || mark.offset <= trace->meta.offset)))
		return;
	meta_line_clear(&trace->syscall);
	meta_go_to(&trace->meta, &mark);
	places_map_before(&trace->places, mark.offset);
	read_ahead(trace);
}

bool replay_skip_to(struct replay *trace, uint64_t n)
{
	approach_in_meta(trace, n, n <= replay_tell(trace));
	restart_threads(trace);
	while (trace->ahead.json && trace->ahead.n < n)
		take_line(trace);
	return input_seek(&trace->input, n);
}

void replay_rewind(struct replay *trace)
{
	approach_in_meta(trace, 0, true);
	restart_threads(trace);
	input_rewind(&trace->input);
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

const struct arch_syscall *replay_known_syscall(const struct replay *trace, uint64_t number)
{
	return trace->header->os == QBDT_OS_DARWIN ? NULL : arch_syscall(trace->arch, number);
}

FILE *replay_reopen_meta(const struct replay *trace)
{
	FILE *stream = fopen(trace->meta_path, "re");

	if (!stream)
		report_error("cannot open %s again: %m", trace->meta_path);
	return stream;
}

bool replay_may_have_races(const struct replay *trace)
{
	return trace->meta.has_since || (trace->meta_status != META_IS_WHOLE && !trace->is_ordered);
}

bool replay_has_instructions(const struct replay *trace)
{
	struct qbdt_error error;
	struct qbdt_reader *scout = qbdt_reader_open(trace->input.fd, &error);
	bool found = !scout || qbdt_reader_seek(scout, 0);

	qbdt_reader_close(scout);
	return found;
}

uint64_t replay_tell(const struct replay *trace)
{
	return input_tell(&trace->input);
}

struct qbdt_progress replay_progress(const struct replay *trace)
{
	return input_progress(&trace->input);
}

const struct qbdt_error *replay_error(const struct replay *trace)
{
	return input_error(&trace->input);
}

int replay_report_problem(const struct replay *trace)
{
	const struct qbdt_error *error = replay_error(trace);

	if (!error->code)
		return 0;
	output_flush();
	if (error->code != QBDT_ERROR_TRUNCATED)
		return problem_report(trace->path, error);
	report_warning("%s is truncated: %s (byte offset %" PRIu64 "); read the %" PRIu64
		       " instructions before that",
		       trace->path, error->message, error->offset, replay_tell(trace));
	report_hint("%s", problem_way_out(error));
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
