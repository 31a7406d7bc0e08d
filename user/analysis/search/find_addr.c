// SPDX-License-Identifier: MIT
/* --addr */
#include <sys/param.h>

#include "analysis/search/find.h"
#include "state/effects.h"
#include "state/touches.h"
#include "trace/loc_resolver.h"

struct addr_search {
	struct locspec loc;
	const struct address_map *map;
	bool is_found;
};

static int begin_addr(struct search *search)
{
	struct addr_search *state = search->state;
	struct cursor *cursor = search->cursor;

	if (locspec_has_register(cursor->arch, search->what) ?
		    locspec_resolve_before(cursor, search->selection, search->what, INT64_MAX,
					   &state->loc) :
		    locspec_resolve_sized(cursor, search->what, INT64_MAX, &state->loc))
		return -1;
	state->loc.size = MAX(state->loc.size, 1);
	state->map = &cursor->map;
	cursor->wants_reads = true;
	return 0;
}

static bool overlaps(const struct addr_search *state, uint64_t addr, uint64_t size)
{
	return locspec_overlaps(&state->loc, state->map, addr, size);
}

static void take_addr_effect(void *context, const struct cursor_item *item,
			     const struct effect *effect)
{
	struct addr_search *state = context;

	(void)item;
	state->is_found |=
		effect->kind == EFFECT_WRITE && overlaps(state, effect->addr, effect->size);
}

static void take_addr(struct search *search, const struct cursor_item *item)
{
	static const struct ranges no_addresses;
	const struct qbdt_inst *inst = cursor_item_inst(item);
	struct addr_search *state = search->state;
	uint64_t mask = search->cursor->arch->address_mask;

	search->cursor->wanted_values = &no_addresses;
	state->is_found = inst && overlaps(state, inst->pc, inst->code_size);
	if (item->event && item->event->type == META_READ)
		state->is_found = overlaps(state, item->event->write.addr & mask,
					   meta_written_size(item->event));
	else if (item->event)
		effects_visit(search->cursor, item, take_addr_effect, state);
	for (size_t i = 0; inst && i < inst->access_count; i++)
		state->is_found |=
			overlaps(state, inst->accesses[i].addr & mask, inst->accesses[i].size);
	if (state->is_found)
		find_give_item(search, item);
}

static void end_addr(struct search *search)
{
	if (!search->found)
		locspec_hint_at_miss(&((struct addr_search *)search->state)->loc);
}

static void mark_addr(struct search *search, bool *marks)
{
	const struct locspec *loc = &((struct addr_search *)search->state)->loc;
	const struct locspec *first = loc->module ? loc->instances : loc;
	const unsigned int kinds =
		TOUCHES(READ) | TOUCHES(BLIND_READ) | TOUCHES(WRITE) | TOUCHES(RUN);

	for (const struct locspec *each = first;
	     each < first + (loc->module ? loc->instance_count : 1); each++)
		touches_mark(cursor_index_tables(search->cursor),
			     &(struct touch_query){ kinds, each->addr,
						    range_end(each->addr, loc->size), 0,
						    index_epoch_count(search->cursor->index) },
			     marks);
}

const struct finder find_by_addr = {
	sizeof(struct addr_search), false, begin_addr, take_addr, end_addr, mark_addr
};
