/* SPDX-License-Identifier: MIT */
/* All the traces of a recording: gives each address space its files, and each chunk to its trace. */
#ifndef TIPTOE_SPACES_H
#define TIPTOE_SPACES_H

#include "util/clock.h"
#include "record/space.h"

#define SPACES_SECURE_INTERVAL_NS (200 * NS_PER_MS)

struct spaces_totals {
	uint64_t instructions;
	uint64_t calls;
	uint64_t interpreted; /* in the traces that are finished */
	uint64_t bytes; /* of the traces and their .meta files */
	unsigned int files;
};

struct spaces {
	struct space_context context;
	const char *output;
	bool is_directory;
	uint64_t size_bound; /* of all files, if they were finished now; only with --max-bytes */
	enum meta_reason stop_reason; /* why we asked the source to stop */
	struct spaces_totals totals;
	struct omissions omissions;
	struct syncer syncer;
	json_t *first_end; /* the first trace's `end` line */

	uint64_t first_id; /* the space that has the output's own name; 0 until there is one */
	struct space *first; /* stays open, for the lines that name the others */
	struct meta_event *early_files; /* such lines, while it has yet to be opened */
	size_t early_count, early_capacity;
	void *open; /* tsearch() trees */
	void *pids;
};

/* Of @context, it takes the options, the architecture, the source and the images. */
void spaces_init(struct spaces *spaces, const struct space_context *context, const char *output,
		 bool is_directory);

/* Gives the output's own name to @chunk's space, if that is the first, though it is opened later. */
void spaces_expect(struct spaces *spaces, const struct tiptoe_chunk *chunk);

/* These report their failures and return -1. */
int spaces_add_chunk(void *context, const struct tiptoe_chunk *chunk);
int spaces_flush(struct spaces *spaces);

/* Called at that interval, it keeps no chunk from the files for longer than two intervals. */
int spaces_secure(struct spaces *spaces);

/* Completes whatever is still open, and frees all but @totals and @first_end. */
int spaces_finish(struct spaces *spaces);

/* The `reason` of a trace whose process outlives the recording. */
enum meta_reason spaces_stop_reason(const struct spaces *spaces);

#endif
