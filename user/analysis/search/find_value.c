// SPDX-License-Identifier: MIT
/* --value */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "analysis/search/find.h"
#include "state/effects.h"
#include "util/alloc.h"
#include "util/numbers.h"
#include "util/text.h"

struct value_search {
	uint64_t value;
	bool is_negative;
	bool is_found;
};

static int begin_value(struct search *search)
{
	struct value_search *state = search->state;
	char *copy = xstrdup(search->what), *text = text_trim(copy);
	bool is_valid;

	state->is_negative = *text == '-';
	text += state->is_negative;
	errno = 0;
	if (*text && !text[strspn(text, "0123456789")]) {
		state->value = strtoull(text, NULL, 10);
		is_valid = !errno;
	} else {
		is_valid = number_parse_hex(text, &state->value);
	}
	free(copy);
	if (state->is_negative)
		state->value = -state->value;
	if (is_valid)
		return 0;
	report_error("--value: '%s' is not a number of up to 64 bits", search->what);
	return report_hint("write it as 42, -1 or 0x2a; --bytes and --string find longer things");
}

/* As the whole, as a lane of 8 bytes or, if it is not a small number, as one of 4. */
static bool holds_value(const struct value_search *state, const void *bytes, size_t size)
{
	bool fits_half = state->is_negative ? (int64_t)state->value >= INT32_MIN :
					      state->value <= UINT32_MAX;
	bool is_small = state->value + 0x10000 < 0x20000;

	for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
		uint64_t lane = 0;

		memcpy(&lane, (const uint8_t *)bytes + at, MIN(size - at, sizeof(lane)));
		if (lane == state->value || (fits_half && lane == (uint32_t)state->value))
			return true;
		if (fits_half && !is_small &&
		    ((uint32_t)lane == (uint32_t)state->value ||
		     lane >> 32 == (uint32_t)state->value))
			return true;
	}
	return false;
}

static void take_value_effect(void *context, const struct cursor_item *item,
			      const struct effect *effect)
{
	struct value_search *state = context;

	(void)item;
	state->is_found |= effect->value && holds_value(state, effect->value, effect->size);
}

static void take_value(struct search *search, const struct cursor_item *item)
{
	const struct qbdt_inst *inst = cursor_item_inst(item);
	struct value_search *state = search->state;

	state->is_found = false;
	if (item->event)
		effects_visit(search->cursor, item, take_value_effect, state);
	for (size_t i = 0; inst && i < inst->access_count; i++) {
		const struct qbdt_access *access = &inst->accesses[i];

		state->is_found |=
			(access->value && holds_value(state, access->value, access->size)) ||
			(access->direction & QBDT_READ && access->old_value &&
			 holds_value(state, access->old_value, access->size));
	}
	if (inst)
		state->is_found |=
			holds_value(state, inst->regs, __builtin_popcountll(inst->reg_mask) * 8L) ||
			holds_value(state, inst->vectors,
				    __builtin_popcount(inst->vector_mask) * 16L);
	if (state->is_found)
		find_give_item(search, item);
}

const struct finder find_by_value = { sizeof(struct value_search), false, begin_value, take_value,
				      .end = NULL };
