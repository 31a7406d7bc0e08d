// SPDX-License-Identifier: MIT
#include "record/space.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include "arch/cpu.h"
#include "util/alloc.h"
#include "util/json.h"
#include "util/tree.h"
#include "util/version.h"
#include "record/android.h"
#include "record/failure_line.h"
#include "record/output_files.h"

#define CHUNK_LINE_INTERVAL_NS 100000000
#define MAX_WORKERS 4

static int cannot_write(const struct space *space, const char *suffix, const char *cause)
{
	report_error("cannot write %s%s: %s", space->path, suffix, cause);
	return report_hint("make room, or name another file with -o; --max-insns keeps a trace "
			   "small; 'tiptoe recover' makes a whole trace of what was written");
}

int space_writer_failed(const struct space *space)
{
	return cannot_write(space, "", qbdt_writer_error(space->writer)->message);
}

uint64_t space_time(const struct space *space, uint64_t ns)
{
	return ns > space->context->start_ns ? ns - space->context->start_ns : 0;
}

void space_event(struct space *space, const struct space_thread *thread, struct meta_event *event)
{
	event->n = space->n;
	event->tid = thread->tid;
	meta_write(&space->meta, event);
}

/* A child has its own, which only the module can tell. */
static json_t *describe_command(const struct space *space, const struct tiptoe_chunk *first,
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
	for (char **argument = space->context->options->command;
	     !first->parent_space && argument && *argument; argument++)
		json_array_append_new(command, json_from_string(*argument));
	return command;
}

static void write_first_line(struct space *space, const struct tiptoe_chunk *first,
			     uint64_t module_base)
{
	const struct space_context *context = space->context;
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

	line.head.command = describe_command(space, first, &line.head.is_command_truncated);
	if (locations_have_scope(&context->options->locations))
		line.head.outside = context->options->run_outside ? "run" : "follow";
	uname(&system);
	meta_write(&space->meta, &line);
	json_decref(line.head.command);
	json_decref(line.head.cpu);
}

static const struct tiptoe_map *header_map(const struct tiptoe_chunk *first)
{
	const struct tiptoe_map *map = (const struct tiptoe_map *)(first + 1);

	if (first->size > sizeof(*first) && map->record.type == TIPTOE_RECORD_MAP &&
	    map->record.flags & (TIPTOE_MAP_PROGRAM | MAP_NAMES_TRACE))
		return map;
	return NULL;
}

static int open_writer(struct space *space, const struct tiptoe_chunk *first)
{
	const struct tiptoe_map *map = header_map(first);
	const struct image *image =
		map ? image_cache_get(space->context->images, space->context->source, map) : NULL;
	char *path = map ? module_path(map, image) : NULL;
	int cpus = get_nprocs();
	struct qbdt_writer_options options = {
		.version = space->context->options->qbdt_version,
		.arch = space->context->arch->qbdt_id,
		.os = space->context->options->package || android_is_here() ? QBDT_OS_ANDROID :
									      QBDT_OS_LINUX,
		.level = space->context->options->zstd_level,
		.workers = cpus < MAX_WORKERS ? cpus : MAX_WORKERS,
	};
	struct qbdt_error error;

	space->first_map_taken = map;
	if (map)
		options.module = module_placement(map, image);
	options.module.name = path;
	write_first_line(space, first, options.module.base);
	if (map && map->record.flags & TIPTOE_MAP_PROGRAM &&
	    !module_is_program(map, image, false)) {
		space->loader_base_end = ftello(space->meta.stream) - (off_t)strlen("}\n");
		space->loader_base_digits = snprintf(NULL, 0, "%" PRIx64, options.module.base);
	}
	if (map)
		modules_add_map(&space->modules, map, image, &space->meta, 0);
	space->writer = qbdt_writer_open(space->fd, &options, &error);
	free(path);
	return space->writer ? 0 : cannot_write(space, "", error.message);
}

/* The loader was run, and has mapped the program. Its base ends the first line, and is overwritten. */
int space_name_for_program(struct space *space, const struct tiptoe_map *map,
			   const struct image *image)
{
	struct qbdt_module module = module_placement(map, image);
	const int room = space->loader_base_digits + 1;
	const off_t at = space->loader_base_end - room;
	char text[2 * sizeof(module.base) + 2], *path;
	int length = snprintf(text, sizeof(text), "%" PRIx64 "\"", module.base), failed;

	space->loader_base_end = 0;
	if (length > room)
		return 0;
	memset(text + length, ' ', room - length);
	/* A failure leaves the stream's flag set, or the loader in both files. */
	if (fflush(space->meta.stream) ||
	    pwrite(fileno(space->meta.stream), text, room, at) != room)
		return 0;
	module.name = path = module_path(map, image);
	failed = qbdt_writer_set_module(space->writer, &module);
	free(path);
	return failed;
}

struct space *space_open(struct space_context *context, char *path,
			 const struct tiptoe_chunk *first)
{
	struct space *space = xcalloc(1, sizeof(*space));

	space->id = first->space;
	space->pid = first->pid;
	space->dropped = context->dropped;
	space->context = context;
	space->path = path;
	space->meta.level = context->options->zstd_level;
	space->fd = output_create(path, &space->meta.stream);
	if (space->fd >= 0 && !open_writer(space, first))
		return space;
	space_close(space);
	return NULL;
}

void space_forget_strings(struct space_thread *thread)
{
	for (int i = 0; i < TIPTOE_CALL_ARGS; i++) {
		free(thread->strings[i]);
		thread->strings[i] = NULL;
	}
}

static void free_thread(void *node)
{
	space_forget_strings(node);
	free(((struct space_thread *)node)->witness_data);
	free(node);
}

static struct space_thread *get_thread(struct space *space, const struct tiptoe_chunk *chunk)
{
	struct space_thread *thread = tree_find(&space->threads, chunk->thread);

	if (thread)
		return thread;
	thread = tree_get(&space->threads, chunk->thread, sizeof(*thread));
	thread->tid = chunk->tid;
	space_event(space, thread,
		    &(struct meta_event){
			    META_THREAD, .time_ns = OPTIONAL(space_time(space, chunk->start_ns)) });
	return thread;
}

static void end_thread(struct space *space, struct space_thread *thread,
		       const struct tiptoe_chunk *chunk)
{
	/* An exec kills the other threads, and one thread let go means that the process went on. */
	if (space->end == TIPTOE_THREAD_GOES_ON || space->end == TIPTOE_THREAD_EXITED) {
		space->end = chunk->end;
		space->wait_status = chunk->wait_status;
	}
	if (chunk->end == TIPTOE_THREAD_EXITED && WIFSIGNALED(chunk->wait_status) &&
	    thread->last_signal.number == (int)WTERMSIG(chunk->wait_status)) {
		space->fatal_signal = thread->last_signal;
		space->fatal_tid = thread->tid;
	}
	space_event(space, thread,
		    &(struct meta_event){ META_THREAD_END,
					  .time_ns = OPTIONAL(space_time(space, chunk->end_ns)) });
	qbdt_writer_forget_thread(space->writer, thread->tid);
	tree_remove(&space->threads, thread);
	free_thread(thread);
}

/* The first instruction that was not known to be complete when @chunk began. */
static uint64_t concurrent_since(const struct space *space, const struct space_thread *thread,
				 const struct tiptoe_chunk *chunk)
{
	uint64_t since = space->n;

	for (uint64_t back = 1; back <= space->chunks; back++) {
		size_t index = (space->chunks - back) % RECENT_CHUNKS;

		if (back > RECENT_CHUNKS)
			return thread->last_n;
		if (space->recent[index].sequence < chunk->since)
			break;
		since = space->recent[index].n;
	}
	return since;
}

static void note_chunk(struct space *space, const struct space_thread *thread,
		       const struct tiptoe_chunk *chunk)
{
	uint64_t since = space->context->options->parallel ?
				 concurrent_since(space, thread, chunk) :
				 space->n;
	size_t index = space->chunks++ % RECENT_CHUNKS;

	space->recent[index].sequence = chunk->sequence;
	space->recent[index].n = space->n;
	if (since == space->n && thread->id == space->last_thread &&
	    chunk->end_ns - space->last_chunk_line_ns < CHUNK_LINE_INTERVAL_NS)
		return;
	space->last_thread = thread->id;
	space->last_chunk_line_ns = chunk->end_ns;
	space_event(space, thread,
		    &(struct meta_event){ META_CHUNK, .since = optional_if(since < space->n, since),
					  .chunk = { chunk->instructions,
						     space_time(space, chunk->start_ns),
						     space_time(space, chunk->end_ns) } });
}

static void note_other_threads(struct space *space, const struct space_thread *thread,
			       const struct tiptoe_chunk *chunk)
{
	const bool ran = chunk->flags & TIPTOE_CHUNK_OTHERS_RAN;

	/* Only a chunk with instructions speaks for the time in which the recorded threads ran. */
	if (ran == space->others_run || (!ran && !chunk->instructions))
		return;
	space->others_run = ran;
	space_event(space, thread,
		    &(struct meta_event){ .type = ran ? META_UNRECORDED_THREADS :
							META_UNRECORDED_THREADS_END });
	if (ran)
		omissions_add(space->context->omissions, GAP_UNRECORDED_THREADS, space->pid);
}

int space_append(struct space *space, struct space_thread *thread, const struct qbdt_record *record)
{
	struct witness *witness = space_witness(space);

	if (witness)
		witness->see_record(witness, space, thread, record);
	if (record->kind == QBDT_SVC)
		return qbdt_writer_append_svc(space->writer, record->pc, &record->svc);
	return qbdt_writer_append_record(space->writer, record);
}

int space_add_chunk(struct space *space, const struct tiptoe_chunk *chunk)
{
	struct space_thread *thread;

	space->unflushed = true;
	space->counted = chunk->space_instructions - space->dropped;
	space->end_ns = chunk->end_ns;
	space->has_strangers = chunk->flags & TIPTOE_CHUNK_LEAVES_STRANGERS;
	if (!chunk->thread) {
		space->wait_status = chunk->wait_status;
		return 0;
	}
	thread = get_thread(space, chunk);
	/* Nothing is known before a process's first chunk, and nothing follows its last call. */
	if (chunk->end == TIPTOE_THREAD_GOES_ON ?
		    chunk->instructions || space->n :
		    chunk->instructions > (chunk->end == TIPTOE_THREAD_EXITED ||
					   chunk->end == TIPTOE_THREAD_EXECED))
		note_other_threads(space, thread, chunk);
	if (chunk->instructions)
		note_chunk(space, thread, chunk);
	if (space_add_records(space, thread, chunk))
		return -1;
	thread->paused_n = space->n;
	if (chunk->end != TIPTOE_THREAD_GOES_ON)
		end_thread(space, thread, chunk);
	return ferror(space->meta.stream) ? cannot_write(space, ".meta", strerror(errno)) : 0;
}

static int flush_meta(struct space *space)
{
	if (fflush(space->meta.stream))
		return cannot_write(space, ".meta", strerror(errno));
	space->meta_size = ftello(space->meta.stream);
	return 0;
}

int space_flush(struct space *space)
{
	if (!space->unflushed)
		return 0;
	space->unflushed = false;
	meta_writer_flush(&space->meta);
	if (flush_meta(space))
		return -1;
	return qbdt_writer_flush(space->writer) ? space_writer_failed(space) : 0;
}

/* A trace that fills its blocks by itself is left to it, and nothing waits for its workers. */
int space_secure(struct space *space)
{
	bool has_grown = qbdt_writer_totals(space->writer).file_size != space->secured_size;

	meta_writer_flush(&space->meta);
	if (space->n != space->secured_n)
		meta_write(&space->meta, &(struct meta_event){ META_PROGRESS, .n = space->n });
	if (flush_meta(space) || (space->is_waiting && !has_grown && space_flush(space)))
		return -1;
	space->is_waiting = space->unflushed;
	space->secured_size = qbdt_writer_totals(space->writer).file_size;
	space->secured_n = space->n;
	return 0;
}

static struct meta_end describe_death(const struct space *space)
{
	const struct tiptoe_signal *signal = &space->fatal_signal;
	const bool is_fault = signal->record.flags & TIPTOE_SIGNAL_FAULT;

	return (struct meta_end){ REASON_SIGNAL,
				  .signal = optional_if(WIFSIGNALED(space->wait_status),
							WTERMSIG(space->wait_status)),
				  .tid = optional_if(is_fault, space->fatal_tid),
				  .pc = optional_if(is_fault, signal->pc),
				  .addr = optional_if(is_fault, signal->addr) };
}

static struct meta_end describe_end(const struct space *space, const struct meta_end *cut_short)
{
	if (space->threads || space->has_strangers)
		return *cut_short;
	switch (space->end) {
	case TIPTOE_THREAD_EXITED:
		if (!WIFEXITED(space->wait_status))
			return describe_death(space);
		return (struct meta_end){ REASON_EXIT,
					  .status = OPTIONAL(WEXITSTATUS(space->wait_status)) };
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

json_t *space_finish(struct space *space, const struct meta_end *cut_short)
{
	const struct source_status *status = &space->context->source->status;
	bool already_failed = qbdt_writer_error(space->writer)->code != QBDT_OK;
	bool failed = qbdt_writer_finish(space->writer);
	struct meta_event line = { META_END, .n = space->n,
				   .time_ns = OPTIONAL(space_time(space, space->end_ns)),
				   .end = describe_end(space, cut_short) };

	if (failed)
		line.end =
			(struct meta_end){ REASON_ERROR,
					   .message = qbdt_writer_error(space->writer)->message };
	line.end.counted = OPTIONAL(space->counted);
	line.end.interpreted = OPTIONAL(space->interpreted);
	line.end.file_size = OPTIONAL(qbdt_writer_totals(space->writer).file_size);
	line.end.waits = OPTIONAL(status->waits);
	line.end.lost = OPTIONAL(status->lost);
	line.end.dropped = optional_if(space->context->options->last, space->dropped);
	meta_writer_flush(&space->meta);
	/* An "end" would vouch for the lines that a failed write has lost. */
	if (!ferror(space->meta.stream))
		meta_write(&space->meta, &line);
	space->has_end_line = !fflush(space->meta.stream) && !ferror(space->meta.stream);
	space->meta_size = ftello(space->meta.stream);
	if (!failed)
		return meta_to_json(&line);
	if (!already_failed)
		space_writer_failed(space);
	return NULL;
}

static int close_meta(struct space *space)
{
	int fd = dup(fileno(space->meta.stream)), result = 0;

	if (ferror(space->meta.stream) | fclose(space->meta.stream))
		result = cannot_write(space, ".meta", strerror(errno));
	if (fd < 0)
		return result;
	if (result && !space->has_end_line)
		failure_line_write(fd, space->context->failure ?: report_last_error());
	syncer_add(space->context->syncer, fd);
	close(fd);
	return result;
}

int space_close(struct space *space)
{
	int result = space->meta.stream ? close_meta(space) : 0;

	qbdt_writer_close(space->writer);
	if (space->fd >= 0)
		syncer_add(space->context->syncer, space->fd);
	if (space->fd >= 0 && close(space->fd))
		result = cannot_write(space, "", strerror(errno));
	tdestroy(space->threads, free_thread);
	modules_destroy(&space->modules);
	ranges_free(&space->volatiles);
	meta_writer_free(&space->meta);
	free(space->path);
	free(space);
	return result;
}
