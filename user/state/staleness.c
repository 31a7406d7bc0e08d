// SPDX-License-Identifier: MIT
#include "state/staleness.h"

#include <stdlib.h>

#include "trace/index/index_reader.h"
#include "uapi/records.h"
#include "util/alloc.h"

#define SMALLEST_PAGE 4096

/* An effect, and those of its bytes that are in a race. */
struct indexed_race {
	uint64_t n, tid, kind, addr, size;
	uint64_t raced_addr, raced_size;
};

struct staleness {
	const struct cursor *cursor;
	struct races *races; /* NULL if the file's order is true throughout */
	struct ranges volatiles;
	struct ranges freed; /* volatile until their page is written */
	bool others_run; /* threads that are not recorded */
	bool is_all_volatile; /* whatever is mapped later */
	bool has_changed;
	uint64_t cut_off;

	/* With an index, in place of @races. */
	bool is_indexed;
	uint64_t epochs_entered;
	struct bytes known_races; /* of this epoch */
	size_t races_passed;

	/* Of the effect at hand. */
	const struct cursor_item *item;
	effect_visitor *visit;
	void *context;
	struct effect *stale;
	size_t stale_count, stale_capacity;
};

struct staleness *staleness_create_without_races(struct cursor *cursor)
{
	struct staleness *staleness = xcalloc(1, sizeof(*staleness));

	staleness->cursor = cursor;
	staleness->cut_off = UINT64_MAX;
	return staleness;
}

struct staleness *staleness_create(struct cursor *cursor)
{
	struct staleness *staleness = staleness_create_without_races(cursor);

	staleness->is_indexed = cursor->index;
	staleness->races = cursor->index ? NULL : races_find(cursor);
	if (cursor->index)
		staleness->cut_off = cursor->index->summary.cut_off;
	else if (staleness->races)
		staleness->cut_off = races_cut_off(staleness->races);
	return staleness;
}

void staleness_destroy(struct staleness *staleness)
{
	races_free(staleness->races);
	ranges_free(&staleness->volatiles);
	ranges_free(&staleness->freed);
	free(staleness->known_races.data);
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

static void add_known_races(struct staleness *staleness, const struct effect *effect)
{
	const struct indexed_race *races = (const void *)staleness->known_races.data;
	const size_t count = staleness->known_races.size / sizeof(*races);
	const struct cursor_item *item = staleness->item;
	const uint64_t n = cursor_item_n(item);

	while (staleness->races_passed < count && races[staleness->races_passed].n < n)
		staleness->races_passed++;
	for (size_t i = staleness->races_passed; i < count && races[i].n == n; i++)
		if (item->thread && races[i].tid == item->thread->tid &&
		    races[i].kind == effect->kind && races[i].addr == effect->addr &&
		    races[i].size == effect->size)
			add_race(staleness, races[i].raced_addr, races[i].raced_size);
}

/* Whether it has a value, though that may not have been wanted. */
static bool is_recorded(const struct cursor_item *item, const struct effect *effect)
{
	return effect->value || (item->event && item->event->type == META_WRITE);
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
	if (effect->kind == EFFECT_WRITE && ranges_overlap(&staleness->freed, effect->addr, end)) {
		ranges_set(&staleness->freed, effect->addr & -SMALLEST_PAGE,
			   range_end((end - 1) | (SMALLEST_PAGE - 1), 1), NULL);
		staleness->has_changed = true;
	}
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

	staleness->has_changed |= effect->kind == EFFECT_VOLATILE ||
				  ranges_overlap(&staleness->volatiles, effect->addr, end) ||
				  ranges_overlap(&staleness->freed, effect->addr, end);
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

static void pass_on(void *context, const struct cursor_item *item, const struct effect *effect)
{
	struct staleness *staleness = context;

	if ((staleness->others_run || staleness->volatiles.count || staleness->freed.count) &&
	    is_recorded(item, effect))
		add_volatile(staleness, effect);
	if (effect->kind == EFFECT_SEEN)
		tell_stale(staleness);
	staleness->visit(staleness->context, item, effect);
	tell_stale(staleness);
	staleness->stale_count = 0;
}

static void take_effect(void *context, const struct cursor_item *item, const struct effect *effect)
{
	struct staleness *staleness = context;

	if (effect->kind == EFFECT_VOLATILE || effect->kind == EFFECT_NOT_VOLATILE) {
		set_volatile(staleness, effect);
		return;
	}
	if (staleness->races)
		races_visit(staleness->races, item, effect, add_race, staleness);
	else if (staleness->known_races.size)
		add_known_races(staleness, effect);
	pass_on(staleness, item, effect);
}

bool staleness_needs_all_writes(const struct staleness *staleness)
{
	return staleness->freed.count;
}

static void save_ranges(const struct ranges *ranges, struct bytes *to)
{
	bytes_put(to, ranges->count);
	for (size_t i = 0; i < ranges->count; i++) {
		bytes_put(to, ranges->list[i].start - (i ? ranges->list[i - 1].end : 0));
		bytes_put(to, ranges->list[i].end - ranges->list[i].start);
	}
}

static void load_ranges(struct ranges *ranges, struct bytes_view *from)
{
	uint64_t end = 0;

	ranges->count = 0;
	for (uint64_t count = bytes_get(from); count; count--) {
		const uint64_t start = end + bytes_get(from);

		ranges_set(ranges, start, end = start + bytes_get(from), ranges);
	}
}

bool staleness_save(struct staleness *staleness, struct bytes *to)
{
	if (!staleness->has_changed)
		return false;
	staleness->has_changed = false;
	bytes_put(to, staleness->others_run);
	bytes_put(to, staleness->is_all_volatile);
	save_ranges(&staleness->volatiles, to);
	save_ranges(&staleness->freed, to);
	return true;
}

static void enter_epoch(struct staleness *staleness)
{
	const struct cursor *cursor = staleness->cursor;
	const struct epoch *epoch = &cursor->index->epochs[cursor->epoch];
	struct index_reader *tables = cursor_index_tables(cursor);
	struct bytes_view view = index_get(tables, KEY_VOLATILES, epoch->volatiles);

	staleness->epochs_entered = cursor->epochs_entered;
	staleness->others_run = bytes_get(&view) || epoch->n > staleness->cut_off;
	staleness->is_all_volatile = bytes_get(&view);
	load_ranges(&staleness->volatiles, &view);
	load_ranges(&staleness->freed, &view);
	view = epoch->flags & EPOCH_HAS_RACES ? index_get(tables, KEY_RACES, cursor->epoch) :
						(struct bytes_view){};
	staleness->known_races.size = staleness->races_passed = 0;
	bytes_append(&staleness->known_races, view.at, view.end - view.at);
}

struct race_notes {
	struct races *races;
	struct indexed_race race;
	struct bytes list;
};

static void note_race(void *context, uint64_t addr, uint64_t size)
{
	struct race_notes *notes = context;

	notes->race.raced_addr = addr;
	notes->race.raced_size = size;
	bytes_append(&notes->list, &notes->race, sizeof(notes->race));
}

static void note_races(void *context, const struct cursor_item *item, const struct effect *effect)
{
	struct race_notes *notes = context;

	notes->race =
		(struct indexed_race){ cursor_item_n(item), item->thread ? item->thread->tid : 0,
				       effect->kind, effect->addr, .size = effect->size };
	races_visit(notes->races, item, effect, note_race, notes);
}

void staleness_index_races(struct races *races, const struct trace *trace, struct index_file *index,
			   struct index_writer *writer)
{
	static const struct ranges no_addresses;
	bool *marks = xcalloc(index_epoch_count(index), sizeof(*marks));
	struct cursor *cursor = cursor_open(trace, 0);
	struct race_notes notes = { .races = races };
	const struct cursor_item *item;

	if (!cursor)
		out_of_memory();
	index->summary.cut_off = races_cut_off(races);
	if (index->summary.cut_off != UINT64_MAX) {
		struct epoch *epoch = &index->epochs[index_epoch_of(index, index->summary.cut_off)];

		epoch->flags =
			(epoch->flags | EPOCH_HAS_GAP | EPOCH_HAS_EVENTS) & ~EPOCH_HAS_OUTLINE;
	}
	cursor->wanted_values = &no_addresses;
	cursor->activity = "ordering threads";
	cursor_use_index(cursor, index);
	races_mark(races, index, cursor_index_tables(cursor), marks);
	for (uint32_t epoch = 0; epoch < index_epoch_count(index); epoch++) {
		if (!marks[epoch])
			continue;
		cursor_enter_epoch(cursor, epoch);
		for (notes.list.size = 0; (item = cursor_next_in_epoch(cursor));)
			effects_visit(cursor, item, note_races, &notes);
		if (!notes.list.size)
			continue;
		index->epochs[epoch].flags |= EPOCH_HAS_RACES;
		index_put(writer, KEY_RACES, epoch, 0, &notes.list);
		index_writer_flush(writer, false);
	}
	cursor_close(cursor);
	free(notes.list.data);
	free(marks);
}

static bool others_run_at(const struct staleness *staleness, const struct cursor_item *item)
{
	if (item->record)
		return staleness->others_run || item->record->n >= staleness->cut_off;
	if (item->event->type == META_UNRECORDED_THREADS_END)
		return item->event->n >= staleness->cut_off;
	return staleness->others_run || item->event->type == META_UNRECORDED_THREADS;
}

static inline void begin_item(struct staleness *staleness, const struct cursor_item *item,
			      effect_visitor *visit, void *context)
{
	bool others_ran;

	if (staleness->is_indexed && staleness->epochs_entered != staleness->cursor->epochs_entered)
		enter_epoch(staleness);
	others_ran = staleness->others_run;
	staleness->item = item;
	staleness->visit = visit;
	staleness->context = context;
	staleness->others_run = item->thread ? others_run_at(staleness, item) : others_ran;
	staleness->has_changed |= staleness->others_run != others_ran;
	if (staleness->others_run && !others_ran)
		visit(context, item,
		      &(struct effect){ .kind = EFFECT_STALE, .size = TIPTOE_ALL_MEMORY });
}

void staleness_visit(struct staleness *staleness, const struct cursor_item *item,
		     effect_visitor *visit, void *context)
{
	begin_item(staleness, item, visit, context);
	effects_visit(staleness->cursor, item, take_effect, staleness);
}

void staleness_visit_code(struct staleness *staleness, const struct cursor_item *item,
			  effect_visitor *visit, void *context)
{
	begin_item(staleness, item, visit, context);
	effects_visit_code(staleness->cursor, item, pass_on, staleness);
}
