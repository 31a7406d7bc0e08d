/* SPDX-License-Identifier: MIT */
/* The lines of a .meta file, one at a time, checked and made printable. See docs/meta.md. */
#ifndef TIPTOE_READ_META_H
#define TIPTOE_READ_META_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#define META_SUFFIX ".meta"

enum meta_type {
	/* These hold for the whole trace. */
	META_HEAD,
	META_FILE,
	META_END,
	META_FAILURE,
	META_PROGRESS,
	META_MODULE,
	META_SYMBOL,
	/* These take place at instruction n; from META_THREAD on, in thread tid. */
	META_MAP,
	META_THREAD,
	META_THREAD_END,
	META_SYSCALL,
	META_SIGNAL,
	META_RESUME,
	META_WRITE,
	META_CLOBBER,
	META_VOLATILE,
	META_UNDECODED,
	META_CHUNK,
	META_HIT,
	META_UNRECORDED_THREADS,
	META_UNRECORDED_THREADS_END,
	META_THREAD_NAME,
};

/* A line. It has every key that its type needs, and all its text is printable. */
struct meta_line {
	json_t *json; /* NULL for no line */
	enum meta_type type;
	uint64_t n, tid;
	struct meta_file *file;
	uint64_t data_offset, data_length; /* of the `data` line that goes with it, if one does */
};

/* A line from which reading can start. */
struct meta_mark {
	uint64_t n, offset, lines_before;
};

struct meta_file {
	FILE *stream;
	char *text;
	size_t capacity;
	uint64_t line_number, lines_skipped;
	uint64_t offset, next_offset; /* of the last line and of the next */
	uint64_t last_n;
	struct meta_mark *marks; /* noted while reading for the summary */
	size_t mark_count, mark_capacity;
	char problem[80]; /* what is wrong with the last line, if anything */
	bool cut_short; /* the problem is that the file ends in it */
	bool has_since; /* in any line that was read for the summary */
	uint64_t bad_data_offset; /* of the first `data` line that could not be unpacked, or 0 */
};

/*
 * Replaces @line with the next one of a known type. With @summary_only, it passes quickly over
 * those that take place in a thread. Returns false at the end or at a problem.
 */
bool meta_read(struct meta_file *file, struct meta_line *line, bool summary_only);
void meta_rewind(struct meta_file *file);

/* Closes the stream, if there is one, and frees what reading took. */
void meta_close(struct meta_file *file);

/* The last mark before the lines of instruction @n, or the file's start. */
struct meta_mark meta_mark_before(const struct meta_file *file, uint64_t n);
void meta_go_to(struct meta_file *file, const struct meta_mark *mark);

void meta_line_clear(struct meta_line *line);

/* These take a line's object or one inside it. A key that is missing gives false, 0 or "". */
bool meta_has(const json_t *object, const char *key);
bool meta_get_flag(const json_t *object, const char *key);
uint64_t meta_get_number(const json_t *object, const char *key);
const char *meta_get_text(const json_t *object, const char *key);

/* Whether the array at @key holds the string @text. */
bool meta_lists(const json_t *object, const char *key, const char *text);

/* The rest take a META_WRITE line. */
size_t meta_written_size(const struct meta_line *line);
/* Its `data` line as it is in the file, or NULL if it has none. The caller frees it. */
char *meta_data_line(const struct meta_line *line);
/* The caller frees them. NULL, after a warning, if its `data` line is damaged. */
uint8_t *meta_written_bytes(const struct meta_line *line, size_t *size);

#endif
