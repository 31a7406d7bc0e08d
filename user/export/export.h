/* SPDX-License-Identifier: MIT */
/* `tiptoe export`: one pass over a trace, whose items go to the writer of a format. */
#ifndef TIPTOE_EXPORT_H
#define TIPTOE_EXPORT_H

#include "print/output.h"
#include "trace/selection.h"
#include "util/staged_file.h"

enum export_verdict {
	EXPORT_KEEP,
	EXPORT_SKIP,
	EXPORT_STOP
};

/* For `tiptoe recover`, which decides where the output ends, and tells the user itself. */
struct export_salvage {
	enum export_verdict (*judge)(struct export_salvage *salvage,
				     const struct cursor_item *item);
	uint64_t limit; /* of instructions */
	struct meta_event end; /* `n` and `file_size` are added */
	const struct meta_event *files; /* the lines after that */
	size_t file_count;
};

struct export_options {
	const struct export_format *format;
	const char *output;
	struct selection selection;
	bool json;
	const char *dialect; /* or NULL */
	uint32_t qbdt_version; /* 0 for the input's */
	bool has_base;
	uint64_t base;
	struct export_salvage *salvage; /* or NULL */
};

struct export_job {
	struct export_options *options;
	struct cursor *cursor;
	struct staged_file *file;
	uint64_t instructions, syscalls; /* chosen before the current item */
	json_t *summary, *files, *caveats;
	bool has_instructions;
	bool is_unread; /* the output is a pipe whose reader has left */
	bool holds_syscall; /* until it is known whether an instruction follows */
	struct cursor_syscall held;
	void *state; /* the format's own, zeroed at first */
};

/* A function that returns -1 has reported why. Failed writes are left in the stream's flag. */
struct export_format {
	const char *name;
	size_t state_size, thread_data_size;
	bool needs_history; /* it is also given what comes before --from */
	int (*begin)(struct export_job *job);
	int (*take)(struct export_job *job, const struct cursor_item *item, bool chosen);
	/* A chosen system call that has no instruction. May be NULL. */
	int (*take_lone_syscall)(struct export_job *job, const struct cursor_syscall *call);
	int (*end)(struct export_job *job);
	void (*release)(struct export_job *job); /* after @begin, whatever came of it */
};

extern const struct export_format export_tenet, export_drcov, export_x64dbg, export_perfetto,
	export_qbdt, export_log;

int export_trace(const struct trace *trace, struct export_options *options);

/* The same for a cursor that was opened with the format's @thread_data_size, and not yet read. */
int export_cursor(struct cursor *cursor, struct export_options *options);

/* @bytes as a printable JSON string, in which a Windows path keeps its backslashes. */
json_t *export_text(const char *bytes);

/* Reports that the format cannot do without an instruction's bytes, and returns -1. */
int export_refuse_without_code(const struct export_job *job, const struct qbdt_record *record);

/* Opens a further output, and names it in the summary. */
struct staged_file *export_add_file(struct export_job *job, const char *path);

/* Puts @count in the summary as @key and, unless it is 0, warns "@what: @count". */
void export_admit(struct export_job *job, const char *key, uint64_t count, const char *what);

#endif
