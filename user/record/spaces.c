// SPDX-License-Identifier: MIT
#include "record/spaces.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "util/alloc.h"
#include "util/clock.h"
#include "util/json.h"
#include "util/tree.h"
#include "util/report.h"
#include "record/output_files.h"
#include "trace/paths.h"

#define LAST_LINES 1024 /* bytes: a trace's end, and its line in the first trace's .meta */

struct pid_history {
	uint64_t pid;
	uint64_t last_space;
	unsigned int spaces;
};

void spaces_init(struct spaces *spaces, const struct space_context *context, const char *output,
		 bool is_directory)
{
	time_t now = time(NULL);
	struct tm date;

	*spaces = (struct spaces){ .context = *context,
				   .output = output,
				   .is_directory = is_directory };
	spaces->context.omissions = &spaces->omissions;
	spaces->context.syncer = &spaces->syncer;
	if (context->start_ns)
		return;
	spaces->context.start_ns = clock_ns();
	strftime(spaces->context.started, sizeof(context->started), "%FT%TZ",
		 gmtime_r(&now, &date));
}

void spaces_expect(struct spaces *spaces, const struct tiptoe_chunk *chunk)
{
	const uint32_t named = spaces->context.named_pid;

	if (!spaces->first_id && !spaces->is_directory && (!named || chunk->pid == named))
		spaces->first_id = chunk->space;
}

static void list_files(struct spaces *spaces)
{
	for (size_t i = 0; i < spaces->early_count; i++) {
		if (spaces->first)
			meta_write(&spaces->first->meta, &spaces->early_files[i]);
		free((char *)spaces->early_files[i].file.name);
	}
	if (spaces->first && spaces->early_count)
		fflush(spaces->first->meta.stream);
	spaces->early_count = 0;
}

static struct space *open_space(struct spaces *spaces, const struct tiptoe_chunk *chunk)
{
	struct pid_history *history = tree_get(&spaces->pids, chunk->pid, sizeof(*history));
	const enum meta_cause cause =
		history->last_space && history->last_space == chunk->parent_space ?
			META_CAUSE_EXEC :
			META_CAUSE_FORK;
	struct space *space;
	char *path;

	history->last_space = chunk->space;
	history->spaces++;
	spaces_expect(spaces, chunk);
	if (chunk->space == spaces->first_id)
		path = xstrdup(spaces->output);
	else
		path = (spaces->is_directory ? paths_of_member : paths_of_child)(
			spaces->output, chunk->pid, history->spaces);
	space = space_open(&spaces->context, path, chunk);
	if (!space)
		return NULL;
	/* A trace has no block on disk before its .meta has a first line. */
	fflush(space->meta.stream);
	tree_insert(&spaces->open, space);
	spaces->totals.files++;
	if (chunk->space == spaces->first_id)
		spaces->first = space;
	if (chunk->space != spaces->first_id && !spaces->is_directory) {
		spaces->early_files = xgrow(spaces->early_files, &spaces->early_capacity,
					    spaces->early_count + 1, sizeof(*spaces->early_files));
		spaces->early_files[spaces->early_count++] =
			(struct meta_event){ META_FILE, cause,
					     .file = { xstrdup(basename(space->path)), chunk->pid,
						       chunk->parent_pid } };
	}
	if (spaces->first)
		list_files(spaces);
	return space;
}

static void update_sizes(struct spaces *spaces, struct space *space)
{
	uint64_t written = qbdt_writer_totals(space->writer).file_size + space->meta_size;
	uint64_t bound;

	spaces->totals.bytes += written - space->written;
	space->written = written;
	if (!spaces->context.options->max_bytes)
		return;
	bound = qbdt_writer_size_bound(space->writer) + ftello(space->meta.stream) +
		2 * space->meta.size + LAST_LINES;
	spaces->size_bound += bound - space->size_bound;
	space->size_bound = bound;
}

enum meta_reason spaces_stop_reason(const struct spaces *spaces)
{
	switch (spaces->context.source->status.stop_reason) {
	case TIPTOE_STOP_MAX_INSTRUCTIONS:
		return REASON_MAX_INSNS;
	case TIPTOE_STOP_STALLED:
		return REASON_STALLED;
	case TIPTOE_STOP_NO_MEMORY:
		return REASON_NO_MEMORY;
	case TIPTOE_STOP_MAX_HITS:
		return REASON_MAX_HITS;
	case TIPTOE_STOP_NO_DEBUG_REGISTERS:
		return REASON_NO_DEBUG_REGISTERS;
	case TIPTOE_STOP_POINT_REACHED:
		return REASON_STOP;
	case TIPTOE_STOP_EXCLUSIVE:
		return REASON_EXCLUSIVE;
	case TIPTOE_STOP_KPROBES_OFF:
		return REASON_KPROBES_OFF;
	case TIPTOE_STOP_WATCHPOINT:
		return REASON_WATCHPOINT;
	default:
		return spaces->stop_reason;
	}
}

static int finish_space(struct spaces *spaces, struct space *space)
{
	const enum meta_reason reason = spaces_stop_reason(spaces);
	const char *failure = spaces->context.failure ?: "it gave up before the process ended";
	json_t *end = space_finish(space, &(struct meta_end){ reason ?: REASON_ERROR,
							      .message = reason ? NULL : failure });
	int result = end ? 0 : -1;

	tree_remove(&spaces->open, space);
	update_sizes(spaces, space);
	spaces->totals.interpreted += space->interpreted;
	if (space == spaces->first) {
		spaces->first_end = end;
		return result;
	}
	json_decref(end);
	return space_close(space) | result;
}

int spaces_add_chunk(void *context, const struct tiptoe_chunk *chunk)
{
	struct spaces *spaces = context;
	struct space *space = tree_find(&spaces->open, chunk->space);
	uint64_t calls;

	if (chunk->end == TIPTOE_THREAD_MET_UPROBE)
		omissions_add(&spaces->omissions, LEFT_OUT_UPROBE, chunk->tid);
	else if (chunk->end == TIPTOE_THREAD_LEFT_CGROUP)
		omissions_add(&spaces->omissions, LEFT_OUT_CGROUP, chunk->tid);
	else if (chunk->end == TIPTOE_THREAD_EXECED_32_BIT && chunk->thread)
		omissions_add(&spaces->omissions, LEFT_OUT_32_BIT, chunk->pid);
	/* A process that was killed before it began, or the child that became our program. */
	if (!space && chunk->size == sizeof(*chunk))
		return 0;
	if (!space && !(space = open_space(spaces, chunk)))
		return -1;
	calls = space->calls;
	if (space_add_chunk(space, chunk))
		return -1;
	update_sizes(spaces, space);
	spaces->totals.instructions += chunk->instructions;
	spaces->totals.calls += space->calls - calls;
	return chunk->flags & TIPTOE_CHUNK_LAST_OF_SPACE ? finish_space(spaces, space) : 0;
}

struct flushing {
	struct spaces *spaces;
	int (*flush)(struct space *space);
	int result;
};

static void flush_node(const void *node, VISIT visit, void *context)
{
	struct space *space = tree_visited(node, visit);
	struct flushing *flushing = context;

	if (!space || flushing->result)
		return;
	flushing->result = flushing->flush(space);
	update_sizes(flushing->spaces, space);
}

static int flush_each(struct spaces *spaces, int (*flush)(struct space *space))
{
	struct flushing flushing = { spaces, flush, 0 };

	twalk_r(spaces->open, flush_node, &flushing);
	return flushing.result;
}

int spaces_flush(struct spaces *spaces)
{
	return flush_each(spaces, space_flush);
}

int spaces_secure(struct spaces *spaces)
{
	return flush_each(spaces, space_secure);
}

/* The directory holds their names. */
static int sync_files(struct spaces *spaces)
{
	char *member = spaces->is_directory ? paths_of_member(spaces->output, 0, 1) :
					      xstrdup(spaces->output);
	int error = syncer_finish(&spaces->syncer);

	if (spaces->totals.files)
		output_sync_directory(member);
	free(member);
	if (!error)
		return 0;
	report_error("cannot write %s to the disk: %s", spaces->output, strerror(error));
	return report_hint("'tiptoe verify' says whether the traces are whole");
}

int spaces_finish(struct spaces *spaces)
{
	int result = 0;

	while (spaces->open)
		result |= finish_space(spaces, tree_any(spaces->open));
	if (spaces->first) {
		spaces->first->meta_size = ftello(spaces->first->meta.stream);
		update_sizes(spaces, spaces->first);
		result |= space_close(spaces->first);
	}
	result |= sync_files(spaces);
	spaces->first = NULL;
	tdestroy(spaces->pids, free);
	list_files(spaces);
	free(spaces->early_files);
	return result;
}
