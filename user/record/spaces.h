/* SPDX-License-Identifier: MIT */
/* All the traces of a recording: gives each address space its files, and each chunk to its trace. */
#ifndef TIPTOE_SPACES_H
#define TIPTOE_SPACES_H

#include "record/space.h"

struct spaces_totals {
	uint64_t instructions;
	uint64_t calls;
	uint64_t interpreted; /* in the traces that are finished, as for @bytes */
	uint64_t bytes;
	unsigned int files;
	unsigned int unfollowed; /* 32-bit programs */
};

struct spaces {
	struct space_context context;
	const char *stop_reason; /* why we asked the source to stop */
	struct spaces_totals totals;
	json_t *first_end; /* the first trace's `end` line */

	struct space *first; /* stays open, for the lines that name the others */
	void *open; /* tsearch() trees */
	void *pids;
};

void spaces_init(struct spaces *spaces, const struct record_options *options,
		 const struct arch *arch, struct source *source);

/* These report their failures and return -1. */
int spaces_add_chunk(void *context, const struct tiptoe_chunk *chunk);
int spaces_flush(struct spaces *spaces);

/* Completes whatever is still open, and frees all but @totals and @first_end. */
int spaces_finish(struct spaces *spaces);

/* The `reason` of a trace whose process outlives the recording. */
const char *spaces_stop_reason(const struct spaces *spaces);

#endif
