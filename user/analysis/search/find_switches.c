// SPDX-License-Identifier: MIT
/* --switches */
#include "analysis/search/find.h"

static void take_switch(struct search *search, const struct cursor_item *item, bool is_selected)
{
	const struct cursor_thread **last = search->state, *from = *last;

	if (!cursor_item_inst(item) || item->thread == from)
		return;
	*last = item->thread;
	if (from && is_selected)
		find_give(search,
			  &(struct find_match){ MATCH_SWITCH, item,
						cursor_copy_inst(search->cursor, item->record),
						.from_tid = from->tid });
}

const struct finder find_by_switch = { sizeof(struct cursor_thread *), true, NULL, take_switch,
				       NULL };
