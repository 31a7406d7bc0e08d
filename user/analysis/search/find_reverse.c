// SPDX-License-Identifier: MIT
/* --reverse: a part of the trace is searched forwards, and its matches are then given out last first. */
#include <stdlib.h>
#include <sys/param.h>

#include "analysis/search/find.h"
#include "state/index_builder.h"
#include "trace/packed_record.h"

#define MAX_KEPT_MATCHES 200000

struct kept_match {
	struct find_match match;
	struct cursor_item item;
	struct meta_event event, syscall;
	struct bytes record;
	uint64_t map_position;
	uint64_t taken; /* the chosen instructions up to it */
};

struct reversal {
	struct search *search;
	struct selection selection;
	struct kept_match *matches; /* a circle */
	size_t count, capacity, limit;
	uint64_t passed; /* chosen instructions, in the later parts */
};

static uint64_t position_of(const struct address_map *map)
{
	return map->applied ? map->modules->mappings[map->applied - 1].position + 1 : 0;
}

static void release(struct kept_match *kept)
{
	meta_event_clear(&kept->event);
	meta_event_clear(&kept->syscall);
	free(kept->record.data);
}

static bool keep(void *context, const struct find_match *match)
{
	struct reversal *reversal = context;
	const struct cursor_item *item = match->item;
	const size_t index = reversal->count++ % reversal->limit;
	struct kept_match *kept;

	reversal->matches = xgrow(reversal->matches, &reversal->capacity, index + 1, sizeof(*kept));
	kept = &reversal->matches[index];
	if (reversal->count > reversal->limit)
		release(kept);
	*kept = (struct kept_match){ *match, *item, .syscall = meta_event_copy(item->syscall),
				     .map_position = position_of(&reversal->search->cursor->map),
				     .taken = reversal->selection.taken };
	if (item->event)
		kept->event = meta_event_copy(item->event);
	else if (match->kind == MATCH_ITEM)
		record_pack(&kept->record, item->record, PACK_STATE | PACK_VALUES);
	return true;
}

static void give(struct search *search, struct kept_match *kept)
{
	struct bytes_view view = bytes_view_of(&kept->record);
	struct unpacked_record unpacked;

	if (kept->record.size)
		record_unpack(&view, &unpacked);
	kept->item.record = kept->record.size ? &unpacked.record : NULL;
	kept->item.event = kept->event.type ? &kept->event : NULL;
	kept->item.syscall = &kept->syscall;
	kept->item.words = NULL;
	kept->match.item = &kept->item;
	address_map_seek(&search->cursor->map, kept->map_position);
	find_give(search, &kept->match);
}

static bool is_over(const struct reversal *reversal)
{
	const struct search *search = reversal->search;

	return search->is_stopped || search->found >= search->limit ||
	       reversal->passed >= search->selection.count;
}

static void give_all(struct reversal *reversal)
{
	struct search *search = reversal->search;
	const uint64_t position = position_of(&search->cursor->map);
	const size_t count = MIN(reversal->count, reversal->limit);
	const uint64_t passed = reversal->passed;

	for (size_t i = 1; i <= count; i++) {
		struct kept_match *kept =
			&reversal->matches[(reversal->count - i) % reversal->limit];

		reversal->passed = passed + reversal->selection.taken - kept->taken;
		if (!is_over(reversal))
			give(search, kept);
		release(kept);
	}
	if (count < reversal->count && !is_over(reversal)) {
		report_error("--reverse lists at most the nearest %d matches", MAX_KEPT_MATCHES);
		report_hint("go on with a lower --from, or search forwards");
		search->is_stopped = search->has_failed = true;
	}
	reversal->passed = passed + reversal->selection.taken;
	reversal->count = 0;
	address_map_seek(&search->cursor->map, position);
}

/* Up to instruction @last; with @next_in_epoch, only as far as that gives items. */
static void search_part(struct reversal *reversal, uint64_t last,
			const struct cursor_item *(*next)(struct cursor *cursor))
{
	struct search *search = reversal->search, inner = *search;
	const struct cursor_item *item;

	inner.visit = keep;
	inner.context = reversal;
	inner.limit = UINT64_MAX;
	reversal->selection.taken = 0;
	while ((item = next(search->cursor)) && cursor_item_n(item) <= last) {
		inner.is_selected = selection_takes(&reversal->selection, search->cursor, item);
		if (inner.is_selected || search->finder->needs_everything)
			search->finder->take(&inner, item);
	}
	give_all(reversal);
}

static void search_epochs(struct reversal *reversal, const struct index_file *index, uint64_t last)
{
	struct search *search = reversal->search;
	bool *marks;

	cursor_use_index(search->cursor, index);
	marks = find_mark_epochs(search);
	for (uint32_t epoch = index_epoch_of(index, last) + 1; epoch-- && !is_over(reversal);) {
		if (marks && !marks[epoch])
			continue;
		cursor_enter_epoch(search->cursor, epoch);
		search_part(reversal, last, cursor_next_in_epoch);
		if (cursor_error(search->cursor)->code && cursor_report_problem(search->cursor))
			search->is_stopped = search->has_failed = true;
	}
	free(marks);
}

void find_in_reverse(struct search *search, const struct index_file *index)
{
	struct reversal reversal = { search, search->selection,
				     .limit = MIN(search->limit, MAX_KEPT_MATCHES) };
	/* What happened after the last instruction goes with it. */
	const uint64_t last = search->selection.from + 1 < index->summary.instructions ?
				      search->selection.from :
				      UINT64_MAX;

	reversal.selection.from = 0;
	reversal.selection.count = UINT64_MAX;
	if (search->finder->needs_everything) {
		search_part(&reversal, last, cursor_next);
		search->has_failed |= cursor_report_problem(search->cursor);
	} else {
		search_epochs(&reversal, index, last);
	}
	free(reversal.matches);
}
