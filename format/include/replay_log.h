/* SPDX-License-Identifier: MIT */
/*
 * The replay log: the records of a QBDT trace, less what running the interpreter again gives back.
 * The writer and the reader mirror libqbdt's, and so do their errors. docs/reference/log.md has the
 * layout. It is not installed.
 */
#ifndef TIPTOE_REPLAY_LOG_H
#define TIPTOE_REPLAY_LOG_H

#include "qbdt.h"

struct tiptoe_run;

/* Writing */

struct log_writer;

/* With @packs, appended instructions become runs where that gives the same, until it is given a run. */
struct log_writer *log_writer_open(int fd, const struct qbdt_writer_options *options, bool packs,
				   struct qbdt_error *error);
int log_writer_set_module(struct log_writer *writer, const struct qbdt_module *module);
int log_writer_switch_thread(struct log_writer *writer, uint64_t tid);
int log_writer_set_state(struct log_writer *writer, const struct qbdt_state *state);
const struct qbdt_state *log_writer_state(const struct log_writer *writer);
void log_writer_forget_thread(struct log_writer *writer, uint64_t tid);
int log_writer_append(struct log_writer *writer, const struct qbdt_inst *inst);
int log_writer_append_svc(struct log_writer *writer, uint64_t pc, const struct qbdt_svc *svc);
int log_writer_append_record(struct log_writer *writer, const struct qbdt_record *record);
int log_writer_flush(struct log_writer *writer);
int log_writer_finish(struct log_writer *writer);
struct qbdt_totals log_writer_totals(const struct log_writer *writer);
uint64_t log_writer_size_bound(const struct log_writer *writer);
const struct qbdt_error *log_writer_error(const struct log_writer *writer);
void log_writer_close(struct log_writer *writer);

/* The first @kept of the module's run, with the accesses that follow it in its record. */
int log_writer_append_run(struct log_writer *writer, const struct tiptoe_run *run, uint32_t kept);

/* For the code in a run. Returns what an append of it would. */
int log_writer_note_code(struct log_writer *writer, uint64_t pc, const void *code, size_t size);

/* Writes up to 1 MiB at once, and returns where; or 0 if it cannot. */
uint64_t log_writer_add_data(struct log_writer *writer, const void *bytes, size_t size);
/* False unless exactly @size bytes are there, undamaged. */
bool log_read_data(int fd, uint64_t offset, void *to, size_t size);

/* Reading. No instruction of a run is given before all of it has been replayed and checked. */

struct log_reader;

bool log_recognise(int fd);
struct log_reader *log_reader_open(int fd, struct qbdt_error *error);
void log_reader_close(struct log_reader *reader);
const struct qbdt_header *log_reader_header(const struct log_reader *reader);
const struct qbdt_record *log_reader_next(struct log_reader *reader);
bool log_reader_seek(struct log_reader *reader, uint64_t n);
void log_reader_rewind(struct log_reader *reader);
uint64_t log_reader_tell(const struct log_reader *reader);
struct qbdt_progress log_reader_progress(const struct log_reader *reader);
const struct qbdt_error *log_reader_error(const struct log_reader *reader);

/* Between two records. Going there replays its segment up to it. */
struct log_position {
	uint64_t segment, entries; /* its offset, and how many of its entries have been read */
	uint64_t n, tid;
};

struct log_position log_reader_get_position(const struct log_reader *reader);
void log_reader_set_position(struct log_reader *reader, const struct log_position *position);

/*
 * Appends about @count more instructions to @to, from a log that has @size bytes of whole blocks so
 * far. Returns 1, or 0 once it has caught up. With -1, the reader or @to has the error.
 */
int log_reader_expand(struct log_reader *reader, uint64_t size, uint64_t count,
		      struct qbdt_writer *to);

/* Replaying the module's runs, without a file */

struct log_replayer;

/* NULL if memory runs out. */
struct log_replayer *log_replayer_create(enum qbdt_arch arch);
void log_replayer_destroy(struct log_replayer *replayer);

/*
 * Takes @state to the end of @run. Returns a struct tiptoe_instruction for each that it keeps, until
 * the next call, or NULL if the replay differs from the run.
 */
const void *log_replayer_run(struct log_replayer *replayer, const struct tiptoe_run *run,
			     struct qbdt_state *state, size_t *size);

/* The same without a replay. Returns where the record's accesses begin. */
const void *log_apply_run(const struct tiptoe_run *run, struct qbdt_state *state);

#endif
