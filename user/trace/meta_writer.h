/* SPDX-License-Identifier: MIT */
/* Writes a .meta file. Errors are left in the stream's error flag. */
#ifndef TIPTOE_META_WRITER_H
#define TIPTOE_META_WRITER_H

#include "trace/meta.h"

/* Starts zeroed, but for the first three. */
struct meta_writer {
	FILE *stream;
	int level; /* of zstd */
	struct log_writer *log; /* that takes large writes, or NULL */

	struct meta_event write; /* that adjacent bytes may still join */
	uint8_t *bytes;
	size_t size, capacity;
};

/* A `write` line must be one that was read; its `data` line is copied too. */
void meta_write(struct meta_writer *writer, const struct meta_event *event);

/* A new `write` line with these bytes. It waits to be joined by the next. */
void meta_write_memory(struct meta_writer *writer, const struct meta_event *event,
		       const void *bytes, size_t size);

/* Puts a line that waits into the stream. */
void meta_writer_flush(struct meta_writer *writer);

/* Leaves the stream open. */
void meta_writer_free(struct meta_writer *writer);

#endif
