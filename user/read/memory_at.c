// SPDX-License-Identifier: MIT
#include "read/memory_at.h"

#include <stdlib.h>
#include <sys/param.h>

#include "common/alloc.h"
#include "read/staleness.h"

/* A known byte that nothing has read or changed since the instruction. */
#define BYTE_UNCONFIRMED (BYTE_KNOWN + 1)

struct query {
	uint64_t n, tid, since;
	struct memory_window *windows;
	size_t count;
	struct ranges wanted;
	struct memory *memory;
	struct ranges concurrent; /* written earlier in the file, but perhaps later in truth */
	size_t unconfirmed;
};

static bool is_others_write(const struct query *query, const struct replay_item *item,
			    const struct effect *effect)
{
	return (effect->kind == EFFECT_WRITE || effect->kind == EFFECT_ANYTHING) &&
	       item->thread->tid != query->tid;
}

static void take_earlier(void *context, const struct replay_item *item, const struct effect *effect)
{
	struct query *query = context;
	struct range range = effect_range(effect);

	if (!ranges_overlap(&query->wanted, range.start, range.end))
		return;
	memory_apply_effect(query->memory, effect);
	if (is_others_write(query, item, effect) && replay_item_n(item) >= query->since)
		ranges_set(&query->concurrent, range.start, range.end, query);
}

static void take_later(void *context, const struct replay_item *item, const struct effect *effect)
{
	struct query *query = context;
	const bool is_concurrent = is_others_write(query, item, effect) && item->since <= query->n;
	struct range range = effect_range(effect);

	if ((!query->unconfirmed && !is_concurrent) || effect->is_nearby ||
	    !ranges_overlap(&query->wanted, range.start, range.end))
		return;
	for (struct memory_window *window = query->windows; window < query->windows + query->count;
	     window++) {
		const uint64_t end = MIN(range.end, range_end(window->addr, window->size));

		for (uint64_t addr = MAX(range.start, window->addr); addr < end; addr++) {
			uint8_t *state = &window->states[addr - window->addr];
			bool is_contradicted = *state == BYTE_UNCONFIRMED &&
					       effect->kind == EFFECT_SEEN &&
					       effect->value[addr - range.start] !=
						       window->bytes[addr - window->addr];

			query->unconfirmed -= *state == BYTE_UNCONFIRMED;
			*state = MIN(*state,
				     is_concurrent || is_contradicted ? BYTE_STALE : BYTE_KNOWN);
		}
	}
}

static void visit_item(struct staleness *staleness, const struct replay_item *item,
		       effect_visitor *visit, struct query *query)
{
	effects_visit_code(item, visit, query);
	staleness_visit(staleness, item, visit, query);
}

/* A system call's record comes ahead of its instruction, but has not run yet. */
static bool has_reached(const struct query *query, const struct replay_item *item)
{
	const struct qbdt_record *record = item->record;

	return record && record->n == query->n &&
	       (record->kind == QBDT_INST ||
		(record->kind == QBDT_SVC && !meta_get_flag(item->syscall, "alone")));
}

static void read_windows(struct query *query)
{
	for (size_t i = 0; i < query->concurrent.count; i++) {
		const struct range *range = &query->concurrent.list[i];

		memory_apply_effect(query->memory,
				    &(struct effect){ .kind = EFFECT_STALE,
						      .addr = range->start,
						      .size = range->end - range->start });
	}
	for (struct memory_window *window = query->windows; window < query->windows + query->count;
	     window++) {
		window->bytes = xcalloc(window->size, 1);
		window->states = xcalloc(window->size, 1);
		memory_read(query->memory, window->addr, window->size, window->bytes,
			    window->states);
		for (size_t i = 0; i < window->size; i++) {
			query->unconfirmed += window->states[i] == BYTE_KNOWN;
			window->states[i] += window->states[i] == BYTE_KNOWN;
		}
	}
}

bool memory_at(struct replay *trace, const struct replay_item *item, struct memory_window *windows,
	       size_t count)
{
	struct query query = { .n = item->record->n,
			       .tid = item->thread->tid,
			       .since = item->since,
			       .windows = windows,
			       .count = count,
			       .memory = memory_create(trace) };
	struct staleness *staleness;
	bool has_known, is_reached;

	for (size_t i = 0; i < count; i++)
		ranges_set(&query.wanted, windows[i].addr,
			   range_end(windows[i].addr, windows[i].size), &query);
	trace->wanted_values = &query.wanted;
	replay_rewind(trace);
	staleness = staleness_create(trace);
	while ((item = replay_next(trace)) && !has_reached(&query, item))
		visit_item(staleness, item, take_earlier, &query);
	is_reached = item;
	read_windows(&query);
	has_known = query.unconfirmed;
	for (; item && (query.unconfirmed || (has_known && replay_may_have_races(trace)));
	     item = replay_next(trace))
		visit_item(staleness, item, take_later, &query);
	for (size_t i = 0; i < count; i++)
		for (size_t j = 0; j < windows[i].size; j++)
			windows[i].states[j] = MIN(windows[i].states[j], BYTE_KNOWN);
	trace->wanted_values = NULL;
	staleness_destroy(staleness);
	memory_destroy(query.memory);
	ranges_free(&query.wanted);
	ranges_free(&query.concurrent);
	return is_reached;
}
