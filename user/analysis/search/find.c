// SPDX-License-Identifier: MIT
#include "analysis/search/find.h"

#include <stdlib.h>

#include "util/alloc.h"

void find_give(struct search *search, const struct find_match *match)
{
	if (search->found++ < search->limit)
		search->is_stopped |= !search->visit(search->context, match);
}

void find_give_item(struct search *search, const struct cursor_item *item)
{
	find_give(search, &(struct find_match){ MATCH_ITEM, .item = item });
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
		bool has_ended = scan(search);

		if (finder->end)
			finder->end(search);
		result = has_ended ? selection_end(&search->selection, search->cursor) : 0;
	}
	free(search->state);
	return result ? -1 : (int64_t)search->found;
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

const struct finder find_by_switch = { sizeof(struct cursor_thread *), true, NULL, take_switch,
				       NULL };
