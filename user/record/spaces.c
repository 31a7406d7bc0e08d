// SPDX-License-Identifier: MIT
#include "record/spaces.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "common/alloc.h"
#include "common/clock.h"
#include "record/lines.h"
#include "record/output.h"

struct pid_history {
	uint64_t pid;
	uint64_t last_space;
	unsigned int spaces;
};

/* Both kinds of node start with their key. */
static int compare_keys(const void *left, const void *right)
{
	uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;

	return (a > b) - (a < b);
}

static void *find(void *const *tree, uint64_t key)
{
	void **found = tfind(&key, tree, compare_keys);

	return found ? *found : NULL;
}

static void insert(void **tree, void *node)
{
	if (!tsearch(node, tree, compare_keys))
		out_of_memory();
}

void spaces_init(struct spaces *spaces, const struct record_options *options,
		 const struct arch *arch, struct source *source)
{
	struct space_context *context = &spaces->context;
	time_t now = time(NULL);
	struct tm date;

	*spaces = (struct spaces){
		.context = { .options = options,
			     .arch = arch,
			     .source = source,
			     .start_ns = clock_ns() },
	};
	TAILQ_INIT(&context->images);
	strftime(context->started, sizeof(context->started), "%FT%TZ", gmtime_r(&now, &date));
	source->consume = spaces_add_chunk;
	source->context = spaces;
}

static struct pid_history *history_of(struct spaces *spaces, uint32_t pid)
{
	struct pid_history *history = find(&spaces->pids, pid);

	if (!history) {
		history = xcalloc(1, sizeof(*history));
		history->pid = pid;
		insert(&spaces->pids, history);
	}
	return history;
}

static struct space *open_space(struct spaces *spaces, const struct tiptoe_chunk *chunk)
{
	struct pid_history *history = history_of(spaces, chunk->pid);
	const char *cause = history->last_space == chunk->parent_space ? "exec" : "fork";
	const char *first_path = spaces->context.options->output;
	struct space *space;

	history->last_space = chunk->space;
	history->spaces++;
	space = space_open(&spaces->context,
			   spaces->first ?
				   output_child_path(first_path, chunk->pid, history->spaces) :
				   xstrdup(first_path),
			   chunk);
	if (!space)
		return NULL;
	insert(&spaces->open, space);
	spaces->totals.files++;
	if (spaces->first)
		line_write(spaces->first->meta,
			   json_pack("{ss so so so ss}", "type", "file", "name",
				     line_string(basename(space->path)), "pid",
				     line_number(chunk->pid), "parent_pid",
				     line_number(chunk->parent_pid), "cause", cause));
	else
		spaces->first = space;
	return space;
}

const char *spaces_stop_reason(const struct spaces *spaces)
{
	switch (spaces->context.source->status.stop_reason) {
	case TIPTOE_STOP_MAX_INSTRUCTIONS:
		return "max-insns";
	case TIPTOE_STOP_STALLED:
		return "stalled";
	case TIPTOE_STOP_NO_MEMORY:
		return "no-memory";
	default:
		return spaces->stop_reason;
	}
}

static int finish_space(struct spaces *spaces, struct space *space)
{
	const char *reason = spaces_stop_reason(spaces);
	json_t *cut_short = reason ? json_pack("{ss}", "reason", reason) :
				     json_pack("{ss ss}", "reason", "error", "message",
					       "the recorder gave up before the process ended");
	json_t *end = space_finish(space, cut_short);
	int result = end ? 0 : -1;

	json_decref(cut_short);
	tdelete(space, &spaces->open, compare_keys);
	spaces->totals.bytes += qbdt_writer_totals(space->writer).file_size;
	spaces->totals.interpreted += space->interpreted;
	spaces->totals.unfollowed += space->end == TIPTOE_THREAD_EXECED_32_BIT;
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
	struct space *space = find(&spaces->open, chunk->space);
	uint64_t calls;

	/* A process that was killed before it began, or the child that became our program. */
	if (!space && chunk->size == sizeof(*chunk))
		return 0;
	if (!space && !(space = open_space(spaces, chunk)))
		return -1;
	calls = space->calls;
	if (space_add_chunk(space, chunk))
		return -1;
	spaces->totals.instructions += chunk->instructions;
	spaces->totals.calls += space->calls - calls;
	return chunk->flags & TIPTOE_CHUNK_LAST_OF_SPACE ? finish_space(spaces, space) : 0;
}

static void flush_node(const void *node, VISIT visit, void *result)
{
	if ((visit == postorder || visit == leaf) && !*(int *)result)
		*(int *)result = space_flush(*(struct space *const *)node);
}

int spaces_flush(struct spaces *spaces)
{
	int result = 0;

	twalk_r(spaces->open, flush_node, &result);
	if (spaces->first)
		fflush(spaces->first->meta);
	return result;
}

int spaces_finish(struct spaces *spaces)
{
	int result = 0;

	while (spaces->open)
		result |= finish_space(spaces, *(struct space **)spaces->open);
	if (spaces->first)
		result |= space_close(spaces->first);
	spaces->first = NULL;
	tdestroy(spaces->pids, free);
	image_cache_destroy(&spaces->context.images);
	return result;
}
