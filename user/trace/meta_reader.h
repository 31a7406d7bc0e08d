/* SPDX-License-Identifier: MIT */
/* Reads the lines of a .meta file, one at a time, checked and made printable. */
#ifndef TIPTOE_META_READER_H
#define TIPTOE_META_READER_H

#include "trace/meta.h"

/* What the first pass over a file notes for every later reader. */
struct meta_index {
	struct meta_checkpoint {
		uint64_t n, offset, lines_before;
	} * checkpoints; /* lines from which reading can start */
	size_t count, capacity;
	bool has_since; /* in any line */
};

/* It must not move while it is open. */
struct meta_reader {
	int fd;
	int log_fd; /* the caller sets it, if the trace is a log */
	off_t position; /* of @stream in @fd */
	FILE *stream;
	char *text;
	size_t capacity;
	uint64_t line_number, lines_skipped;
	uint64_t offset, next_offset; /* of the last line and of the next */
	uint64_t last_n;
	char problem[80]; /* what is wrong with the last line, if anything */
	bool is_cut_short; /* the problem is that the file ends in it */
	uint64_t bad_data_offset; /* of the first `data` line that could not be unpacked, or 0 */
	bool is_bad_in_log; /* so that is a block's */
};

/* Any number of readers can share @fd, which stays the caller's. */
void meta_reader_open(struct meta_reader *reader, int fd);
/* Takes a zeroed one too. */
void meta_reader_close(struct meta_reader *reader);

/*
 * Replaces @event with the next line of a known type. With an @index to fill, it passes quickly
 * over those that take place in a thread. Returns false at the end or at a problem.
 */
bool meta_read(struct meta_reader *reader, struct meta_event *event, struct meta_index *index);

/* The last checkpoint before the lines of instruction @n, or the file's start. */
struct meta_checkpoint meta_checkpoint_before(const struct meta_index *index, uint64_t n);
void meta_seek(struct meta_reader *reader, const struct meta_checkpoint *checkpoint);

/* Copies the rest as it is, but for `file` lines and a torn last one. Returns -1 with errno. */
int meta_copy_without_files(struct meta_reader *reader, FILE *output);

/* The rest take a META_WRITE or META_READ event, whose reader is still open. */
static inline bool meta_write_is_packed(const struct meta_event *event)
{
	return event->write.data_length || event->write.in_log.has;
}

size_t meta_written_size(const struct meta_event *event);
/* Its `data` line as it is in the file, or NULL if it has none. The caller frees it. */
char *meta_data_line(const struct meta_event *event);
/* The caller frees them. NULL, after a warning, if its `data` line is damaged. */
uint8_t *meta_written_bytes(const struct meta_event *event, size_t *size);

#endif
