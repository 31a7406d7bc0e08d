/* SPDX-License-Identifier: MIT */
/* The files of one address space, while they are being written. Failures are reported. */
#ifndef TIPTOE_TRACE_WRITER_H
#define TIPTOE_TRACE_WRITER_H

#include <jansson.h>

#include "record/daemon/record_observer.h"
#include "record/images/image_cache.h"
#include "record/sources/source.h"
#include "record/writing/code_modules.h"
#include "record/writing/expansion.h"
#include "record/writing/omissions.h"
#include "record/writing/syncer.h"
#include "trace/memory_layout.h"
#include "trace/meta_writer.h"
#include "trace/trace_output.h"
#include "util/ranges.h"

#define RECENT_CHUNKS 256
#define KNOWN_HINT_BITS 12
#define MAX_OPEN_CALLS 16

/* What all the traces of a recording share. */
struct writer_context {
	const struct record_options *options;
	const struct arch *arch;
	struct source *source;
	struct image_cache *images;
	struct record_observer *observer; /* or NULL */
	struct omissions *omissions;
	struct syncer *syncer;
	bool has_runs; /* chunks reach the writers with the module's runs in them */
	uint32_t named_pid; /* whose trace gets the output's own name, or 0 for the first to run */
	char *failure; /* why the recorder is giving up, or NULL */
	uint64_t dropped; /* by --last, before the next trace that is opened */
	struct known_hint {
		uint32_t code;
		uint32_t hint;
	} known_hints[1 << KNOWN_HINT_BITS]; /* spares a call for each instruction */
	uint64_t start_ns;
	char started[sizeof("2000-01-01T00:00:00Z")];
};

struct writer_thread {
	uint64_t id;
	uint32_t tid;
	bool has_run;
	uint64_t last_n; /* of its last instruction */
	uint64_t paused_n; /* where its last chunk ended */
	/* Its last syscall began one before @since, which is 0 if there was none, and ended at @n. */
	struct {
		uint64_t since, n;
	} last_syscall;
	struct tiptoe_syscall syscall; /* awaits its instruction, if its record has a size */
	struct tiptoe_string *strings[TIPTOE_SYSCALL_ARGS];
	struct bytes early_reads; /* records for that call, whose lines follow its instruction */
	struct tiptoe_signal last_signal; /* if no handler took it */
	uint64_t last_chunk_ns; /* when that began */
	void *observer_data; /* freed with the thread */

	bool is_outside;
	const struct library_call *callee; /* of its last library call */
	unsigned int open_call_count;
	struct open_call {
		uint64_t id, site, callee, return_addr, sp;
	} open_calls[MAX_OPEN_CALLS]; /* library calls that have yet to return */
};

struct trace_writer {
	uint64_t id;
	struct writer_context *context;
	char *path;
	struct trace_output output;
	struct expansion *expansion; /* if @output is only the log from which the trace is made */
	bool has_ended; /* and waits for that */
	struct meta_writer meta;
	uint64_t meta_size; /* when it was last flushed */
	struct modules modules;
	struct ranges volatiles; /* the module reports them again and again */
	struct memory_layout layout; /* likewise */
	off_t loader_base_end; /* in the .meta, while the header names the loader for the program */
	int loader_base_digits;
	bool first_map_taken; /* by trace_writer_open(), from a record that is still to be added */
	bool has_snapshot;
	bool others_run; /* threads that are not recorded */
	int fd;
	uint32_t pid;
	struct map threads; /* of struct writer_thread */
	uint64_t n; /* instructions so far */
	uint64_t interpreted;
	uint64_t syscalls;
	uint64_t dropped;
	uint64_t written, size_bound; /* as last added to the recording's */
	bool has_end_line;
	bool unflushed;
	bool is_waiting; /* some of the block being filled may be from before the last trace_writer_flush_if_idle() */
	uint64_t flushed_size, flushed_n; /* of the trace, at that time */

	struct {
		uint64_t sequence, n;
	} recent[RECENT_CHUNKS]; /* a circle */
	uint64_t chunks;
	uint64_t last_thread, last_chunk_line_ns;

	/* How it ends, so far as is known. */
	uint64_t counted, end_ns;
	bool has_unseen_threads; /* threads that the source has not met */
	enum tiptoe_thread_end end;
	uint32_t wait_status;
	struct tiptoe_signal fatal_signal;
	uint32_t fatal_tid;
};

/* Takes over @path. @first is the space's first chunk, which is then to be added like any other. */
struct trace_writer *trace_writer_open(struct writer_context *context, char *path,
				       const struct tiptoe_chunk *first);

int trace_writer_add_chunk(struct trace_writer *writer, const struct tiptoe_chunk *chunk);
int trace_writer_flush(struct trace_writer *writer);
int trace_writer_flush_if_idle(struct trace_writer *writer);

/*
 * Completes the files. @cut_short holds the `end` line's reason if the process did not end first.
 * Returns that line, or NULL on failure.
 */
json_t *trace_writer_finish(struct trace_writer *writer, const struct meta_end *cut_short);

/* Closes the files, and returns -1 if the last of the .meta file could not be written. */
int trace_writer_close(struct trace_writer *writer);

/* Each returns -1 if the writer failed. A snapshot leaves out memory that cannot be read. */
int trace_writer_add_snapshot(struct trace_writer *writer);
int trace_writer_leave_scope(struct trace_writer *writer, struct writer_thread *thread,
			     const struct stage_leave *leave);
int trace_writer_enter_scope(struct trace_writer *writer, struct writer_thread *thread,
			     const struct tiptoe_state *state);

/* Of the trace, so far. */
uint64_t trace_writer_size(const struct trace_writer *writer);

/* For the writer's own files. */
int trace_writer_failed(const struct trace_writer *writer);
int trace_writer_meta_failed(const struct trace_writer *writer);
void trace_writer_free_thread(void *node);
int trace_writer_name_for_program(struct trace_writer *writer, const struct stage_map *map);
void trace_writer_forget_strings(struct writer_thread *thread);
int trace_writer_append(struct trace_writer *writer, struct writer_thread *thread,
			const struct qbdt_record *record);
int trace_writer_add_records(struct trace_writer *writer, struct writer_thread *thread,
			     const struct tiptoe_chunk *chunk);

/* The observer, if it wants to see records. */
static inline struct record_observer *trace_writer_observer(const struct trace_writer *writer)
{
	struct record_observer *observer = writer->context->observer;

	return observer && observer->see_record ? observer : NULL;
}

/* Writes a line about @thread at this point of the trace. */
void trace_writer_event(struct trace_writer *writer, const struct writer_thread *thread,
			struct meta_event *event);
uint64_t trace_writer_time(const struct trace_writer *writer, uint64_t ns);

#endif
