/* SPDX-License-Identifier: MIT */
/* The reader's state, shared by log_reader.c, which gives records, and log_seek.c. */
#ifndef TIPTOE_LOG_READER_H
#define TIPTOE_LOG_READER_H

#include "../parse.h"
#include "entries.h"
#include "qbdt_table.h"
#include "read_ahead.h"
#include "replayer.h"

struct log_reader {
	struct qbdt_record record;
	struct qbdt_state *state; /* the current thread's, or NULL */
	bool is_unapplied; /* the last record's effects are not yet in @state */
	const uint8_t *run_at, *run_end; /* the replayed instructions that are yet to be given */
	uint64_t n, syscalls, tid;
	bool has_tid, has_ended;
	bool is_indexed; /* it has been given a position, and from then on seeks only forwards */
	bool is_lost; /* so the next block's counts are taken, and not checked */

	bool svc_waits, svc_is_alone;
	uint64_t svc_pc;
	struct qbdt_svc svc;
	struct qbdt_state anchor;

	uint64_t segment, entries, replayed; /* its offset, and what has been read of it */
	uint64_t blocks, stream_bytes;
	struct table threads; /* that have a state in it */
	struct log_replayer *replayer;
	uint64_t run_end_n;
	const struct replayed_run *taken_run; /* if the run is from @ahead */
	struct log_ahead *ahead;
	bool is_fed; /* by that, in this segment */
	uint64_t
		walk_start; /* since which it has gone straight on; UINT64_MAX in one of those threads */
	struct qbdt_writer *expansion; /* which is told of threads that end */

	struct log_segment {
		uint64_t offset, n;
	} * segments;
	size_t segment_count, segment_capacity;
	uint64_t listed_end; /* the offset up to which they are known */

	struct qbdt_header header;
	struct qbdt_error error;
	size_t added_count;
	struct qbdt_access added[QBDT_MAX_ENTRIES]; /* to the run's last instruction */
	struct qbdt_access accesses[2 * QBDT_MAX_ENTRIES];
	struct disk_entry pieces[QBDT_MAX_ENTRIES];
	struct qbdt_parser parser;
	struct log_decoder in;
};

/* Finishes the last record. Returns whether an instruction of a run or an entry follows. */
bool log_reader_settle(struct log_reader *reader);

/*
 * Reads the next entry, and returns whether that gave a record. A run that ends by instruction @skip
 * is replayed without any.
 */
bool log_reader_take_entry(struct log_reader *reader, uint64_t skip);

/* Unless it has one. False if memory runs out. */
bool log_reader_make_replayer(struct log_reader *reader);

/* Goes past a run of which no instruction has been given. */
void log_reader_pass_run(struct log_reader *reader);

/* Before the segment at that offset. @n holds until its first block is read. */
void log_reader_restart(struct log_reader *reader, uint64_t segment, uint64_t n);

/* On entering a segment: sets @is_fed, if other threads are to replay it. */
void log_reader_look_ahead(struct log_reader *reader);

static inline bool log_reader_is_in_run(const struct log_reader *reader)
{
	return reader->run_at != reader->run_end;
}

#endif
