/* SPDX-License-Identifier: MIT */
/* A log's file: its header, and its blocks of streams. */
#ifndef TIPTOE_LOG_BLOCKS_H
#define TIPTOE_LOG_BLOCKS_H

#include <zstd.h>

#include "log_layout.h"

struct log_sink {
	int fd, level;
	uint64_t file_size;
	ZSTD_CCtx *context;
	struct log_header header;
	struct log_block block; /* that is being filled; the caller sets @n, @syscalls and @flags */
	uint8_t *start[LOG_STREAMS], *at[LOG_STREAMS];
	uint8_t *packed;
};

/* These return 0 or -1. @sink starts zeroed, and is to be freed in any case. */
int log_sink_open(struct log_sink *sink, int fd, const struct qbdt_writer_options *options,
		  struct qbdt_error *error);
int log_sink_write_header(struct log_sink *sink, struct qbdt_error *error);
int log_sink_write_block(struct log_sink *sink, struct qbdt_error *error);
/* A block of its own, ahead of the one that is being filled. */
int log_sink_write_data(struct log_sink *sink, const void *bytes, size_t size,
			struct qbdt_error *error);
void log_sink_free(struct log_sink *sink);

static inline size_t log_sink_pending(const struct log_sink *sink)
{
	size_t size = 0;

	for (int i = 0; i < LOG_STREAMS; i++)
		size += sink->at[i] - sink->start[i];
	return size;
}

struct log_view {
	const uint8_t *at, *end;
};

struct log_source {
	int fd;
	uint64_t file_size;
	bool is_finished;
	struct log_header header;
	uint64_t offset, next_offset; /* of the block that is loaded */
	struct log_block block;
	struct log_view streams[LOG_STREAMS];
	ZSTD_DCtx *context;
	uint8_t *packed, *unpacked;
};

int log_source_open(struct log_source *source, int fd, struct qbdt_error *error);
/* The head of the block at @offset, which is all in the file. */
int log_source_peek(const struct log_source *source, uint64_t offset, struct log_block *block,
		    struct qbdt_error *error);
/* A block of data is passed over, and leaves the streams empty. */
int log_source_load_next(struct log_source *source, struct qbdt_error *error);
void log_source_free(struct log_source *source);

#endif
