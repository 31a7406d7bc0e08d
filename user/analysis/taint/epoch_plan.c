// SPDX-License-Identifier: MIT
#include "analysis/taint/epoch_plan.h"

#include <stdlib.h>
#include <sys/param.h>

#include "state/touches.h"

/* All rounds together may read one epoch in this many. */
#define EFFORT 6
#define MIN_EPOCHS (4 * EFFORT)
/* Pointers and allocators are known from what ran before: this part of an epoch at least. */
#define RUN_UP_SHARE 4

#define WRITES (TOUCHES(WRITE) | TOUCHES(SHOWN))
#define READS (TOUCHES(READ) | TOUCHES(BLIND_READ))

struct epoch_plan *plan_create(const struct trace *trace, uint64_t n)
{
	const struct index_file *index = trace_find_index(trace);
	struct epoch_plan *plan;
	struct timeline *timeline;

	if (!index || index_epoch_count(index) < MIN_EPOCHS || n >= index->summary.instructions ||
	    !(timeline = timeline_open(trace)))
		return NULL;
	plan = xcalloc(1, sizeof(*plan));
	*plan = (struct epoch_plan){ timeline, xcalloc(index_epoch_count(index), sizeof(bool)),
				     xcalloc(index_epoch_count(index), sizeof(bool)),
				     .last = index_epoch_of(index, n) };
	for (uint32_t epoch = 0; epoch <= plan->last; epoch++)
		if (index->epochs[epoch].flags & (EPOCH_HAS_GAP | EPOCH_HAS_RACES) ||
		    !trace_can(trace, TRACE_HAS_KERNEL))
			plan->last_gap = epoch + 1;
	/* The first tells what exec loaded. */
	plan_add_instructions(plan, 0, 0);
	return plan;
}

void plan_destroy(struct epoch_plan *plan)
{
	if (!plan)
		return;
	timeline_close(plan->timeline);
	map_free(&plan->written, free);
	map_free(&plan->near, NULL);
	free(plan->is_read);
	free(plan->is_wanted);
	free(plan);
}

void plan_add_instructions(struct epoch_plan *plan, uint64_t first, uint64_t last)
{
	const struct index_file *index = plan->timeline->index;

	for (uint32_t epoch = index_epoch_of(index, first); epoch <= index_epoch_of(index, last);
	     epoch++)
		plan->is_wanted[epoch] = true;
}

/* Cuts @query down to its next page. False after the last. */
static bool next_page(struct touch_query *query, uint64_t end, uint32_t *found)
{
	query->start = query->end;
	query->end = MIN(end, range_end(query->start | (TOUCH_PAGE - 1), 1));
	memset(found, 0, (query->end - query->start) * sizeof(*found));
	return query->start < end;
}

static void add_nearest(struct epoch_plan *plan, struct touch_query query, bool backwards)
{
	const uint64_t end = query.end;
	uint32_t found[TOUCH_PAGE];

	for (query.end = query.start; next_page(&query, end, found);) {
		touches_nearest_each(plan->timeline->tables, &query, backwards, found);
		for (size_t i = 0; i < query.end - query.start; i++)
			if (found[i])
				plan->is_wanted[found[i] - 1] = true;
	}
}

void plan_add_neighbours(struct epoch_plan *plan, uint64_t addr, uint64_t size)
{
	const struct index_file *index = plan->timeline->index;
	const uint32_t count = index_epoch_count(index);
	const uint64_t since = index->epochs[plan->last].since, end = range_end(addr, size);
	const unsigned int kinds = TOUCHES(READ) | WRITES;

	add_nearest(plan, (struct touch_query){ kinds, addr, end, 0, plan->last }, true);
	add_nearest(plan, (struct touch_query){ kinds, addr, end, plan->last + 1, count }, false);
	/* And those that may race with the moment. */
	for (uint32_t epoch = 0; index->summary.threads > 1 && epoch < count; epoch++)
		if (epoch < plan->last ?
			    index_epoch_end(index, epoch) > since :
			    index->epochs[epoch].since < index_epoch_end(index, plan->last))
			touches_mark(plan->timeline->tables,
				     &(struct touch_query){ kinds, addr, end, epoch, epoch + 1 },
				     plan->is_wanted);
}

bool plan_begin_round(struct epoch_plan *plan)
{
	const bool is_first = !plan->spent;

	memcpy(plan->is_read, plan->is_wanted, index_epoch_count(plan->timeline->index));
	for (uint32_t epoch = 0; epoch <= plan->last; epoch++)
		plan->spent += plan->is_read[epoch];
	plan->has_grown = false;
	plan->stretch = 0;
	map_free(&plan->written, free);
	return is_first || plan->spent <= MAX(plan->last / EFFORT, MIN_EPOCHS);
}

enum epoch_choice plan_choose(void *context, uint32_t epoch)
{
	const struct epoch_plan *plan = context;

	return plan->is_read[epoch] || (plan->reads_all_later && epoch > plan->last) ? READ_EPOCH :
										       READ_OUTLINE;
}

bool plan_enter(struct epoch_plan *plan, uint32_t epoch)
{
	if (!epoch || plan_choose(plan, epoch) != READ_EPOCH ||
	    plan_choose(plan, epoch - 1) == READ_EPOCH)
		return false;
	plan->stretch = epoch;
	map_free(&plan->written, free);
	return true;
}

static const uint64_t *find_writes(void *context, uint64_t addr, uint32_t stretch, bool is_new)
{
	struct epoch_plan *plan = context;
	const uint64_t page = addr - addr % TOUCH_PAGE;
	struct touch_query query = { TOUCHES(WRITE), page, page + TOUCH_PAGE, is_new ? 0 : stretch,
				     plan->stretch };
	void **slot;

	while (query.first < query.past && plan->is_read[query.first])
		query.first++;
	slot = map_slot(&plan->written, map_mix(query.first, page));
	if (!*slot) {
		*slot = xcalloc(TOUCH_PAGE / 64, sizeof(uint64_t));
		touches_union(plan->timeline->tables, &query, *slot);
	}
	return (const uint64_t *)*slot + addr % TOUCH_PAGE / 64;
}

static bool was_touched(void *context, uint64_t start, uint64_t size)
{
	struct epoch_plan *plan = context;
	void **slot = map_slot(&plan->near, start);

	if (!*slot)
		*slot = (void *)(uintptr_t)(touches_nearest(plan->timeline->tables, &(struct touch_query){ READS | TOUCHES(SHOWN), start, start + size, 0, plan->last }, false) ?:
						    UINT32_MAX);
	return (uintptr_t)*slot <= plan->stretch;
}

struct values_source plan_values_source(struct epoch_plan *plan)
{
	return (struct values_source){ find_writes, was_touched, plan };
}

uint32_t plan_last_run(const struct epoch_plan *plan, uint64_t tid, uint32_t first, uint32_t past)
{
	return touches_nearest(plan->timeline->tables,
			       &(struct touch_query){ TOUCHES(THREAD), tid, tid + 1, first, past },
			       true);
}

uint32_t plan_skipped_before(const struct epoch_plan *plan, uint32_t epoch)
{
	while (epoch && !plan->is_read[epoch - 1])
		epoch--;
	return epoch;
}

/* A stretch that has to grow is doubled, so that a long one takes few rounds. */
void plan_want(struct epoch_plan *plan, uint32_t epoch)
{
	uint32_t first = epoch;

	if (plan->is_read[epoch])
		return;
	for (uint32_t later = epoch + 2;
	     later <= plan->last && first && plan->is_read[later - 1] && plan->is_read[later];
	     later++)
		first--;
	memset(plan->is_wanted + first, true, epoch - first + 1);
	plan->has_grown = true;
}

void plan_want_step(struct epoch_plan *plan, uint32_t epoch, uint64_t n)
{
	const struct index_file *index = plan->timeline->index;
	const uint64_t start = index->epochs[epoch].n;

	if (!plan->is_read[epoch])
		plan_want(plan, epoch);
	else if (start && n < start + (index_epoch_end(index, epoch) - start) / RUN_UP_SHARE)
		plan_want(plan, epoch - 1);
}

/* Where memory can have changed unrecorded, each read may be the one that tells. */
static bool want_reads(struct epoch_plan *plan, struct touch_query query)
{
	bool *marks = plan->timeline->marks, is_skipped = false;

	query.kinds = READS;
	touches_mark(plan->timeline->tables, &query, marks);
	for (uint32_t epoch = query.first; epoch < query.past; epoch++) {
		is_skipped |= marks[epoch] && !plan->is_read[epoch];
		plan->is_wanted[epoch] |= marks[epoch];
		marks[epoch] = false;
	}
	plan->has_grown |= is_skipped;
	return is_skipped;
}

bool plan_want_memory(struct epoch_plan *plan, uint32_t epoch, uint64_t addr, uint64_t size)
{
	struct touch_query query = { WRITES, addr, addr, 0, epoch };
	uint32_t found[TOUCH_PAGE];
	bool is_skipped = false;

	while (next_page(&query, range_end(addr, size), found)) {
		struct touch_query since = query;

		touches_nearest_each(plan->timeline->tables, &query, true, found);
		since.first = epoch;
		for (size_t i = 0; i < query.end - query.start; i++) {
			since.first = MIN(since.first, found[i] - !!found[i]);
			is_skipped |= found[i] && !plan->is_read[found[i] - 1];
			if (found[i] && (!i || found[i] != found[i - 1]))
				plan_want(plan, found[i] - 1);
		}
		if (since.first < plan->last_gap)
			is_skipped |= want_reads(plan, since);
	}
	return is_skipped;
}
