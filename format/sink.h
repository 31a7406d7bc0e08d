/* SPDX-License-Identifier: MIT */
/* Turns blocks of records into a file: frames in order, then the index and the footer. */
#ifndef QBDT_SINK_H
#define QBDT_SINK_H

#include "layout.h"

#define SINK_BLOCK_SIZE (1 << 20)
#define SINK_MAX_WORKERS 64

struct sink;

/* Writes @header. NULL on failure. */
struct sink *qbdt_sink_open(int fd, const struct disk_header *header, int level,
			    unsigned int workers, struct qbdt_error *error);
void qbdt_sink_close(struct sink *sink);

/* The block to fill now. */
uint8_t *qbdt_sink_block(struct sink *sink);

/* Hands @size bytes of that block to a worker, and waits only if every block is taken. */
int qbdt_sink_submit(struct sink *sink, size_t size, struct qbdt_error *error);

/* As qbdt_sink_submit(), but starts no worker and waits for the file. @size may be 0. */
int qbdt_sink_flush(struct sink *sink, size_t size, struct qbdt_error *error);

/* Writes the index and the footer, after a flush. */
int qbdt_sink_finish(struct sink *sink, struct qbdt_error *error);

uint64_t qbdt_sink_file_size(const struct sink *sink);

/* The most that the file could take, finished, with @size bytes of the current block. */
uint64_t qbdt_sink_size_bound(struct sink *sink, size_t size);

#endif
