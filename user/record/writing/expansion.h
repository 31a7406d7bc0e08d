/* SPDX-License-Identifier: MIT */
/*
 * QBDT that is written behind the target: the recording goes to a log beside the trace first, and is
 * expanded from there when the daemon has time. Failures are left in the errors of the two writers.
 */
#ifndef TIPTOE_EXPANSION_H
#define TIPTOE_EXPANSION_H

#include "replay_log.h"

struct expansion {
	char *path; /* of the log */
	int fd;
	struct log_writer *log;
	struct log_reader *reader;
	struct qbdt_writer *qbdt;
	uint64_t flushed_n; /* of the log's instructions */
};

/* For the trace at @path, which is open as @fd. Reports why not, and returns NULL. */
struct expansion *expansion_open(const char *path, int fd,
				 const struct qbdt_writer_options *options);

/* Does about @count instructions' work. Returns 1, 0 if no more is in the log's file, or -1. */
int expansion_advance(struct expansion *expansion, uint64_t count);

/* Instructions that are not yet expanded. */
uint64_t expansion_backlog(const struct expansion *expansion);

/* Expands the rest and finishes the trace. */
int expansion_finish(struct expansion *expansion);

/* The first failure of any part. */
const struct qbdt_error *expansion_error(const struct expansion *expansion);

/* Takes NULL too. The log stays in any case. */
void expansion_close(struct expansion *expansion);

#endif
