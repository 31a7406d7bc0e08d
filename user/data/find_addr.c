// SPDX-License-Identifier: MIT
/* --addr */
#include <sys/param.h>

#include "data/find.h"
#include "read/effects.h"
#include "read/loc.h"

struct addr_search {
	struct loc loc;
	bool is_found;
};

static int begin_addr(struct search *search)
{
	struct loc *loc = &((struct addr_search *)search->state)->loc;

	if (loc_parse_sized(search->trace, search->what, INT64_MAX, loc))
		return -1;
	loc->size = MAX(loc->size, 1);
	return 0;
}

static bool overlaps(const struct loc *loc, uint64_t addr, uint64_t size)
{
	return addr - loc->addr < loc->size || loc->addr - addr < size;
}

static void take_addr_effect(void *context, const struct replay_item *item,
			     const struct effect *effect)
{
	struct addr_search *state = context;

	(void)item;
	state->is_found |=
		effect->kind == EFFECT_WRITE && overlaps(&state->loc, effect->addr, effect->size);
}

static void take_addr(struct search *search, const struct replay_item *item, bool is_selected)
{
	static const struct ranges no_addresses;
	const struct qbdt_inst *inst = inst_of(item);
	struct addr_search *state = search->state;
	uint64_t mask = search->trace->arch->address_mask;

	search->trace->wanted_values = &no_addresses;
	state->is_found = inst && overlaps(&state->loc, inst->pc, inst->code_size);
	if (item->event)
		effects_visit(search->trace, item, take_addr_effect, state);
	for (size_t i = 0; inst && i < inst->access_count; i++)
		state->is_found |= overlaps(&state->loc, inst->accesses[i].addr & mask,
					    inst->accesses[i].size);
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
