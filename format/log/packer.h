/* SPDX-License-Identifier: MIT */
/* Finds the runs that give back a trace's instructions, by doing what the module does. */
#ifndef TIPTOE_PACKER_H
#define TIPTOE_PACKER_H

#include "log_layout.h"

struct log_packer;

/* NULL if memory runs out. */
struct log_packer *log_packer_create(void);
void log_packer_reset(struct log_packer *packer);

enum log_packing {
	LOG_CANNOT_PACK,
	LOG_BEGINS_RUN,
	LOG_CONTINUES_RUN,
};

/* Tries @inst, which makes @count @entries, after @state. Nothing is logged yet. */
enum log_packing log_packer_try(struct log_packer *packer, const struct qbdt_state *state,
				const struct qbdt_inst *inst, const struct disk_entry *entries,
				size_t count);

/* Logs the instruction that was last tried. */
void log_packer_add(struct log_packer *packer, const struct qbdt_inst *inst);

/* Ends the run, which led to @state. It lasts until the next add, and its count is 0 if there is none. */
struct log_run log_packer_end_run(struct log_packer *packer, const struct qbdt_state *state);

size_t log_packer_size(const struct log_packer *packer);

#endif
