/* SPDX-License-Identifier: MIT */
/*
 * A format of trace files. Each gives its contents as libqbdt's records, and its functions mirror a
 * qbdt_reader's. To add one, define it here and list it in trace.c.
 */
#ifndef TIPTOE_BACKEND_H
#define TIPTOE_BACKEND_H

#include "arch/arch.h"
#include "qbdt_index.h"
#include "util/bytes.h"

/* What a format has. Code elsewhere tests these, never the format. */
enum trace_capability {
	TRACE_IS_QBDT = 1 << 0, /* the header is the file's own, and not made up */
	TRACE_TAKES_META = 1 << 1,
	TRACE_HAS_KERNEL = 1 << 2, /* system calls, the kernel's writes and the state after exec */
	TRACE_HAS_ANCHORS = 1 << 3, /* that are a second account of the registers */
	TRACE_HAS_LOAD_ADDRESS = 1 << 4,
	TRACE_MARKS_GAPS = 1 << 5,
	TRACE_HAS_EXACT_ACCESSES =
		1 << 6, /* or else only memory words, from which they are inferred */
	TRACE_IS_ORDERED = 1 << 7, /* between threads, even without a .meta */
	TRACE_IS_REPLAYED = 1 << 8, /* it only stands for the QBDT file that its header describes */
};

/* A whole word that an instruction touched, changed or not. */
struct memory_word {
	uint64_t addr, before, after;
};

struct trace_backend {
	const char *name;
	bool is_from_windows; /* which the header has no number for */
	unsigned int capabilities;

	/* By its first bytes. NULL for the last in the table, which says what is wrong. */
	bool (*recognise)(int fd);
	/* A reader uses only pread(), so that any number can share @fd. @path is for warnings. */
	void *(*open)(int fd, const char *path, struct qbdt_error *error);
	void (*close)(void *reader);
	const struct qbdt_header *(*header)(const void *reader, const struct arch **arch);
	const struct qbdt_record *(*next)(void *reader);
	bool (*seek)(void *reader, uint64_t n);
	void (*rewind)(void *reader);
	uint64_t (*tell)(const void *reader);
	struct qbdt_progress (*progress)(const void *reader);
	const struct qbdt_error *(*error)(const void *reader);
	/*
	 * Without TRACE_HAS_EXACT_ACCESSES: the word of each access of the last instruction, and
	 * whether it may have written others.
	 */
	const struct memory_word *(*words)(const void *reader, bool *is_incomplete);

	/* For the index, as in qbdt_index.h. Each saves by appending; the first returns the thread. */
	bool (*is_between_blocks)(const void *reader);
	uint64_t (*save_position)(void *reader, struct bytes *to);
	void (*save_thread)(void *reader, struct bytes *to);
	/* From a position and its threads. From then on it is never rewound, and seeks only forwards. */
	void (*restore)(void *reader, struct bytes_view from, const struct qbdt_code_source *code);
};

extern const struct trace_backend qbdt_backend, log_backend, x64dbg_backend;

#endif
