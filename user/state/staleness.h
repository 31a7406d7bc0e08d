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

#include "state/effects.h"

struct staleness;

/* Call it before the first item. It may read the whole trace first, and then rewinds it. */
struct staleness *staleness_create(struct cursor *cursor);
void staleness_destroy(struct staleness *staleness);

/* In place of effects_visit(), for every item from the start, once. */
void staleness_visit(struct staleness *staleness, const struct cursor_item *item,
		     effect_visitor *visit, void *context);

#endif
