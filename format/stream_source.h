/* SPDX-License-Identifier: MIT */
/* The stream of records in a file, whatever its compression, through a window of bounded size. */
#ifndef QBDT_SOURCE_H
#define QBDT_SOURCE_H

#include <zstd.h>

#include "layout.h"

/* What is loaded at once: a block, or a part of a file that has no blocks. */
struct piece {
	uint64_t number;
	uint64_t file_offset;
	uint64_t stream_offset;
};

struct source_position {
	struct piece piece;
	uint64_t stream_offset;
};

struct qbdt_source {
	const uint8_t *at, *end; /* the bytes that are loaded and not yet consumed */
	uint8_t *window;
	size_t capacity;
	struct piece last, next;

	int fd;
	uint64_t flags;
	uint64_t file_size;
	uint64_t data_end; /* where the index begins, or the file ends */
	bool indexed;
	uint32_t indexed_blocks;
	struct qbdt_error index_error; /* told at the end, as the frames can be read without it */

	ZSTD_DCtx *context;
	bool frame_ended, has_failed;
	void *input;
	ZSTD_inBuffer in;
	uint64_t input_offset; /* of @input in the file */
};

int qbdt_source_init(struct qbdt_source *source, int fd, uint64_t file_size, uint64_t flags,
		     struct qbdt_error *error);
void qbdt_source_free(struct qbdt_source *source);

/* Loads until @size bytes lie at source->at. Returns 1, 0 if the stream ends first, or -1. */
int qbdt_source_load(struct qbdt_source *source, size_t size, struct qbdt_error *error);

/* Returns 0 or -1. @position is from source_tell(). */
int qbdt_source_seek(struct qbdt_source *source, const struct source_position *position,
		     struct qbdt_error *error);

/* Only between records, where source->at lies in the last piece. */
static inline struct source_position source_tell(const struct qbdt_source *source)
{
	return (struct source_position){ source->last,
					 source->next.stream_offset - (source->end - source->at) };
}

/* The offset in the file that an error at source->at is reported with. */
static inline uint64_t source_offset(const struct qbdt_source *source)
{
	if (source->context)
		return source->last.file_offset;
	return source->next.file_offset - (source->end - source->at);
}

#endif
