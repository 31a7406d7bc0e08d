// SPDX-License-Identifier: MIT
/* Memory before one instruction, from all that the trace shows on both sides of it. */
#include <sys/param.h>

#include "state/memory.h"
#include "state/staleness.h"
#include "util/alloc.h"

/* A known byte that nothing has read or changed since the instruction. */
#define BYTE_UNCONFIRMED (BYTE_KNOWN + 1)

struct lookup {
	uint64_t n, tid, since, address_mask;
	struct memory_window *windows;
	size_t count;
	struct ranges wanted;
	struct memory *memory;
	struct ranges concurrent; /* written earlier in the file, but perhaps later in truth */
	size_t unconfirmed;
};

static bool is_others_write(const struct lookup *lookup, const struct cursor_item *item,
			    const struct effect *effect)
{
	return (effect->kind == EFFECT_WRITE || effect->kind == EFFECT_ANYTHING) &&
	       item->thread->tid != lookup->tid;
}

static void take_earlier(void *context, const struct cursor_item *item, const struct effect *effect)
{
	struct lookup *lookup = context;
	struct range range = effect_range(effect);

	if (!ranges_overlap(&lookup->wanted, range.start, range.end))
		return;
	memory_apply_effect(lookup->memory, effect);
	if (is_others_write(lookup, item, effect) && cursor_item_n(item) >= lookup->since)
		ranges_set(&lookup->concurrent, range.start, range.end, lookup);
}

static void take_later(void *context, const struct cursor_item *item, const struct effect *effect)
{
	struct lookup *lookup = context;
	const bool is_concurrent =
		is_others_write(lookup, item, effect) && item->since <= lookup->n;
	struct range range = effect_range(effect);

	if ((!lookup->unconfirmed && !is_concurrent) || effect->is_nearby ||
	    !ranges_overlap(&lookup->wanted, range.start, range.end))
		return;
	for (struct memory_window *window = lookup->windows;
	     window < lookup->windows + lookup->count; window++) {
		const uint64_t start = window->addr & lookup->address_mask;
		const uint64_t end = MIN(range.end, range_end(start, window->size));

		for (uint64_t addr = MAX(range.start, start); addr < end; addr++) {
			uint8_t *state = &window->states[addr - start];
			bool is_contradicted =
				*state == BYTE_UNCONFIRMED && effect->kind == EFFECT_SEEN &&
				effect->value[addr - range.start] != window->bytes[addr - start];

			lookup->unconfirmed -= *state == BYTE_UNCONFIRMED;
			*state = MIN(*state,
				     is_concurrent || is_contradicted ? BYTE_STALE : BYTE_KNOWN);
		}
	}
}

static void visit_item(struct staleness *staleness, const struct cursor_item *item,
		       effect_visitor *visit, struct lookup *lookup)
{
	effects_visit_code(item, visit, lookup);
	staleness_visit(staleness, item, visit, lookup);
}

/* A system call's record comes ahead of its instruction, but has not run yet. */
static bool has_reached(const struct lookup *lookup, const struct cursor_item *item)
{
	const struct qbdt_record *record = item->record;

	return record && record->n == lookup->n &&
	       (record->kind == QBDT_INST ||
		(record->kind == QBDT_SVC && !item->syscall->is_alone));
}

static void read_windows(struct lookup *lookup)
{
	for (size_t i = 0; i < lookup->concurrent.count; i++) {
		const struct range *range = &lookup->concurrent.list[i];

		memory_apply_effect(lookup->memory,
				    &(struct effect){ .kind = EFFECT_STALE,
						      .addr = range->start,
						      .size = range->end - range->start });
	}
	for (struct memory_window *window = lookup->windows;
	     window < lookup->windows + lookup->count; window++) {
		window->bytes = xcalloc(window->size, 1);
		window->states = xcalloc(window->size, 1);
		memory_read(lookup->memory, window->addr, window->size, window->bytes,
			    window->states);
		for (size_t i = 0; i < window->size; i++) {
			lookup->unconfirmed += window->states[i] == BYTE_KNOWN;
			window->states[i] += window->states[i] == BYTE_KNOWN;
		}
	}
}

bool memory_at(struct cursor *cursor, const struct cursor_item *item, struct memory_window *windows,
	       size_t count)
{
	struct lookup lookup = { .n = item->record->n,
				 .tid = item->thread->tid,
				 .since = item->since,
				 .address_mask = cursor->arch->address_mask,
				 .windows = windows,
				 .count = count,
				 .memory = memory_create(cursor) };
	struct staleness *staleness;
	bool has_known, is_reached;

	for (size_t i = 0; i < count; i++) {
		const uint64_t start = windows[i].addr & lookup.address_mask;

		ranges_set(&lookup.wanted, start, range_end(start, windows[i].size), &lookup);
	}
	cursor->wanted_values = &lookup.wanted;
	cursor_rewind(cursor);
	staleness = staleness_create(cursor);
	while ((item = cursor_next(cursor)) && !has_reached(&lookup, item))
		visit_item(staleness, item, take_earlier, &lookup);
	is_reached = item;
	read_windows(&lookup);
	has_known = lookup.unconfirmed;
	for (; item && (lookup.unconfirmed || (has_known && cursor_may_have_races(cursor)));
	     item = cursor_next(cursor))
		visit_item(staleness, item, take_later, &lookup);
	for (struct memory_window *window = windows; window < windows + count; window++) {
		for (size_t i = 0; i < window->size; i++) {
			window->states[i] = MIN(window->states[i], BYTE_KNOWN);
			window->counts[window->states[i]]++;
		}
	}
	cursor->wanted_values = NULL;
	staleness_destroy(staleness);
	memory_destroy(lookup.memory);
	ranges_free(&lookup.wanted);
	ranges_free(&lookup.concurrent);
	return is_reached;
}
