// SPDX-License-Identifier: MIT
#include "record/writing/writer_set.h"

#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "record/writing/output_files.h"
#include "trace/paths.h"
#include "util/alloc.h"
#include "util/clock.h"
#include "util/map.h"
#include "util/report.h"

#define EXPANSION_STEP 4096 /* instructions between two looks at the clock */
#define LAST_LINES 1024 /* bytes: a trace's end, and its line in the first trace's .meta */

struct pid_history {
	uint64_t pid;
	uint64_t last_space;
	unsigned int count;
};

void writer_set_init(struct writer_set *writers, const struct writer_context *context,
		     const char *output, bool is_directory)
{
	time_t now = time(NULL);
	struct tm date;

	*writers = (struct writer_set){ .context = *context,
					.output = output,
					.is_directory = is_directory };
	writers->context.omissions = &writers->omissions;
	writers->context.syncer = &writers->syncer;
	if (context->start_ns)
		return;
	writers->context.start_ns = clock_ns();
	strftime(writers->context.started, sizeof(context->started), "%FT%TZ",
		 gmtime_r(&now, &date));
}

void writer_set_expect(struct writer_set *writers, const struct tiptoe_chunk *chunk)
{
	const uint32_t named = writers->context.named_pid;

	if (!writers->first_id && !writers->is_directory && (!named || chunk->pid == named))
		writers->first_id = chunk->space;
}

static void list_files(struct writer_set *writers)
{
	for (size_t i = 0; i < writers->early_count; i++) {
		if (writers->first)
			meta_write(&writers->first->meta, &writers->early_files[i]);
		free((char *)writers->early_files[i].file.name);
	}
	if (writers->first && writers->early_count)
		fflush(writers->first->meta.stream);
	writers->early_count = 0;
}

static struct trace_writer *open_writer(struct writer_set *writers,
					const struct tiptoe_chunk *chunk)
{
	struct pid_history *history = map_get_or_add(&writers->pids, chunk->pid, sizeof(*history));
	const enum meta_cause cause =
		history->last_space && history->last_space == chunk->parent_space ?
			META_CAUSE_EXEC :
			META_CAUSE_FORK;
	struct trace_writer *writer;
	char *path;

	history->last_space = chunk->space;
	history->count++;
	writer_set_expect(writers, chunk);
	if (chunk->space == writers->first_id)
		path = xstrdup(writers->output);
	else
		path = (writers->is_directory ? paths_of_member : paths_of_child)(
			writers->output, chunk->pid, history->count);
	writer = trace_writer_open(&writers->context, path, chunk);
	if (!writer)
		return NULL;
	/* A trace has no block on disk before its .meta has a first line. */
	fflush(writer->meta.stream);
	*map_slot(&writers->open, writer->id) = writer;
	writers->totals.files++;
	if (chunk->space == writers->first_id)
		writers->first = writer;
	if (chunk->space != writers->first_id && !writers->is_directory)
		ARRAY_ADD(writers->early_files, writers->early_count, writers->early_capacity) =
			(struct meta_event){ META_FILE, cause,
					     .file = { xstrdup(basename(writer->path)), chunk->pid,
						       chunk->parent_pid } };
	if (writers->first)
		list_files(writers);
	return writer;
}

static void update_sizes(struct writer_set *writers, struct trace_writer *writer)
{
	uint64_t written = trace_writer_size(writer) + writer->meta_size;
	uint64_t bound;

	writers->totals.bytes += written - writer->written;
	writer->written = written;
	if (!writers->context.options->max_bytes)
		return;
	bound = TRACE_OUTPUT(&writer->output, size_bound) + ftello(writer->meta.stream) +
		2 * writer->meta.size + LAST_LINES;
	writers->size_bound += bound - writer->size_bound;
	writer->size_bound = bound;
}

enum meta_reason writer_set_stop_reason(const struct writer_set *writers)
{
	static const enum meta_reason reasons[] = {
		[TIPTOE_STOP_MAX_INSTRUCTIONS] = REASON_MAX_INSNS,
		[TIPTOE_STOP_STALLED] = REASON_STALLED,
		[TIPTOE_STOP_NO_MEMORY] = REASON_NO_MEMORY,
		[TIPTOE_STOP_MAX_HITS] = REASON_MAX_HITS,
		[TIPTOE_STOP_NO_DEBUG_REGISTERS] = REASON_NO_DEBUG_REGISTERS,
		[TIPTOE_STOP_POINT_REACHED] = REASON_STOP,
		[TIPTOE_STOP_EXCLUSIVE] = REASON_EXCLUSIVE,
		[TIPTOE_STOP_KPROBES_OFF] = REASON_KPROBES_OFF,
		[TIPTOE_STOP_WATCHPOINT] = REASON_WATCHPOINT,
	};
	const size_t stop = writers->context.source->status.stop_reason;

	return stop < ARRAY_SIZE(reasons) && reasons[stop] ? reasons[stop] : writers->stop_reason;
}

static int finish_writer(struct writer_set *writers, struct trace_writer *writer)
{
	const enum meta_reason reason = writer_set_stop_reason(writers);
	const char *failure = writers->context.failure ?: "it gave up before the process ended";
	json_t *end = trace_writer_finish(
		writer,
		&(struct meta_end){ reason ?: REASON_ERROR, .message = reason ? NULL : failure });
	int result = end ? 0 : -1;

	map_take(&writers->open, writer->id);
	update_sizes(writers, writer);
	writers->totals.interpreted += writer->interpreted;
	if (writer == writers->first) {
		writers->first_end = end;
		return result;
	}
	json_decref(end);
	result |= trace_writer_close(writer);
	/* A crowd of processes has gone, and its small allocations lay between ours. */
	if (map_count(&writers->open) <= 1)
		malloc_trim(0);
	return result;
}

int writer_set_add_chunk(void *context, const struct tiptoe_chunk *chunk)
{
	struct writer_set *writers = context;
	struct trace_writer *writer = map_get(&writers->open, chunk->space);
	uint64_t syscalls;

	if (chunk->end == TIPTOE_THREAD_MET_UPROBE)
		omissions_add(&writers->omissions, LEFT_OUT_UPROBE, chunk->tid);
	else if (chunk->end == TIPTOE_THREAD_LEFT_CGROUP)
		omissions_add(&writers->omissions, LEFT_OUT_CGROUP, chunk->tid);
	else if (chunk->end == TIPTOE_THREAD_EXECED_32_BIT && chunk->thread)
		omissions_add(&writers->omissions, LEFT_OUT_32_BIT, chunk->pid);
	/* A process that was killed before it began, or the child that became our program. */
	if (!writer && chunk->size == sizeof(*chunk))
		return 0;
	if (!writer && !(writer = open_writer(writers, chunk)))
		return -1;
	syscalls = writer->syscalls;
	if (trace_writer_add_chunk(writer, chunk))
		return -1;
	update_sizes(writers, writer);
	writers->totals.instructions += chunk->instructions;
	writers->totals.syscalls += writer->syscalls - syscalls;
	writer->has_ended = chunk->flags & TIPTOE_CHUNK_LAST_OF_SPACE;
	if (!writer->has_ended)
		return 0;
	/* Each trace that waits keeps its files and buffers. */
	if (writer->expansion && expansion_backlog(writer->expansion) > EXPANSION_STEP)
		return trace_writer_flush(writer);
	return finish_writer(writers, writer);
}

/* Returns as expansion_advance() does, with 0 for a trace that it has finished. */
static int expand_until(struct writer_set *writers, struct trace_writer *writer, uint64_t until_ns)
{
	int result;

	do
		result = expansion_advance(writer->expansion, EXPANSION_STEP);
	while (result > 0 && clock_ns() < until_ns);
	update_sizes(writers, writer);
	if (result < 0)
		return trace_writer_failed(writer);
	return !result && writer->has_ended ? finish_writer(writers, writer) : result;
}

int writer_set_expand(struct writer_set *writers, uint64_t until_ns)
{
	void **open = map_sorted(&writers->open);
	int result = 0;

	for (int has_ended = true; has_ended >= 0; has_ended--) {
		for (void **each = open; *each && !result; each++) {
			struct trace_writer *writer = *each;

			/* A trace that has been finished is gone. */
			if (writer == (void *)writers || !writer->expansion ||
			    writer->has_ended != has_ended)
				continue;
			*each = writers;
			result = expand_until(writers, writer, until_ns);
		}
	}
	free(open);
	return result;
}

struct writer_backlog writer_set_backlog(const struct writer_set *writers)
{
	void **open = map_sorted(&writers->open);
	struct writer_backlog backlog = {};

	for (struct trace_writer **each = (void *)open; *each; each++) {
		backlog.instructions +=
			(*each)->expansion ? expansion_backlog((*each)->expansion) : 0;
		backlog.ended += (*each)->has_ended;
	}
	free(open);
	return backlog;
}

static int flush_each(struct writer_set *writers, int (*flush)(struct trace_writer *writer))
{
	void **open = map_sorted(&writers->open);
	int result = 0;

	for (void **each = open; *each && !result; each++) {
		result = flush(*each);
		update_sizes(writers, *each);
	}
	free(open);
	return result;
}

int writer_set_flush(struct writer_set *writers)
{
	return flush_each(writers, trace_writer_flush);
}

int writer_set_flush_if_idle(struct writer_set *writers)
{
	return flush_each(writers, trace_writer_flush_if_idle);
}

/* The directory holds their names. */
static int sync_files(struct writer_set *writers)
{
	char *member = writers->is_directory ? paths_of_member(writers->output, 0, 1) :
					       xstrdup(writers->output);
	int error = syncer_finish(&writers->syncer);

	if (writers->totals.files)
		output_sync_directory(member);
	free(member);
	if (!error)
		return 0;
	report_error("cannot write %s to the disk: %s", writers->output, strerror(error));
	return report_hint("'tiptoe verify' says whether the traces are whole");
}

int writer_set_finish(struct writer_set *writers)
{
	void **open = map_sorted(&writers->open);
	int result = 0;

	for (void **each = open; *each; each++)
		result |= finish_writer(writers, *each);
	free(open);
	map_free(&writers->open, NULL);
	if (writers->first) {
		writers->first->meta_size = ftello(writers->first->meta.stream);
		update_sizes(writers, writers->first);
		result |= trace_writer_close(writers->first);
	}
	result |= sync_files(writers);
	writers->first = NULL;
	map_free(&writers->pids, free);
	list_files(writers);
	free(writers->early_files);
	return result;
}
