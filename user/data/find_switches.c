// SPDX-License-Identifier: MIT
/* --switches */
#include <inttypes.h>

#include "data/find.h"

static void take_switch(struct search *search, const struct replay_item *item, bool is_selected)
{
	const struct replay_thread **last = search->state, *from = *last;
	json_t *object;

	if (!inst_of(item) || item->thread == from)
		return;
	*last = item->thread;
	if (!from || !is_selected || !find_count(search))
		return;
	object = listed_object("thread", item->record->n, item->record->tid);
	json_put(object, "from_tid", json_count(from->tid));
	put_instruction(&search->listing, object, item->record);
	if (search->json) {
		print_json(object);
		return;
	}
	print(DIM, "%*" PRIu64, PLACE_COLUMN - 2, item->record->n);
	print(PLAIN, "  thread %" PRIu64 " to %" PRIu64, from->tid, item->thread->tid);
	print_place_of(object);
	print_newline();
	json_decref(object);
}

const struct finder switch_finder = { sizeof(struct replay_thread *), true, NULL, take_switch,
				      NULL };
