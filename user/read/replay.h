/* SPDX-License-Identifier: MIT */
/* A trace and its .meta, read in step. Every command that reads goes through this. */
#ifndef TIPTOE_REPLAY_H
#define TIPTOE_REPLAY_H

#include "arch/arch.h"
#include "read/places.h"

struct replay_thread {
	uint64_t tid;
	STAILQ_ENTRY(replay_thread) link;
	void *data; /* the command's own, zeroed at first */
};

enum meta_status {
	META_IS_ABSENT,
	META_IS_IGNORED, /* stale, of a later version, or unreadable */
	META_IS_PARTIAL, /* damaged or unfinished; good up to there */
	META_IS_WHOLE,
};

/* Either a record of the trace or an event from the .meta. It lasts until the next one. */
struct replay_item {
	const struct qbdt_record *record;
	const struct meta_line *event;
	struct replay_thread *thread; /* NULL for a record that is no thread's, such as CODE */
	json_t *syscall; /* the .meta line for an SVC record or its instruction, or NULL */
	bool undecoded; /* the instruction may have made accesses that are not recorded */
	bool meta_covers; /* the .meta has everything that happened up to here */
};

struct replay {
	const char *path;
	const struct arch *arch;
	const struct qbdt_header *header;
	struct qbdt_reader *reader;
	struct places places; /* as they were at the last item */
	STAILQ_HEAD(, replay_thread) threads; /* those met so far, in that order */

	enum meta_status meta_status; /* final only after the last item */
	json_t *recording, *ending; /* the .meta's first line and its "end"; may be NULL */
	json_t *files; /* an array of its "file" lines */

	/* The rest is replay.c's. */
	int fd;
	char *meta_path;
	struct meta_file meta;
	struct meta_line ahead, event, syscall;
	const struct qbdt_record *waiting; /* for the events before it to be given out */
	uint64_t syscalls, undecoded_n;
	size_t thread_data_size;
	void *threads_by_tid;
	struct replay_thread *last_thread;
	struct replay_item item;
};

/* Reports why not, and returns NULL. Each thread gets @thread_data_size bytes for the caller. */
struct replay *replay_open(const char *path, size_t thread_data_size);
void replay_close(struct replay *trace);

/* NULL at the end, or where the trace cannot be read further. */
const struct replay_item *replay_next(struct replay *trace);

/* Skips forwards to the events before instruction @n. Returns false if there is no such one. */
bool replay_skip_to(struct replay *trace, uint64_t n);

/* False for a file of system calls alone. */
bool replay_has_instructions(const struct replay *trace);

/*
 * After the last item: warns of a truncated trace and returns 0, or reports a worse problem and
 * returns -1.
 */
int replay_report_problem(const struct replay *trace);

/* What to do about @error. */
const char *replay_way_out(const struct qbdt_error *error);

/* {"kind", "message", "offset"}, or NULL if the trace was whole. */
json_t *replay_problem_json(const struct replay *trace);

/* "whole", "partial", "ignored" or "absent" */
const char *replay_meta_status(const struct replay *trace);

#endif
