// SPDX-License-Identifier: MIT
#include "state/staleness.h"

#include <stdlib.h>

#include "state/races.h"
#include "uapi/records.h"
#include "util/alloc.h"

#define SMALLEST_PAGE 4096

struct staleness {
	const struct cursor *cursor;
	struct races *races; /* NULL if the file's order is true throughout */
	struct ranges volatiles;
	struct ranges freed; /* volatile until their page is written */
	bool others_run; /* threads that are not recorded */
	bool is_all_volatile; /* whatever is mapped later */
	uint64_t cut_off;

	/* Of the effect at hand. */
	const struct cursor_item *item;
	effect_visitor *visit;
	void *context;
	struct effect *stale;
	size_t stale_count, stale_capacity;
};

struct staleness *staleness_create(struct cursor *cursor)
{
	struct staleness *staleness = xcalloc(1, sizeof(*staleness));

	staleness->cursor = cursor;
	staleness->races = races_find(cursor);
	staleness->cut_off = staleness->races ? races_cut_off(staleness->races) : UINT64_MAX;
	return staleness;
}

void staleness_destroy(struct staleness *staleness)
{
	races_free(staleness->races);
	ranges_free(&staleness->volatiles);
	ranges_free(&staleness->freed);
	free(staleness->stale);
	free(staleness);
}

static void add_stale(struct staleness *staleness, uint64_t addr, uint64_t size, bool is_race)
{
	ARRAY_ADD(staleness->stale, staleness->stale_count, staleness->stale_capacity) =
		(struct effect){
			.kind = EFFECT_STALE, .addr = addr, .size = size, .is_race = is_race
		};
}

static void add_race(void *staleness, uint64_t addr, uint64_t size)
{
	add_stale(staleness, addr, size, true);
}

static void add_volatile(struct staleness *staleness, const struct effect *effect)
{
	const uint64_t end = range_end(effect->addr, effect->size);
	struct range part;

	if (staleness->others_run || staleness->is_all_volatile) {
		add_stale(staleness, effect->addr, effect->size, false);
		return;
	}
	for_each_overlap(part, &staleness->volatiles, effect->addr, end)
		add_stale(staleness, part.start, part.end - part.start, false);
	if (effect->kind == EFFECT_WRITE && ranges_overlap(&staleness->freed, effect->addr, end))
		ranges_set(&staleness->freed, effect->addr & -SMALLEST_PAGE,
			   range_end((end - 1) | (SMALLEST_PAGE - 1), 1), NULL);
	for_each_overlap(part, &staleness->freed, effect->addr, end)
		add_stale(staleness, part.start, part.end - part.start, false);
}

static void tell_stale(const struct staleness *staleness)
{
	for (size_t i = 0; i < staleness->stale_count; i++)
		staleness->visit(staleness->context, staleness->item, &staleness->stale[i]);
}

static void set_volatile(struct staleness *staleness, const struct effect *effect)
{
	const uint64_t end = range_end(effect->addr, effect->size);
	const enum meta_cause cause = staleness->item->event->cause;

	if (effect->kind == EFFECT_NOT_VOLATILE) {
		ranges_set(&staleness->volatiles, effect->addr, end, NULL);
		ranges_set(&staleness->freed, effect->addr, end, NULL);
	} else if (cause != META_CAUSE_FREED && cause != META_CAUSE_FILE) {
		staleness->is_all_volatile |= !effect->addr && effect->size >= TIPTOE_ALL_MEMORY;
		ranges_set(&staleness->volatiles, effect->addr, end, staleness);
	} else {
		ranges_set(&staleness->freed, effect->addr, end, staleness);
	}
}

static void take_effect(void *context, const struct cursor_item *item, const struct effect *effect)
{
	struct staleness *staleness = context;

	if (effect->kind == EFFECT_VOLATILE || effect->kind == EFFECT_NOT_VOLATILE) {
		set_volatile(staleness, effect);
		return;
	}
	staleness->stale_count = 0;
	if (staleness->races)
		races_visit(staleness->races, item, effect, add_race, staleness);
	if (effect->value &&
	    (staleness->others_run || staleness->volatiles.count || staleness->freed.count))
		add_volatile(staleness, effect);
	if (effect->kind == EFFECT_SEEN)
		tell_stale(staleness);
	staleness->visit(staleness->context, item, effect);
	tell_stale(staleness);
}

static bool others_run_at(const struct staleness *staleness, const struct cursor_item *item)
{
	if (item->record)
		return staleness->others_run || item->record->n >= staleness->cut_off;
	if (item->event->type == META_UNRECORDED_THREADS_END)
		return item->event->n >= staleness->cut_off;
	return staleness->others_run || item->event->type == META_UNRECORDED_THREADS;
}

void staleness_visit(struct staleness *staleness, const struct cursor_item *item,
		     effect_visitor *visit, void *context)
{
	const bool others_ran = staleness->others_run;

	staleness->item = item;
	staleness->visit = visit;
	staleness->context = context;
	staleness->others_run = item->thread ? others_run_at(staleness, item) : others_ran;
	if (staleness->others_run && !others_ran)
		visit(context, item,
		      &(struct effect){ .kind = EFFECT_STALE, .size = TIPTOE_ALL_MEMORY });
	effects_visit(staleness->cursor, item, take_effect, staleness);
}
