/* SPDX-License-Identifier: MIT */
/*
 * The frame that each instruction runs in, as the tracker finds it. An epoch's log has the frames
 * that begin in it, each with its caller, and the moments at which the current frame changes.
 */
#ifndef TIPTOE_FRAME_LOG_H
#define TIPTOE_FRAME_LOG_H

#include "state/stacks/stack.h"
#include "trace/index/index_reader.h"
#include "trace/index/index_writer.h"

enum frame_log_step {
	LOG_CALL, /* a new frame, whose caller is the current one */
	LOG_RETURN, /* to the caller of one that began in this epoch */
	LOG_GO_TO,
	LOG_STEP_BITS = 2
};

/* A frame's id has its epoch in the high half, and counts from 1 in the low. 0 is none. */
static inline uint32_t frame_log_epoch(uint64_t id)
{
	return id >> 32;
}

/* A function that has no symbol. */
struct logged_function {
	uint64_t key;
	uint64_t module_id, pc, size; /* as far as it ran */
	bool was_called; /* so @pc is its true start */
};

struct frame_log {
	struct index_writer *index;
	struct tracker *tracker;
	uint32_t epoch;
	uint64_t epoch_n, last_n, current;
	struct bytes steps, entry;
	struct logged_caller {
		uint64_t caller, pc, top;
	} * frames; /* of this epoch */
	size_t count, capacity;
	struct map functions;
	struct logged_function *function, other; /* of the current frame, or a dummy */
};

/* @log starts zeroed. */
void frame_log_init(struct frame_log *log, struct index_writer *index, struct cursor *cursor);
void frame_log_change(struct frame_log *log, struct open_frame *frame, uint64_t n);

#define MAX_FUNCTION_SIZE (1 << 20)

static inline void frame_log_take(struct frame_log *log, const struct cursor_item *item)
{
	struct open_frame *frame = (struct open_frame *)tracker_feed(log->tracker, item);
	uint64_t size;

	if (!frame)
		return;
	if (frame->log_id != log->current || !frame->log_id)
		frame_log_change(log, frame, item->record->n);
	size = item->record->pc - log->function->pc + item->record->inst.code_size;
	if (size > log->function->size && size < MAX_FUNCTION_SIZE)
		log->function->size = size;
}

/* The next epoch begins at instruction @n. */
void frame_log_end_epoch(struct frame_log *log, uint64_t n);
/* After the last. */
void frame_log_finish(struct frame_log *log);

#endif
