/* SPDX-License-Identifier: MIT */
/* The .meta of an exported QBDT file: the input's, renumbered, and true of what was left out. */
#ifndef TIPTOE_CUT_META_H
#define TIPTOE_CUT_META_H

#include "export/export.h"

struct cut_lines {
	struct meta_event *list;
	size_t count, capacity;
};

/* It begins the data of each of the cursor's threads. */
struct cut_thread {
	bool has_run;
	uint64_t last_n, last_new_n; /* of its last chosen instruction */
	struct cut_lines resumes; /* lines that wait to see whether the next one is chosen */
};

struct cut_meta;

/* Leaves *@result NULL if the output needs none. Returns -1 after reporting a failure. */
struct log_writer;
int cut_meta_open(struct export_job *job, struct log_writer *log, struct cut_meta **result);
void cut_meta_close(struct cut_meta *meta);

/* Takes every item, before it is written. */
void cut_meta_take(struct cut_meta *meta, const struct cursor_item *item, bool chosen);
void cut_meta_take_syscall(struct cut_meta *meta, const struct cursor_syscall *call);
void cut_meta_finish(struct cut_meta *meta, uint64_t file_size);

#endif
