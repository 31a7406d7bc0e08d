/* SPDX-License-Identifier: MIT */
/*
 * Adds EFFECT_STALE to the effects of a cursor, for the bytes that can change with no write in the
 * file at that point. Its user then needs to know nothing of threads or shared memory:
 *
 * - Before a read of such bytes, so that a new value is no contradiction.
 * - After each read or write of them, as they can change again at once.
 * - For all memory, when threads that are not recorded begin to run.
 *
 * EFFECT_VOLATILE and EFFECT_NOT_VOLATILE are not passed on.
 */
#ifndef TIPTOE_STALENESS_H
#define TIPTOE_STALENESS_H

#include "state/races.h"
#include "trace/index/index_writer.h"

struct staleness;

/* Call it before the first item. Unless the cursor uses an index, it may read the trace and rewind. */
struct staleness *staleness_create(struct cursor *cursor);
void staleness_destroy(struct staleness *staleness);

/* In place of effects_visit(), for every item from the start or from an epoch's, once. */
void staleness_visit(struct staleness *staleness, const struct cursor_item *item,
		     effect_visitor *visit, void *context);
/* Likewise for effects_visit_code(), before that. */
void staleness_visit_code(struct staleness *staleness, const struct cursor_item *item,
			  effect_visitor *visit, void *context);

/* The rest is for building an index. */

struct staleness *staleness_create_without_races(struct cursor *cursor);
/* If not, plain instructions need not be visited. */
bool staleness_needs_all_writes(const struct staleness *staleness);
/* Appends its state and returns true, if that has changed since the last call. */
bool staleness_save(struct staleness *staleness, struct bytes *to);
/* Reads the epochs in which threads may race again, and adds what it finds. */
void staleness_index_races(struct races *races, const struct trace *trace, struct index_file *index,
			   struct index_writer *writer);

#endif
