/* SPDX-License-Identifier: MIT */
/*
 * Which epochs a query must read in full. Of the others it reads the outlines, which have the system
 * calls, signals and gaps. Going back, the plan grows wherever one of those wrote what is tainted.
 */
#ifndef TIPTOE_EPOCH_PLAN_H
#define TIPTOE_EPOCH_PLAN_H

#include "analysis/taint/memory_values.h"
#include "state/timeline.h"

struct epoch_plan {
	struct timeline *timeline;
	bool *is_read, *is_wanted; /* in this round, and in the next */
	uint32_t last; /* that of the value in question */
	uint32_t last_gap; /* one more than the last up to there with a gap or a race; or 0 */
	uint64_t spent; /* epochs, in all rounds */
	bool has_grown, reads_all_later;

	uint32_t stretch; /* the first of the epochs in a row that are being read */
	struct map written, near; /* what the index has said */
};

/* For a value at instruction @n. NULL if the trace has no index, or too little to skip. */
struct epoch_plan *plan_create(const struct trace *trace, uint64_t n);
/* Takes NULL too. */
void plan_destroy(struct epoch_plan *plan);

/* For the epochs around the value. Call these before the first round. */
void plan_add_instructions(struct epoch_plan *plan, uint64_t first, uint64_t last);
void plan_add_neighbours(struct epoch_plan *plan, uint64_t addr, uint64_t size);

/* Makes what is wanted the plan. Returns false if it is quicker by now to read everything. */
bool plan_begin_round(struct epoch_plan *plan);

/* For cursor->choose_epoch. */
enum epoch_choice plan_choose(void *context, uint32_t epoch);
struct values_source plan_values_source(struct epoch_plan *plan);

/* On entering an epoch. Returns whether it is read in full and those before it were not. */
bool plan_enter(struct epoch_plan *plan, uint32_t epoch);

/* The last epoch from @first and before @past in which the thread ran, plus 1; or 0. */
uint32_t plan_last_run(const struct epoch_plan *plan, uint64_t tid, uint32_t first, uint32_t past);

/* The first of the skipped epochs right before @epoch; @epoch itself if there are none. */
uint32_t plan_skipped_before(const struct epoch_plan *plan, uint32_t epoch);

void plan_want(struct epoch_plan *plan, uint32_t epoch);

/* For a step that had to do with the value. What came shortly before it must be known too. */
void plan_want_step(struct epoch_plan *plan, uint32_t epoch, uint64_t n);

/* Wants what before @epoch can have decided these bytes. Returns whether any of that was skipped. */
bool plan_want_memory(struct epoch_plan *plan, uint32_t epoch, uint64_t addr, uint64_t size);

#endif
