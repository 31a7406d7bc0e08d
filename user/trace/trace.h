/* SPDX-License-Identifier: MIT */
/* A trace and its .meta. Nothing changes it while it is open, so threads can share it. */
#ifndef TIPTOE_TRACE_H
#define TIPTOE_TRACE_H

#include <fcntl.h>
#include <pthread.h>

#include "arch/cpu.h"
#include "symbols/module_table.h"
#include "trace/backends/backend.h"
#include "trace/index/index_file.h"
#include "trace/meta_reader.h"

/* Opening a named pipe must not wait for a writer. */
#define TRACE_OPEN_FLAGS (O_RDONLY | O_CLOEXEC | O_NONBLOCK)

enum meta_status {
	META_IS_ABSENT,
	META_IS_IGNORED, /* stale, of a later version, or unreadable */
	META_IS_PARTIAL, /* damaged or unfinished; good up to there */
	META_IS_WHOLE,
};

/* All may be zero. */
struct trace_options {
	struct symbol_source {
		const char *module; /* NULL if @path is a sysroot */
		const char *path;
	} * symbol_sources;
	size_t symbol_source_count;
	struct cpu_choice cpu;
	uint64_t epoch_size; /* of its index, for tests */
	bool is_interrupted; /* so a .meta that ends early needs no warning */
	/* Called now and then during long work, by the thread that does it. @total may be 0. */
	void (*show_progress)(const char *activity, uint64_t done, uint64_t total);
};

struct trace {
	char *path;
	int fd;
	bool is_pending; /* so @fd is the log from which the file at @path was being made */
	const struct trace_backend *backend;
	const struct arch *arch;
	struct qbdt_header header;
	struct module_table modules; /* the position of a mapping is its line's offset */
	void (*show_progress)(const char *activity, uint64_t done, uint64_t total);

	char *meta_path;
	int meta_fd;
	enum meta_status meta_status; /* a cursor may yet meet damage */
	struct meta_index meta_index;
	struct meta_event recording, ending; /* its first line and its `end`, or META_NONE */
	struct meta_event process; /* likewise */
	struct meta_event *files;
	size_t file_count, file_capacity;
	bool has_meta; /* that is of use */
	bool follows_outside; /* what untraced code wrote is recorded */
	bool is_scoped, is_syscalls_only;
	bool is_ordered; /* its threads took turns */

	uint64_t epoch_size;
	/* The one part that changes: once, when the index has been found or built. */
	struct index_slot {
		pthread_mutex_t lock;
		struct index_file *file;
		char *name; /* in the cache, as the files were when they were opened */
	} * index;
};

/* Reports why not, and returns NULL. @options may be NULL. */
const struct trace *trace_open(const char *path, const struct trace_options *options);
/* After its last cursor. Takes NULL too. */
void trace_close(const struct trace *closed);

static inline bool trace_can(const struct trace *trace, enum trace_capability capability)
{
	return trace->backend->capabilities & capability;
}

/* One of @trace->backend's, for the records alone. Reports why not, and returns NULL. */
void *trace_open_reader(const struct trace *trace);
/* As the back end's seek, with progress. */
bool trace_seek_reader(const struct trace *trace, void *reader, uint64_t n);

/* Its index, if it has one yet. index_obtain() builds it. */
const struct index_file *trace_find_index(const struct trace *trace);

/* False for a file of system calls alone. */
bool trace_has_instructions(const struct trace *trace);

/* Whether nothing ran before it, given the registers at its first instruction. */
bool trace_begins_at_exec(const struct trace *trace, const struct qbdt_state *first);

/* As module_table_match(), but it reports that there is none. */
struct module *trace_module_called(const struct trace *trace, const char *name, bool *is_match);

/* The one that the header describes: the first in scope, or else the program. May be NULL. */
const struct module *trace_header_module(const struct trace *trace);

/* NULL for an unknown number, and for all of Darwin's, as our tables are Linux's. */
const struct arch_syscall *trace_known_syscall(const struct trace *trace, uint64_t number);

#endif
