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

static bool is_done(const struct search *search)
{
	return search->found >= search->limit || search->is_stopped;
}

/* Returns whether it came to the end of the trace. */
static bool scan(struct search *search)
{
	const struct finder *finder = search->finder;
	struct selection *selection = &search->selection;
	const struct cursor_item *item;

	while (!is_done(search)) {
		bool is_selected = true;

		item = finder->needs_everything ? cursor_next(search->cursor) :
						  selection_next(selection, search->cursor);
		if (!item)
			return !selection_is_full(selection);
		if (finder->needs_everything)
			is_selected = selection_takes(selection, search->cursor, item);
		if (!is_selected && cursor_item_inst(item) && selection_is_full(selection))
			break;
		finder->take(search, item, is_selected);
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
