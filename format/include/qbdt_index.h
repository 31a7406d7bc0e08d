/* SPDX-License-Identifier: MIT */
/* libqbdt: what an index needs, to start reading anywhere. It is not installed. */
#ifndef QBDT_INDEX_H
#define QBDT_INDEX_H

#include "qbdt.h"

/* Goes back to the first record. A failure shows in qbdt_reader_error(), as at the end. */
void qbdt_reader_rewind(struct qbdt_reader *reader);

/* Between two records, with no system call waiting for its instruction. */
struct qbdt_position {
	uint64_t block, block_offset,
		block_start; /* its number, and its offsets in file and stream */
	uint64_t stream_offset;
	uint64_t n, syscalls, tid;
};

struct qbdt_thread {
	uint64_t tid, pc;
	uint8_t has_state, just_anchored;
	struct qbdt_state state;
};

/* Where a reader gets the code whose records it has not read. */
struct qbdt_code_source {
	/* Returns the size of what was at @pc for instruction @n, or 0. It may set *@changes. */
	uint8_t (*find)(void *context, uint64_t pc, uint64_t n, uint8_t *code, bool *changes);
	void *context;
};

/* Whether the next record begins a block, or else starting there would cost as much as anywhere. */
bool qbdt_reader_is_between_blocks(const struct qbdt_reader *reader);

/* These two end the life of the last record. The thread is the current one. */
void qbdt_reader_get_position(struct qbdt_reader *reader, struct qbdt_position *position);
void qbdt_reader_get_thread(struct qbdt_reader *reader, struct qbdt_thread *thread);

/*
 * From the first call on, the reader can seek only forwards, and the caller must set each thread
 * that is to run. A failure shows in qbdt_reader_error().
 */
void qbdt_reader_set_position(struct qbdt_reader *reader, const struct qbdt_position *position,
			      const struct qbdt_code_source *code);
void qbdt_reader_set_thread(struct qbdt_reader *reader, const struct qbdt_thread *thread);

#endif
