// SPDX-License-Identifier: MIT
#include "state/stacks/frame_log.h"

#include <stdlib.h>

#include "state/stacks/frame_reader.h"

/* The log itself shows the end of a frame that returns in the epoch of its call. */
static void note_end(void *context, struct frame *frame)
{
	struct frame_log *log = context;

	if (frame->end == FRAME_CONTINUED ||
	    (frame->end == FRAME_RETURNED && frame->n >= log->epoch_n))
		return;
	log->entry.size = 0;
	bytes_put(&log->entry, frame->kind);
	bytes_put(&log->entry, frame->end);
	bytes_put(&log->entry, frame->end_n - frame->n);
	index_put(log->index, KEY_FRAME_END, frame->n, 0, &log->entry);
}

void frame_log_init(struct frame_log *log, struct index_writer *index, struct cursor *cursor)
{
	log->index = index;
	log->function = &log->other;
	log->tracker =
		tracker_new(cursor, (struct tracker_hooks){ NULL, note_end, .context = log });
}

/* NULL unless it began in this epoch. */
static const struct logged_caller *find(const struct frame_log *log, uint64_t id)
{
	return id && frame_log_epoch(id) == log->epoch ? &log->frames[(uint32_t)id - 1] : NULL;
}

static void put_step(struct frame_log *log, enum frame_log_step step, uint64_t n)
{
	bytes_put(&log->steps, (n - log->last_n) << LOG_STEP_BITS | step);
	log->last_n = n;
}

static void go_to(struct frame_log *log, uint64_t id, uint64_t n)
{
	const struct logged_caller *current = find(log, log->current);

	if (id == log->current)
		return;
	if (current && current->caller == id) {
		put_step(log, LOG_RETURN, n);
	} else {
		put_step(log, LOG_GO_TO, n);
		bytes_put(&log->steps, (uint32_t)id);
		bytes_put(&log->steps, id ? log->epoch - frame_log_epoch(id) : 0);
	}
	log->current = id;
}

static struct logged_function *function_of(struct frame_log *log, const struct open_frame *open)
{
	const struct frame *frame = &open->frame;
	struct logged_function *function;

	if (open->symbol || !frame->pc || !frame->module)
		return &log->other;
	function = map_get_or_add(&log->functions, code_key(frame->module, frame->pc),
				  sizeof(*function));
	function->module_id = frame->module->id;
	function->pc = frame->pc;
	function->was_called |= frame->kind != FRAME_RUNNING;
	return function;
}

/* Addresses are relative to the caller's, so that a loop's calls repeat exactly. */
static void add_call(struct frame_log *log, struct open_frame *open, uint64_t n)
{
	static const struct logged_caller none;
	const struct frame *frame = &open->frame;
	const bool interrupts = frame->kind == FRAME_SIGNAL && frame->depth;
	const uint64_t from_pc = interrupts ? open[-1].interrupted_pc : frame->call_pc;
	const bool is_plain =
		!frame->stack && !open->is_foreign && !open->is_go && !open->is_injected;
	const struct logged_caller *caller;
	char *to;

	go_to(log, frame->depth ? open[-1].log_id : 0, n);
	caller = find(log, log->current) ?: &none;
	put_step(log, LOG_CALL, n);
	to = bytes_reserve(&log->steps, 7UL * MAX_NUMBER_BYTES);
	to = put_leb128(to, frame->kind | (is_plain ? LOGGED_IS_PLAIN : 0) |
				    (frame->is_untraced ? LOGGED_IS_UNTRACED : 0) |
				    frame->signal << LOGGED_SIGNAL_SHIFT);
	to = put_leb128(to, n - frame->n);
	to = put_leb128(to, frame->call_pc ? frame->n - frame->call_n + 1 : 0);
	to = put_leb128(to, zigzag(from_pc - caller->pc));
	to = put_leb128(to, zigzag(frame->pc - from_pc));
	to = put_leb128(to, zigzag(open->return_pc - from_pc));
	to = put_leb128(to, zigzag(open->top - caller->top));
	log->steps.size = to - log->steps.data;
	ARRAY_ADD(log->frames, log->count, log->capacity) =
		(struct logged_caller){ log->current, frame->pc, open->top };
	open->log_id = log->current = (uint64_t)log->epoch << 32 | log->count;
	open->frame.data = function_of(log, open);
}

void frame_log_change(struct frame_log *log, struct open_frame *frame, uint64_t n)
{
	struct open_frame *first = frame;

	while (!first->log_id && first->frame.depth && !first[-1].log_id)
		first--;
	for (; first <= frame && !first->log_id; first++)
		add_call(log, first, n);
	go_to(log, frame->log_id, n);
	log->function = frame->frame.data;
}

void frame_log_end_epoch(struct frame_log *log, uint64_t n)
{
	index_put(log->index, KEY_FRAMES, log->epoch++, 0, &log->steps);
	log->steps.size = log->count = log->current = 0;
	log->epoch_n = log->last_n = n;
}

void frame_log_finish(struct frame_log *log)
{
	void **functions = map_sorted(&log->functions);

	tracker_finish(log->tracker, false);
	for (void **each = functions; *each; each++)
		index_add(log->index, INDEX_STATE, index_key(KEY_FUNCTIONS, 0), 0, *each,
			  sizeof(struct logged_function));
	free(functions);
	map_free(&log->functions, free);
	free(log->steps.data);
	free(log->entry.data);
	free(log->frames);
}
