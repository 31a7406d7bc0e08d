/* SPDX-License-Identifier: MIT */
/* The way from a source to the files. A recording has only the stages that its options need. */
#ifndef TIPTOE_PIPELINE_H
#define TIPTOE_PIPELINE_H

#include "record/writing/budget.h"
#include "record/filters/filter.h"
#include "record/filters/run_expander.h"
#include "record/writing/last.h"
#include "record/filters/vfork_writes.h"

/* In the order that chunks pass them. A stage that is not in use stays zeroed. */
struct pipeline {
	struct run_expander expander;
	struct vfork_writes vfork_writes;
	struct filter filter;
	struct last last;
	struct budget budget;
	struct writer_set writers;

	struct image_cache images;
	unsigned int saves;
	uint64_t expanded, expanding_ns; /* lately */
};

void pipeline_init(struct pipeline *pipeline, const struct record_options *options,
		   const struct arch *arch, struct source *source,
		   struct record_observer *observer);

/*
 * Spends a few milliseconds on QBDT that is only in the logs yet, and says how far the targets may
 * run ahead. Returns 1 if more is to be done, 0, or -1 after a message.
 */
int pipeline_catch_up(struct pipeline *pipeline);

/* Both report their failures and return -1. The first is for --last. */
int pipeline_save(struct pipeline *pipeline);
int pipeline_finish(struct pipeline *pipeline);

void pipeline_destroy(struct pipeline *pipeline);

/* So far, whether they are written or only kept. */
static inline uint64_t pipeline_instructions(const struct pipeline *pipeline)
{
	return pipeline->last.limit ? pipeline->last.instructions :
				      pipeline->writers.totals.instructions;
}

#endif
