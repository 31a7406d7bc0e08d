// SPDX-License-Identifier: MIT
#include "analysis/taint/lookahead.h"

#include <string.h>
#include <sys/param.h>

/* Added to the verdict that stands unless a read comes first. */
#define WAITS 0x80
/* Before the moment in question: its instruction has just written the byte. */
#define JUST_WRITTEN 0x40

static bool is_ours(const struct lookahead *ahead, const struct cursor_item *item)
{
	return !ahead->may_race || item->thread->tid == ahead->tid;
}

static bool is_queried(const struct lookahead *ahead, const struct cursor_item *item)
{
	if (item->record)
		return ahead->after && item->record->n == ahead->n;
	return ahead->after && item->event->type == META_WRITE &&
	       item->event->write.by.value == ahead->n;
}

static void take_earlier(struct lookahead *ahead, const struct cursor_item *item,
			 struct range range)
{
	if (is_queried(ahead, item))
		memset(ahead->states + (range.start - ahead->addr), JUST_WRITTEN,
		       range.end - range.start);
	else if (!is_ours(ahead, item) && cursor_item_n(item) >= ahead->since)
		memset(ahead->states + (range.start - ahead->addr), VERDICT_RACED,
		       range.end - range.start);
}

/* Then the bytes that it finds as they were may have been rewritten with the rest. */
static bool contradicts(struct memory_values *values, const struct effect *read)
{
	uint8_t byte;

	for (uint64_t i = 0; i < read->size; i++)
		if (values_get(values, read->addr + i, 1, &byte) && byte != read->value[i])
			return true;
	return false;
}

static void take_later(struct lookahead *ahead, struct memory_values *values,
		       const struct cursor_item *item, const struct effect *effect,
		       struct range range)
{
	const bool writes = effect->kind == EFFECT_WRITE || effect->kind == EFFECT_ANYTHING;
	const bool races = writes && (is_ours(ahead, item) ? is_queried(ahead, item) :
							     item->since <= ahead->n);

	for (uint64_t addr = range.start; addr < range.end && (races || ahead->waiting); addr++) {
		uint8_t *state = &ahead->states[addr - ahead->addr], old = *state, byte;

		if (!races && !(old & WAITS))
			continue;
		if (races || (effect->kind == EFFECT_STALE && effect->is_race && old != WAITS))
			*state = VERDICT_RACED;
		else if (effect->kind == EFFECT_SEEN && values_get(values, addr, 1, &byte))
			*state = byte != effect->value[addr - effect->addr]   ? VERDICT_CHANGED :
				 old == WAITS && !contradicts(values, effect) ? VERDICT_SOUND :
										VERDICT_UNCERTAIN;
		else if (old == WAITS || effect->kind == EFFECT_WRITE)
			*state = old & ~WAITS;
		ahead->waiting -= old & WAITS && !(*state & WAITS);
	}
}

void lookahead_take(struct lookahead *ahead, struct memory_values *values,
		    const struct cursor_item *item, const struct effect *effect)
{
	struct range range = effect_range(effect);

	range.start = MAX(range.start, ahead->addr);
	range.end = MIN(range.end, ahead->addr + ahead->size);
	if (item->thread && ahead->has_begun)
		take_later(ahead, values, item, effect, range);
	else if (item->thread && effect->kind == EFFECT_WRITE)
		take_earlier(ahead, item, range);
}

static uint8_t first_state(const struct value_block *block, uint64_t addr, bool wants_unseen)
{
	const uint64_t bit = UINT64_C(1) << addr % RADIX_PAGE_BYTES;

	if (!(block->fresh & bit))
		return block->known & bit ? VERDICT_STALE | WAITS : VERDICT_STALE;
	return block->known & bit || wants_unseen ? WAITS : VERDICT_SOUND;
}

void lookahead_begin(struct lookahead *ahead, struct memory_values *values, bool wants_unseen)
{
	const struct value_block *block = NULL;

	ahead->has_begun = true;
	for (uint64_t i = 0, addr = ahead->addr; i < ahead->size; i++, addr++) {
		uint8_t state = ahead->states[i];

		if (!i || addr % RADIX_PAGE_BYTES == 0)
			block = values_peek(values, addr);
		state = state ? state & ~JUST_WRITTEN : first_state(block, addr, wants_unseen);
		if (state != ahead->states[i]) /* Pages that stay zero cost nothing. */
			ahead->states[i] = state;
		ahead->waiting += state >= WAITS;
	}
}

enum byte_verdict lookahead_verdict(const struct lookahead *ahead, uint64_t offset, uint64_t *size)
{
	const uint8_t *states = ahead->states + offset, verdict = *states & ~WAITS;

	*size = 1;
	while (offset + *size < ahead->size && (states[*size] & ~WAITS) == verdict)
		++*size;
	return verdict;
}
