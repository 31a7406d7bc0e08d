/* SPDX-License-Identifier: MIT */
/* Call stacks from the index. */
#ifndef TIPTOE_FRAME_READER_H
#define TIPTOE_FRAME_READER_H

#include "state/stacks/tracker.h"
#include "trace/index/index_reader.h"

/* In the log, beside the kind. */
enum {
	LOGGED_KIND = 7,
	LOGGED_IS_PLAIN = 1 << 3,
	LOGGED_IS_UNTRACED = 1 << 4,
	LOGGED_SIGNAL_SHIFT = 5,
};

struct frame_reader;

struct frame_reader *frame_reader_create(const struct index_file *index,
					 struct index_reader *tables);
void frame_reader_destroy(struct frame_reader *reader);

/* The frames that are open at instruction @n, innermost first. The caller frees them. */
struct past_frame *frame_reader_stack(struct frame_reader *reader, uint64_t n, size_t *count);

/* How a frame ends, and one past its last instruction. */
enum frame_end frame_reader_end(struct frame_reader *reader, const struct past_frame *frame,
				uint64_t *end_n);

/* Those that ran and have no symbol. The caller frees them. */
struct logged_function *frame_reader_functions(struct frame_reader *reader, size_t *count);

#endif
