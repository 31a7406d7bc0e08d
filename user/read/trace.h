/* SPDX-License-Identifier: MIT */
/* A trace and its .meta, read in step. Every command that reads goes through this. */
#ifndef TIPTOE_TRACE_H
#define TIPTOE_TRACE_H

#include "arch/arch.h"
#include "read/places.h"

struct trace_thread {
	uint64_t tid;
	STAILQ_ENTRY(trace_thread) link;
	void *data; /* the command's own, zeroed at first */
};

enum meta_status {
	META_ABSENT,
	META_IGNORED, /* stale, of a later version, or unreadable */
	META_PARTIAL, /* damaged or unfinished; good up to there */
	META_WHOLE,
};

/* Either a record of the trace or an event from the .meta. It lasts until the next one. */
struct trace_item {
	const struct qbdt_record *record;
	const struct meta_line *event;
	struct trace_thread *thread; /* NULL for a record that is no thread's, such as CODE */
	json_t *syscall; /* the .meta line for an SVC record or its instruction, or NULL */
	bool undecoded; /* the instruction may have made accesses that are not recorded */
	bool meta_covers; /* the .meta has everything that happened up to here */
};

struct trace {
	const char *path;
	const struct arch *arch;
	const struct qbdt_header *header;
	struct qbdt_reader *reader;
	struct places places; /* as they were at the last item */
	STAILQ_HEAD(, trace_thread) threads; /* those met so far, in that order */

	enum meta_status meta_status; /* final only after the last item */
	json_t *recording, *ending; /* the .meta's first line and its "end"; may be NULL */
	json_t *files; /* an array of its "file" lines */

	/* The rest is trace.c's. */
	int fd;
	char *meta_path;
	struct meta_file meta;
	struct meta_line ahead, event, syscall;
	const struct qbdt_record *waiting; /* for the events before it to be given out */
	uint64_t syscalls, undecoded_n;
	size_t thread_data_size;
	void *threads_by_tid;
	struct trace_thread *last_thread;
	struct trace_item item;
};

/* Reports why not, and returns NULL. Each thread gets @thread_data_size bytes for the caller. */
struct trace *trace_open(const char *path, size_t thread_data_size);
void trace_close(struct trace *trace);

/* NULL at the end, or where the trace cannot be read further. */
const struct trace_item *trace_next(struct trace *trace);

/* Skips forwards to the events before instruction @n. Returns false if there is no such one. */
bool trace_skip_to(struct trace *trace, uint64_t n);

/* False for a file of system calls alone. */
bool trace_has_instructions(const struct trace *trace);

/*
 * After the last item: warns of a truncated trace and returns 0, or reports a worse problem and
 * returns -1.
 */
int trace_report_problem(const struct trace *trace);

/* What to do about @error. */
const char *trace_way_out(const struct qbdt_error *error);

/* {"kind", "message", "offset"}, or NULL if the trace was whole. */
json_t *trace_problem_json(const struct trace *trace);

/* "whole", "partial", "ignored" or "absent" */
const char *trace_meta_status(const struct trace *trace);

#endif
