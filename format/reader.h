/* SPDX-License-Identifier: MIT */
/* The reader's state, shared by reader.c, which replays records, checkpoints.c and positions.c. */
#ifndef QBDT_READER_H
#define QBDT_READER_H

#include "parse.h"
#include "qbdt_index.h"
#include "qbdt_table.h"

struct replayed_thread {
	struct table_key tid;
	bool just_anchored;
	uint64_t pc;
	struct qbdt_state state;
};

struct code_bytes {
	uint8_t bytes[QBDT_MAX_CODE];
	uint8_t size;
};

struct known_code {
	struct table_key pc;
	struct code_bytes first; /* in the file */
	struct code_bytes now; /* at the reader's position, or @first if that lies ahead */
};

/* A copy from the table of code, which is too scattered to look in for every instruction. */
struct recent_code {
	uint64_t pc;
	struct code_bytes bytes; /* of size 0 if unused */
};

#define RECENT_CODES 32768

/* What the records so far add up to, apart from the tables. */
struct read_position {
	uint64_t n, syscalls, tid;
	bool svc_waits; /* for its instruction, at @svc_pc */
	uint64_t svc_pc;
	struct qbdt_svc svc;
};

#define MAX_CHECKPOINTS 4096

struct checkpoint {
	struct source_position position;
	struct read_position cursor;
	struct replayed_thread *threads;
	size_t thread_count;
	struct known_code *codes; /* only those that differ from their first bytes */
	size_t code_count;
};

static inline size_t checkpoint_bytes(const struct checkpoint *point)
{
	return point->thread_count * sizeof(*point->threads) +
	       point->code_count * sizeof(*point->codes);
}

struct checkpoints {
	struct checkpoint *list;
	size_t count;
	size_t bytes; /* that they hold */
	uint64_t spacing; /* in the stream of records */
	uint64_t due; /* the stream offset from which the next is taken */
};

struct qbdt_reader {
	struct qbdt_parser parser;
	struct read_position cursor;
	struct replayed_thread *thread; /* of cursor.tid; NULL before its first anchor */
	bool unapplied; /* the last record's effects are not yet in @thread */
	bool ended;
	bool code_has_changed;
	bool scouted; /* @codes has been given the first code of every pc in the file */
	struct table threads, codes;
	struct checkpoints checkpoints;
	struct qbdt_code_source
		code_source; /* if it is set, @codes and @checkpoints are not used */
	struct disk_header disk_header;
	struct qbdt_header header;
	unsigned int code_shift; /* so that neighbouring instructions are neighbours in @recent */
	struct recent_code recent[RECENT_CODES];
};

/* Effects are applied late, so that a record comes with the state before it, uncopied. */
static inline void reader_apply_last(struct qbdt_reader *reader)
{
	const struct qbdt_record *record = &reader->parser.record;

	if (reader->unapplied && record->kind == QBDT_ANCHOR)
		reader->thread->state = *record->anchor;
	else if (reader->unapplied)
		qbdt_apply_inst(&reader->thread->state, &record->inst);
	reader->unapplied = false;
}

/* Remembers the present position, between two records. Returns -1 if memory runs out. */
int qbdt_checkpoint_take(struct qbdt_reader *reader);

/* Goes to the last checkpoint that is not past instruction @n, unless the reader is nearer. */
int qbdt_checkpoint_approach(struct qbdt_reader *reader, uint64_t n);

void qbdt_checkpoints_free(struct checkpoints *checkpoints);

#endif
