// SPDX-License-Identifier: MIT
#include "analysis/search/find.h"

#include <inttypes.h>
#include <stdlib.h>

#include "state/index_builder.h"
#include "state/touches.h"

void find_give(struct search *search, const struct find_match *match)
{
	if (search->found++ < search->limit)
		search->is_stopped |= !search->visit(search->context, match);
}

void find_give_item(struct search *search, const struct cursor_item *item)
{
	find_give(search, &(struct find_match){ MATCH_ITEM, .item = item });
}

/* --count has to see every instruction. */
bool *find_mark_epochs(struct search *search)
{
	const struct selection *selection = &search->selection;
	const uint32_t count = index_epoch_count(search->cursor->index);
	bool *marks;

	if (!search->finder->mark || selection->count != UINT64_MAX)
		return NULL;
	marks = xcalloc(count, sizeof(*marks));
	search->finder->mark(search, marks);
	/* An event goes with the instruction before it. */
	for (uint32_t epoch = 1; selection->module_count && epoch < count; epoch++)
		marks[epoch - 1] |= marks[epoch];
	/* So that it is not taken for one that never ran. */
	for (const uint64_t *tid = selection->tids; tid < selection->tids + selection->tid_count;
	     tid++)
		marks[(touches_nearest(cursor_index_tables(search->cursor), &(struct touch_query){ TOUCHES(THREAD), *tid, *tid + 1, 0, count }, true) ?:
			       1) -
		      1] = true;
	return marks;
}

static enum epoch_choice choose_epoch(void *marks, uint32_t epoch)
{
	return ((bool *)marks)[epoch] ? READ_EPOCH : SKIP_EPOCH;
}

/* Returns whether it came to the end of the trace. */
static bool scan(struct search *search)
{
	const struct finder *finder = search->finder;
	struct selection *selection = &search->selection;
	const struct cursor_item *item;

	while (search->found < search->limit && !search->is_stopped) {
		item = finder->needs_everything ? cursor_next(search->cursor) :
						  selection_next(selection, search->cursor);
		if (!item)
			return !selection_is_full(selection);
		search->is_selected = !finder->needs_everything ||
				      selection_takes(selection, search->cursor, item);
		if (!search->is_selected && cursor_item_inst(item) && selection_is_full(selection))
			break;
		finder->take(search, item);
	}
	return false;
}

/* Returns 1 if it came to the end of the trace, 0 if not, or -1. */
static int find_forwards(struct search *search)
{
	struct cursor *cursor = search->cursor;
	const struct trace *trace = cursor->trace;
	const bool can_skip = search->finder->mark && search->selection.count == UINT64_MAX;
	/* With --limit, the matches may all be near the start. */
	const struct index_file *index = !can_skip		     ? NULL :
					 search->limit == UINT64_MAX ? index_obtain(trace, false) :
								       trace_find_index(trace);
	bool has_ended;

	if (!index && can_skip && search->limit == UINT64_MAX)
		return -1;
	if (index && index->summary.instructions) {
		cursor_use_index(cursor, index);
		cursor->context = find_mark_epochs(search);
		cursor->choose_epoch = choose_epoch;
		cursor_rewind(cursor);
	}
	has_ended = scan(search);
	free(cursor->context);
	cursor->choose_epoch = NULL;
	return has_ended;
}

static int find_backwards(struct search *search)
{
	const struct index_file *index = index_obtain(search->cursor->trace, false);

	if (!index)
		return -1;
	if (search->selection.from >= index->summary.instructions) {
		report_error("%s has no instruction %" PRIu64 " to go back from: it has %" PRIu64,
			     search->cursor->trace->path, search->selection.from,
			     index->summary.instructions);
		return report_hint("they are numbered from 0");
	}
	find_in_reverse(search, index);
	return 0;
}

int64_t find_all(struct cursor *cursor, struct search *search, find_visitor *visit, void *context)
{
	const struct finder *finder = search->finder;
	int result = -1;

	search->cursor = cursor;
	search->visit = visit;
	search->context = context;
	search->state = xcalloc(1, finder->state_size);
	if (!selection_begin(&search->selection, search->cursor) &&
	    (!finder->begin || !finder->begin(search))) {
		result = search->is_reversed ? find_backwards(search) : find_forwards(search);
		if (finder->end)
			finder->end(search);
		if (result > 0)
			result = selection_end(&search->selection, search->cursor);
	}
	free(search->state);
	return result || search->has_failed ? -1 : (int64_t)search->found;
}

/* --switches */
static void take_switch(struct search *search, const struct cursor_item *item)
{
	const struct cursor_thread **last = search->state, *from = *last;

	if (!cursor_item_inst(item) || item->thread == from)
		return;
	*last = item->thread;
	if (from && search->is_selected)
		find_give(search,
			  &(struct find_match){ MATCH_SWITCH, item,
						cursor_copy_inst(search->cursor, item->record),
						.from_tid = from->tid });
}

const struct finder find_by_switch = { sizeof(struct cursor_thread *), true, .take = take_switch };
