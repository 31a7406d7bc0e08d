// SPDX-License-Identifier: MIT
#include "record/writing/trace_writer.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include "arch/cpu.h"
#include "record/targets/android.h"
#include "record/writing/output_files.h"
#include "trace/meta_writer.h"
#include "util/alloc.h"
#include "util/json.h"
#include "util/map.h"
#include "util/version.h"

#define MAX_WORKERS 4

static int cannot_write(const struct trace_writer *writer, const char *suffix, const char *cause)
{
	report_error("cannot write %s%s: %s", writer->path, suffix, cause);
	return report_hint("make room, or name another file with -o; --max-insns keeps a trace "
			   "small; 'tiptoe recover' makes a whole trace of what was written");
}

int trace_writer_meta_failed(const struct trace_writer *writer)
{
	return cannot_write(writer, ".meta", strerror(errno));
}

static const struct qbdt_error *error_of(const struct trace_writer *writer)
{
	return writer->expansion ? expansion_error(writer->expansion) :
				   TRACE_OUTPUT(&writer->output, error);
}

int trace_writer_failed(const struct trace_writer *writer)
{
	if (error_of(writer)->code != QBDT_ERROR_DAMAGED)
		return cannot_write(writer, "", error_of(writer)->message);
	report_error("cannot write %s: %s", writer->path, error_of(writer)->message);
	return report_hint(
		"'tiptoe recover' keeps what came before; --engine step needs no replay");
}

uint64_t trace_writer_size(const struct trace_writer *writer)
{
	return (writer->expansion ? qbdt_writer_totals(writer->expansion->qbdt) :
				    TRACE_OUTPUT(&writer->output, totals))
		.file_size;
}

uint64_t trace_writer_time(const struct trace_writer *writer, uint64_t ns)
{
	return ns > writer->context->start_ns ? ns - writer->context->start_ns : 0;
}

void trace_writer_event(struct trace_writer *writer, const struct writer_thread *thread,
			struct meta_event *event)
{
	event->n = writer->n;
	event->tid = thread->tid;
	meta_write(&writer->meta, event);
}

/* A child has its own, which only the module can tell. */
static json_t *describe_command(const struct trace_writer *writer, const struct tiptoe_chunk *first,
				bool *is_truncated)
{
	const struct tiptoe_string *own = NULL;
	json_t *command = json_array();

	for_each_record(record, first)
		if (record->type == TIPTOE_RECORD_ARGUMENTS)
			own = (const void *)record;
	*is_truncated = own && own->record.flags & TIPTOE_STRING_TRUNCATED;
	for (size_t at = 0, length; own && at < own->length; at += length + 1) {
		length = strnlen(own->text + at, own->length - at);
		json_array_append_new(command, json_from_bytes(own->text + at, length));
	}
	for (char **argument = writer->context->options->command;
	     !first->parent_space && argument && *argument; argument++)
		json_array_append_new(command, json_from_string(*argument));
	return command;
}

static void write_first_line(struct trace_writer *writer, const struct tiptoe_chunk *first,
			     uint64_t module_base)
{
	const struct writer_context *context = writer->context;
	struct utsname system;
	struct meta_event line = { META_HEAD,
				   .head = {
					   .version = META_VERSION,
					   .module_base = module_base,
					   .tiptoe = TIPTOE_VERSION,
					   .arch = context->arch->name,
					   .engine = context->source->engine,
					   .kernel = system.release,
					   .started = context->started,
					   .pid = OPTIONAL(first->pid),
					   .parent_pid = OPTIONAL(first->parent_pid),
					   .cpu = cpu_describe_native(),
					   .is_ordered = context->source->has_instructions &&
							 !context->options->parallel,
				   } };

	line.head.command = describe_command(writer, first, &line.head.is_command_truncated);
	if (locations_have_scope(&context->options->locations))
		line.head.outside = context->options->run_outside ? "run" : "follow";
	uname(&system);
	meta_write(&writer->meta, &line);
	json_decref(line.head.command);
	json_decref(line.head.cpu);
}

/* NULL unless the chunk begins with the module that the trace is named for. The caller frees it. */
static struct stage_map *header_map(const struct writer_context *context,
				    const struct tiptoe_chunk *first)
{
	const struct tiptoe_record *record = (const void *)(first + 1);
	const struct stage_map *map = (const void *)record;

	if (first->size == sizeof(*first))
		return NULL;
	if ((record->type == STAGE_RECORD_MAP && (map->is_program || map->names_trace)) ||
	    (record->type == TIPTOE_RECORD_MAP && record->flags & TIPTOE_MAP_PROGRAM))
		return image_cache_read_map(context->images, context->source, record, false);
	return NULL;
}

static int open_output(struct trace_writer *writer, const struct qbdt_writer_options *options)
{
	const struct writer_context *context = writer->context;
	struct trace_output *output = &writer->output;
	struct qbdt_error error;

	/* What the hardware stepped stays as it was seen. */
	if (context->options->keeps_log) {
		writer->meta.log = output->log = log_writer_open(
			writer->fd, options,
			context->source->has_runs && (!context->has_runs || context->options->last),
			&error);
	} else if (context->has_runs) {
		writer->expansion = expansion_open(writer->path, writer->fd, options);
		output->log = writer->expansion ? writer->expansion->log : NULL;
		return output->log ? 0 : -1;
	} else {
		output->qbdt = qbdt_writer_open(writer->fd, options, &error);
	}
	return output->log || output->qbdt ? 0 : cannot_write(writer, "", error.message);
}

static int open_writer(struct trace_writer *writer, const struct tiptoe_chunk *first)
{
	struct stage_map *map = header_map(writer->context, first);
	char *path = map ? module_path(map) : NULL;
	int cpus = get_nprocs();
	struct qbdt_writer_options options = {
		.version = writer->context->options->qbdt_version,
		.arch = writer->context->arch->qbdt_id,
		.os = writer->context->options->package || android_is_here() ? QBDT_OS_ANDROID :
									       QBDT_OS_LINUX,
		.level = writer->context->options->zstd_level,
		.workers = cpus < MAX_WORKERS ? cpus : MAX_WORKERS,
	};
	int result;

	writer->first_map_taken = map;
	if (map)
		options.module = module_placement(map);
	options.module.name = path;
	write_first_line(writer, first, options.module.base);
	if (map && map->is_program && !module_is_program(map, false)) {
		writer->loader_base_end = ftello(writer->meta.stream) - (off_t)strlen("}\n");
		writer->loader_base_digits = snprintf(NULL, 0, "%" PRIx64, options.module.base);
	}
	if (map)
		modules_add_map(&writer->modules, map);
	result = open_output(writer, &options);
	free(path);
	free(map);
	return result;
}

/* The loader was run, and has mapped the program. Its base ends the first line, and is overwritten. */
int trace_writer_name_for_program(struct trace_writer *writer, const struct stage_map *map)
{
	struct qbdt_module module = module_placement(map);
	const int room = writer->loader_base_digits + 1;
	const off_t at = writer->loader_base_end - room;
	char text[2 * sizeof(module.base) + 2], *path;
	int length = snprintf(text, sizeof(text), "%" PRIx64 "\"", module.base), failed;

	writer->loader_base_end = 0;
	if (length > room)
		return 0;
	memset(text + length, ' ', room - length);
	/* A failure leaves the stream's flag set, or the loader in both files. */
	if (fflush(writer->meta.stream) ||
	    pwrite(fileno(writer->meta.stream), text, room, at) != room)
		return 0;
	module.name = path = module_path(map);
	failed = TRACE_OUTPUT(&writer->output, set_module, &module) ||
		 (writer->expansion && qbdt_writer_set_module(writer->expansion->qbdt, &module));
	free(path);
	return failed;
}

struct trace_writer *trace_writer_open(struct writer_context *context, char *path,
				       const struct tiptoe_chunk *first)
{
	struct trace_writer *writer = xcalloc(1, sizeof(*writer));

	writer->id = first->space;
	writer->pid = first->pid;
	writer->dropped = context->dropped;
	writer->context = context;
	writer->path = path;
	writer->meta.level = context->options->zstd_level;
	writer->modules = (struct modules){ .meta = &writer->meta, .n = &writer->n };
	writer->fd = output_create(path, &writer->meta.stream);
	if (writer->fd >= 0 && !open_writer(writer, first))
		return writer;
	trace_writer_close(writer);
	return NULL;
}

int trace_writer_append(struct trace_writer *writer, struct writer_thread *thread,
			const struct qbdt_record *record)
{
	struct record_observer *observer = trace_writer_observer(writer);

	if (observer)
		observer->see_record(observer, writer, thread, record);
	if (record->kind == QBDT_SVC)
		return TRACE_OUTPUT(&writer->output, append_svc, record->pc, &record->svc);
	return TRACE_OUTPUT(&writer->output, append_record, record);
}

static int flush_meta(struct trace_writer *writer)
{
	if (fflush(writer->meta.stream))
		return trace_writer_meta_failed(writer);
	writer->meta_size = ftello(writer->meta.stream);
	return 0;
}

int trace_writer_flush(struct trace_writer *writer)
{
	if (!writer->unflushed)
		return 0;
	writer->unflushed = false;
	meta_writer_flush(&writer->meta);
	if (flush_meta(writer))
		return -1;
	return TRACE_OUTPUT(&writer->output, flush) ? trace_writer_failed(writer) : 0;
}

/* A trace that fills its blocks by itself is left to it, and nothing waits for its workers. */
int trace_writer_flush_if_idle(struct trace_writer *writer)
{
	const bool has_grown =
		writer->output.qbdt && trace_writer_size(writer) != writer->flushed_size;
	const bool is_due = writer->is_waiting || writer->expansion;

	meta_writer_flush(&writer->meta);
	if (writer->n != writer->flushed_n)
		meta_write(&writer->meta, &(struct meta_event){ META_PROGRESS, .n = writer->n });
	if (flush_meta(writer) || (is_due && !has_grown && trace_writer_flush(writer)))
		return -1;
	writer->is_waiting = writer->unflushed;
	writer->flushed_size = trace_writer_size(writer);
	writer->flushed_n = writer->n;
	return 0;
}

static struct meta_end describe_death(const struct trace_writer *writer)
{
	const struct tiptoe_signal *signal = &writer->fatal_signal;
	const bool is_fault = signal->record.flags & TIPTOE_SIGNAL_FAULT;

	return (struct meta_end){ REASON_SIGNAL,
				  .signal = optional_if(WIFSIGNALED(writer->wait_status),
							WTERMSIG(writer->wait_status)),
				  .tid = optional_if(is_fault, writer->fatal_tid),
				  .pc = optional_if(is_fault, signal->pc),
				  .addr = optional_if(is_fault, signal->addr) };
}

static struct meta_end describe_end(const struct trace_writer *writer,
				    const struct meta_end *cut_short)
{
	if (map_count(&writer->threads) || writer->has_unseen_threads)
		return *cut_short;
	switch (writer->end) {
	case TIPTOE_THREAD_EXITED:
		if (!WIFEXITED(writer->wait_status))
			return describe_death(writer);
		return (struct meta_end){ REASON_EXIT,
					  .status = OPTIONAL(WEXITSTATUS(writer->wait_status)) };
	case TIPTOE_THREAD_EXECED:
		return (struct meta_end){ .reason = REASON_EXEC };
	case TIPTOE_THREAD_EXECED_32_BIT:
		return (struct meta_end){ .reason = REASON_EXEC_32_BIT };
	case TIPTOE_THREAD_LEFT_CGROUP:
		return (struct meta_end){ .reason = REASON_LEFT_CGROUP };
	case TIPTOE_THREAD_MET_UPROBE:
		return (struct meta_end){ .reason = REASON_UPROBE };
	default:
		return *cut_short;
	}
}

static int finish_output(struct trace_writer *writer)
{
	/* A write that waits may go in the log. */
	meta_writer_flush(&writer->meta);
	return writer->expansion ? expansion_finish(writer->expansion) :
				   TRACE_OUTPUT(&writer->output, finish);
}

json_t *trace_writer_finish(struct trace_writer *writer, const struct meta_end *cut_short)
{
	const struct source_status *status = &writer->context->source->status;
	bool already_failed = error_of(writer)->code != QBDT_OK;
	bool failed = finish_output(writer);
	struct meta_event line = { META_END, .n = writer->n,
				   .time_ns = OPTIONAL(trace_writer_time(writer, writer->end_ns)),
				   .end = describe_end(writer, cut_short) };

	if (failed)
		line.end = (struct meta_end){ REASON_ERROR, .message = error_of(writer)->message };
	line.end.counted = OPTIONAL(writer->counted);
	line.end.interpreted = OPTIONAL(writer->interpreted);
	line.end.file_size = OPTIONAL(trace_writer_size(writer));
	line.end.waits = OPTIONAL(status->waits);
	line.end.lost = OPTIONAL(status->lost);
	line.end.dropped = optional_if(writer->context->options->last, writer->dropped);
	/* An "end" would vouch for the lines that a failed write has lost. */
	if (!ferror(writer->meta.stream))
		meta_write(&writer->meta, &line);
	writer->has_end_line = !fflush(writer->meta.stream) && !ferror(writer->meta.stream);
	writer->meta_size = ftello(writer->meta.stream);
	if (!failed && writer->expansion)
		output_remove(writer->expansion->path);
	if (!failed)
		return meta_to_json(&line);
	if (!already_failed)
		trace_writer_failed(writer);
	return NULL;
}

/* Where the last line starts that leaves room for @length bytes, or 0. */
static off_t find_room(int fd, size_t length)
{
	char bytes[4096];

	for (off_t end = lseek(fd, 0, SEEK_END) - (off_t)length; end > 0;) {
		size_t size = end < (off_t)sizeof(bytes) ? (size_t)end : sizeof(bytes);
		const char *newline;

		end -= (off_t)size;
		if (pread(fd, bytes, size, end) != (ssize_t)size)
			break;
		newline = memrchr(bytes, '\n', size);
		if (newline)
			return end + (newline - bytes) + 1;
	}
	return 0;
}

/*
 * Ends the .meta at @fd, which could not be finished, with a line that says why, if it can. The disk
 * may be full, so the line replaces the file's last ones.
 */
static void write_failure_line(int fd, const char *message)
{
	char *text;
	size_t length;
	FILE *line = open_memstream(&text, &length);
	off_t at;

	if (!line)
		out_of_memory();
	meta_write(&(struct meta_writer){ .stream = line },
		   &(struct meta_event){ META_FAILURE, .failure = message });
	fclose(line);
	at = find_room(fd, length);
	if (at && pwrite(fd, text, length, at) == (ssize_t)length &&
	    ftruncate(fd, at + (off_t)length))
		report_warning("cannot shorten a .meta file: %m");
	free(text);
}

static int close_meta(struct trace_writer *writer)
{
	int fd = dup(fileno(writer->meta.stream)), result = 0;

	if (ferror(writer->meta.stream) | fclose(writer->meta.stream))
		result = trace_writer_meta_failed(writer);
	if (fd < 0)
		return result;
	if (result && !writer->has_end_line)
		write_failure_line(fd, writer->context->failure ?: report_last_error());
	syncer_add(writer->context->syncer, fd);
	close(fd);
	return result;
}

int trace_writer_close(struct trace_writer *writer)
{
	int result = writer->meta.stream ? close_meta(writer) : 0;

	if (writer->expansion && error_of(writer)->code)
		syncer_add(writer->context->syncer, writer->expansion->fd);
	if (writer->expansion)
		expansion_close(writer->expansion);
	else
		TRACE_OUTPUT(&writer->output, close);
	if (writer->fd >= 0)
		syncer_add(writer->context->syncer, writer->fd);
	if (writer->fd >= 0 && close(writer->fd))
		result = cannot_write(writer, "", strerror(errno));
	map_free(&writer->threads, trace_writer_free_thread);
	modules_destroy(&writer->modules);
	ranges_free(&writer->volatiles);
	memory_layout_free(&writer->layout);
	meta_writer_free(&writer->meta);
	free(writer->path);
	free(writer);
	return result;
}
