/* SPDX-License-Identifier: MIT */
/* Follows a recording from within the recorder, for libtiptoe's caller in another process. */
#ifndef TIPTOE_WITNESS_H
#define TIPTOE_WITNESS_H

#include "qbdt.h"
#include "record/chunks.h"

struct pipeline;
struct space;
struct space_thread;

struct witness {
	int stop_fd; /* ends the recording by becoming readable */
	void (*has_begun)(struct witness *witness);
	void (*see_progress)(struct witness *witness, const struct pipeline *pipeline);

	/* The last stage that sees every chunk as it comes. It passes each on to @next. */
	int (*see_chunk)(void *witness, const struct tiptoe_chunk *chunk);
	struct chunk_sink next;

	/* Whether an anchor was asked for after @since_ns, and no later than @until_ns. */
	bool (*wants_anchor)(struct witness *witness, uint64_t since_ns, uint64_t until_ns);

	/* What is about to be written. Both are NULL, or neither. */
	void (*see_record)(struct witness *witness, const struct space *space,
			   struct space_thread *thread, const struct qbdt_record *record);
	void (*see_write)(struct witness *witness, const struct space *space,
			  struct space_thread *thread, const struct tiptoe_memory *memory);
};

#endif
