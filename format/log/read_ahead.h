/* SPDX-License-Identifier: MIT */
/*
 * Threads that replay whole segments ahead of a reader that goes straight through. Each has a reader
 * of its own. The caller's still reads every entry, but takes each run's outcome from here.
 */
#ifndef TIPTOE_READ_AHEAD_H
#define TIPTOE_READ_AHEAD_H

#include "log_layout.h"

struct log_reader;
struct log_ahead;

/* Its instructions follow it. */
struct replayed_run {
	size_t size; /* of those */
	uint64_t end_pc;
	struct qbdt_state after;
};

/* NULL if there is no CPU to spare, or no memory. */
struct log_ahead *log_ahead_create(int fd);
/* These two take NULL too. */
void log_ahead_cancel(struct log_ahead *ahead);
void log_ahead_destroy(struct log_ahead *ahead);

/*
 * As the caller enters the first of @count @segments, of a file of @size bytes. Returns whether the
 * runs of that one are to be taken from here.
 */
bool log_ahead_enter(struct log_ahead *ahead, const uint64_t *segments, size_t count,
		     uint64_t size);

/* It lasts until the next call. NULL if the replay failed, with that @error. */
const struct replayed_run *log_ahead_take(struct log_ahead *ahead, struct qbdt_error *error);

#define LOG_MAX_AHEAD 4

#endif
