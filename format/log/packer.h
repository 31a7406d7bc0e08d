/* SPDX-License-Identifier: MIT */
/* Finds the runs that give back a trace's instructions, by doing what the module does. */
#ifndef TIPTOE_PACKER_H
#define TIPTOE_PACKER_H

#include "log_layout.h"

/* The start of each architecture's own. */
struct log_packer {
	const struct log_pack_operations *operations;
	struct isa_values memory; /* of a trial; it has only what is about to be read */
	struct tiptoe_run_context context; /* for the next instruction */
	bool has_learned; /* and so that is not what the run has led to */

	struct log_run run;
	struct tiptoe_run_context run_context;
	uint32_t written_vectors;
	u64 misses[LOG_MISSES_SIZE / sizeof(u64)], *cursor;
};

struct log_trial {
	const struct qbdt_inst *inst;
	const struct disk_entry *entries;
	size_t count;
	const struct qbdt_state *before;
	struct qbdt_state after;
};

struct log_pack_operations {
	size_t size;
	uint32_t longest_run;
	void (*init)(struct log_packer *packer);
	void (*reset)(struct log_packer *packer); /* empties the caches */
	/* Whether the interpreter does all that the instruction did, and no more. */
	bool (*try)(struct log_packer *packer, const struct log_trial *trial);
	/* Its misses, and what it has written and where it has led. */
	void (*add)(struct log_packer *packer, const struct qbdt_inst *inst);
};

extern const struct log_pack_operations log_pack_a64, log_pack_x64;

/* Puts what it read in the packer's memory. */
void log_trial_lay_out(struct log_packer *packer, const struct log_trial *trial);
bool log_trial_has_accesses(const struct log_trial *trial, const u64 *accesses, size_t words);

/* NULL if memory runs out. */
struct log_packer *log_packer_create(enum qbdt_arch arch);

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

#endif
