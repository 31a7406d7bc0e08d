/* SPDX-License-Identifier: MIT */
/* All the traces of a recording: gives each address space its files, and each chunk to its trace. */
#ifndef TIPTOE_WRITER_SET_H
#define TIPTOE_WRITER_SET_H

#include "record/writing/trace_writer.h"
#include "util/clock.h"

#define WRITER_FLUSH_INTERVAL_NS (200 * NS_PER_MS)

struct writer_totals {
	uint64_t instructions;
	uint64_t syscalls;
	uint64_t interpreted; /* in the traces that are finished */
	uint64_t bytes; /* of the traces and their .meta files */
	unsigned int files;
};

struct writer_set {
	struct writer_context context;
	const char *output;
	bool is_directory;
	uint64_t size_bound; /* of all files, if they were finished now; only with --max-bytes */
	enum meta_reason stop_reason; /* why we asked the source to stop */
	struct writer_totals totals;
	struct omissions omissions;
	struct syncer syncer;
	json_t *first_end; /* the first trace's `end` line */

	uint64_t first_id; /* the space that has the output's own name; 0 until there is one */
	struct trace_writer *first; /* stays open, for the lines that name the others */
	struct meta_event *early_files; /* such lines, while it has yet to be opened */
	size_t early_count, early_capacity;
	struct map open;
	struct map pids;
};

/* Of @context, it takes the options, the architecture, the source and the images. */
void writer_set_init(struct writer_set *writers, const struct writer_context *context,
		     const char *output, bool is_directory);

/* Gives the output's own name to @chunk's space, if that is the first, though it is opened later. */
void writer_set_expect(struct writer_set *writers, const struct tiptoe_chunk *chunk);

/* These report their failures and return -1. */
int writer_set_add_chunk(void *context, const struct tiptoe_chunk *chunk);
int writer_set_flush(struct writer_set *writers);

/* Called at that interval, it keeps no chunk from the files for longer than two intervals. */
int writer_set_flush_if_idle(struct writer_set *writers);

/* Writes QBDT from the logs, first of processes that have ended. Returns 1 if there may be more, or 0. */
int writer_set_expand(struct writer_set *writers, uint64_t until_ns);

struct writer_backlog {
	uint64_t instructions; /* that are only in the logs */
	unsigned int ended; /* traces that wait for nothing else */
};

struct writer_backlog writer_set_backlog(const struct writer_set *writers);

/* Completes whatever is still open, and frees all but @totals and @first_end. */
int writer_set_finish(struct writer_set *writers);

/* The `reason` of a trace whose process outlives the recording. */
enum meta_reason writer_set_stop_reason(const struct writer_set *writers);

#endif
