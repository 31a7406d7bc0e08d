/* SPDX-License-Identifier: MIT */
/* The .meta of an exported QBDT file: the input's, renumbered, and true of what was left out. */
#ifndef TIPTOE_CUT_META_H
#define TIPTOE_CUT_META_H

#include "export/export.h"

/* It begins each replayed thread's data. */
struct cut_thread {
	bool has_run;
	uint64_t last_n, last_new_n; /* of its last chosen instruction */
	json_t *resumes; /* lines that wait to see whether the next one is chosen */
};

struct cut_meta;

/* Leaves *@result NULL if the output needs none. Returns -1 after reporting a failure. */
int cut_meta_open(struct export_job *job, struct cut_meta **result);
void cut_meta_close(struct cut_meta *meta);

/* Takes every item, before it is written. */
void cut_meta_take(struct cut_meta *meta, const struct replay_item *item, bool chosen);
void cut_meta_take_syscall(struct cut_meta *meta, const struct export_syscall *call);
void cut_meta_finish(struct cut_meta *meta, uint64_t file_size);

#endif
