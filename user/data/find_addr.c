// SPDX-License-Identifier: MIT
/* --addr */
#include <sys/param.h>

#include "data/find.h"
#include "read/effects.h"
#include "read/loc.h"

struct addr_search {
	struct loc loc;
	const struct places *places;
	bool is_found;
};

static int begin_addr(struct search *search)
{
	struct addr_search *state = search->state;
	struct replay *trace = search->trace;

	if (loc_has_register(trace->arch, search->what) ?
		    loc_parse_before(trace, search->selection, search->what, INT64_MAX,
				     &state->loc) :
		    loc_parse_sized(trace, search->what, INT64_MAX, &state->loc))
		return -1;
	state->loc.size = MAX(state->loc.size, 1);
	state->places = &trace->places;
	return 0;
}

static bool overlaps(const struct addr_search *state, uint64_t addr, uint64_t size)
{
	return loc_overlaps(&state->loc, state->places, addr, size);
}

static void take_addr_effect(void *context, const struct replay_item *item,
			     const struct effect *effect)
{
	struct addr_search *state = context;

	(void)item;
	state->is_found |=
		effect->kind == EFFECT_WRITE && overlaps(state, effect->addr, effect->size);
}

static void take_addr(struct search *search, const struct replay_item *item, bool is_selected)
{
	static const struct ranges no_addresses;
	const struct qbdt_inst *inst = inst_of(item);
	struct addr_search *state = search->state;
	uint64_t mask = search->trace->arch->address_mask;

	search->trace->wanted_values = &no_addresses;
	state->is_found = inst && overlaps(state, inst->pc, inst->code_size);
	if (item->event)
		effects_visit(search->trace, item, take_addr_effect, state);
	for (size_t i = 0; inst && i < inst->access_count; i++)
		state->is_found |=
			overlaps(state, inst->accesses[i].addr & mask, inst->accesses[i].size);
	if (state->is_found && is_selected)
		find_show_item(search, item);
}

static void end_addr(struct search *search)
{
	if (!search->found)
		loc_hint_at_miss(&((struct addr_search *)search->state)->loc);
}

const struct finder addr_finder = { sizeof(struct addr_search), false, begin_addr, take_addr,
				    end_addr };
