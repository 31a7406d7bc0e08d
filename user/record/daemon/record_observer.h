/* SPDX-License-Identifier: MIT */
/* Follows a recording from within the recorder, for libtiptoe's caller in another process. */
#ifndef TIPTOE_RECORD_OBSERVER_H
#define TIPTOE_RECORD_OBSERVER_H

#include "qbdt.h"
#include "record/chunks.h"

struct pipeline;
struct trace_writer;
struct writer_thread;

struct record_observer {
	int stop_fd; /* ends the recording by becoming readable */
	void (*has_begun)(struct record_observer *observer);
	void (*see_progress)(struct record_observer *observer, const struct pipeline *pipeline);

	/* The last stage that sees every chunk as it comes. It passes each on to @next. */
	int (*see_chunk)(void *observer, const struct tiptoe_chunk *chunk);
	struct chunk_sink next;

	/* Whether an anchor was asked for after @since_ns, and no later than @until_ns. */
	bool (*wants_anchor)(struct record_observer *observer, uint64_t since_ns,
			     uint64_t until_ns);

	/* What is about to be written. Both are NULL, or neither. */
	void (*see_record)(struct record_observer *observer, const struct trace_writer *writer,
			   struct writer_thread *thread, const struct qbdt_record *record);
	void (*see_write)(struct record_observer *observer, const struct trace_writer *writer,
			  struct writer_thread *thread, uint64_t addr, const void *bytes,
			  size_t size);
};

#endif
