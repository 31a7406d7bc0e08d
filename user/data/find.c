// SPDX-License-Identifier: MIT
#include "data/find.h"

#include <stdlib.h>

#include "common/alloc.h"

bool find_count(struct search *search)
{
	return search->found++ < search->limit;
}

void find_show_item(struct search *search, const struct replay_item *item)
{
	if (!find_count(search))
		return;
	if (item->record)
		show_instruction(&search->listing, item);
	else
		list_event(&search->listing, item);
}

static bool is_done(const struct search *search)
{
	return search->found >= search->limit || output_failed();
}

/* Returns whether it came to the end of the trace. */
static bool scan(struct search *search)
{
	const struct finder *finder = search->finder;
	struct selection *selection = &search->selection;
	const struct replay_item *item;

	while (!is_done(search)) {
		bool is_selected = true;

		item = finder->needs_everything ? replay_next(search->trace) :
						  selection_next(selection, search->trace);
		if (!item)
			return !selection_is_full(selection);
		if (finder->needs_everything)
			is_selected = selection_takes(selection, search->trace, item);
		if (!is_selected && inst_of(item) && selection_is_full(selection))
			break;
		finder->take(search, item, is_selected);
	}
	return false;
}

int64_t find_all(const char *path, struct search *search)
{
	const struct finder *finder = search->finder;
	int result = -1;

	search->trace = replay_open(path, 0);
	if (!search->trace)
		return -1;
	search->state = xcalloc(1, finder->state_size);
	listing_init(&search->listing, search->trace, search->json, false);
	if (!selection_begin(&search->selection, search->trace) &&
	    (!finder->begin || !finder->begin(search))) {
		bool has_ended = scan(search);

		if (finder->end)
			finder->end(search);
		result = has_ended ? selection_end(&search->selection, search->trace) : 0;
	}
	free(search->state);
	replay_close(search->trace);
	return result ? -1 : (int64_t)search->found;
}
