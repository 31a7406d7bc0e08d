// SPDX-License-Identifier: MIT
/*
 * The last touch of each byte settles what it was, and the next confirms, contradicts or reveals
 * that. So only the epochs with those touches are replayed, and the gaps in those between.
 */
#include "state/memory_at.h"

#include <stdlib.h>
#include <sys/param.h>

#include "state/touches.h"

/* While the work goes on, a state has these beside its enum byte_state. */
enum {
	STATE_MASK = 3,
	IS_HIDDEN = 1 << 2, /* it can change at any time, so the next read tells nothing */
	IS_SETTLED = 1 << 3, /* earlier epochs, or later ones, make no difference */
	IS_RACED = 1 << 4,
};

struct lookup {
	struct timeline *timeline;
	uint64_t n, tid, since;
	uint32_t epoch;
	struct memory_window *windows;
	size_t count;
	struct ranges wanted;
	unsigned int parts, shows; /* the kinds of touch that show a value for certain */
	uint64_t effect_n; /* of the one at hand */
	bool is_since_gap; /* no byte has been touched since the last one */
};

typedef void byte_visitor(struct lookup *lookup, struct memory_window *window, size_t at,
			  const struct decoded_effect *effect, const uint8_t *value);

static uint64_t start_of(const struct lookup *lookup, const struct memory_window *window)
{
	return window->addr & lookup->timeline->trace->arch->address_mask;
}

static void visit_bytes(struct lookup *lookup, const struct decoded_effect *effect,
			const uint8_t *value, byte_visitor *visit)
{
	for (struct memory_window *window = lookup->windows;
	     window < lookup->windows + lookup->count; window++) {
		const uint64_t start = start_of(lookup, window);
		const uint64_t end = MIN(effect->end, range_end(start, window->size));

		for (uint64_t addr = MAX(effect->start, start); addr < end; addr++)
			visit(lookup, window, addr - start, effect,
			      value ? value + (addr - effect->start) : NULL);
	}
}

static bool is_total(const struct decoded_effect *effect)
{
	return effect->kind != EFFECT_WRITE && effect->end - effect->start >= TIPTOE_ALL_MEMORY;
}

static void take_earlier(struct lookup *lookup, struct memory_window *window, size_t at,
			 const struct decoded_effect *effect, const uint8_t *value)
{
	uint8_t *state = &window->states[at];
	const uint8_t raced = *state & IS_RACED;

	(void)lookup;
	if (value) {
		if (!(effect->flags & EFFECT_IS_NEARBY) || (*state & STATE_MASK) != BYTE_KNOWN)
			window->bytes[at] = *value;
		*state = BYTE_KNOWN | raced;
	} else if (effect->kind == EFFECT_WRITE) {
		*state = BYTE_UNKNOWN | raced |
			 (effect->flags & EFFECT_MAKES_VOLATILE ? IS_HIDDEN : 0);
	} else {
		*state -= (*state & STATE_MASK) == BYTE_KNOWN;
		*state |= is_total(effect) ? 0 : IS_HIDDEN;
	}
	if (!window->pasts)
		return;
	if (effect->kind == EFFECT_WRITE || value)
		window->pasts[at] = effect->flags & EFFECT_MAPS ? BYTE_AS_MAPPED : BYTE_HAS_CHANGED;
	else
		window->pasts[at] |= BYTE_AFTER_GAP;
}

static void take_later(struct lookup *lookup, struct memory_window *window, size_t at,
		       const struct decoded_effect *effect, const uint8_t *value)
{
	uint8_t *state = &window->states[at];

	if (*state & IS_SETTLED)
		return;
	*state |= IS_SETTLED;
	if (effect->kind != EFFECT_SEEN)
		return;
	/* The instruction at the moment has run, so its own bytes are beyond doubt. */
	if ((*state & STATE_MASK) == BYTE_KNOWN &&
	    !(lookup->effect_n == lookup->n && effect->flags & EFFECT_IS_CODE)) {
		*state -= window->bytes[at] != *value;
	} else if ((lookup->effect_n == lookup->n && effect->flags & EFFECT_IS_CODE) ||
		   (!(*state & (IS_HIDDEN | IS_RACED)) &&
		    (effect->flags & EFFECT_IS_COVERED || lookup->effect_n == lookup->n))) {
		window->bytes[at] = *value;
		*state = BYTE_KNOWN | IS_SETTLED;
	}
}

static void take_race(struct lookup *lookup, struct memory_window *window, size_t at,
		      const struct decoded_effect *effect, const uint8_t *value)
{
	(void)lookup, (void)effect, (void)value;
	window->states[at] |= IS_RACED;
}

static void take_touch(struct lookup *lookup, struct memory_window *window, size_t at,
		       const struct decoded_effect *effect, const uint8_t *value)
{
	(void)lookup;
	if (effect->kind == EFFECT_WRITE || (value && !(effect->flags & EFFECT_IS_NEARBY)))
		window->states[at] = IS_SETTLED;
}

/* Another thread's write, which may in truth lie on the other side of the moment. */
static bool is_race(const struct lookup *lookup, const struct decoded_epoch *epoch,
		    const struct decoded_effect *effect, bool is_later)
{
	const struct decoded_actor *actor = &epoch->actors[effect->actor];

	return (effect->kind == EFFECT_WRITE || effect->kind == EFFECT_ANYTHING) &&
	       lookup->tid != ANY_THREAD && actor->tid != lookup->tid &&
	       (is_later ? actor->since <= lookup->n : decoded_n(epoch, effect) >= lookup->since);
}

static void apply(struct lookup *lookup, const struct decoded_effect *effect, const uint8_t *value,
		  byte_visitor *visit)
{
	/* So that many gaps in a row cost a large window no more than one. */
	if (!lookup->is_since_gap || !is_total(effect))
		visit_bytes(lookup, effect, value, visit);
	lookup->is_since_gap = is_total(effect);
}

static void replay(struct lookup *lookup, uint32_t number, byte_visitor *visit)
{
	const struct decoded_epoch *epoch =
		decoder_get(lookup->timeline->decoder, number, lookup->parts, &lookup->wanted);
	const uint64_t lowest = lookup->wanted.list->start;
	const uint64_t highest = lookup->wanted.list[lookup->wanted.count - 1].end;
	const bool is_later = visit == take_later;

	for (const struct decoded_effect *effect = epoch->effects;
	     epoch->effect_count && effect < epoch->effects + epoch->effect_count; effect++) {
		if (effect->end <= lowest || effect->start >= highest ||
		    (epoch->n + effect->moment > lookup->n) != is_later ||
		    (effect->kind == EFFECT_SEEN && !effect->value) ||
		    (is_later && effect->flags & EFFECT_IS_NEARBY))
			continue;
		lookup->effect_n = decoded_n(epoch, effect);
		apply(lookup, effect, decoded_value(epoch, effect), visit);
		if (visit != take_touch && is_race(lookup, epoch, effect, is_later))
			visit_bytes(lookup, effect, NULL, take_race);
	}
}

/* The marked epochs in full, and of the others their gaps. */
static void replay_marked(struct lookup *lookup, uint32_t first, uint32_t past, byte_visitor *visit)
{
	static const struct decoded_effect gap = { 0, TIPTOE_ALL_MEMORY, .kind = EFFECT_ANYTHING };
	struct timeline *timeline = lookup->timeline;

	for (uint32_t number = first; number < past; number++) {
		if (timeline->marks[number])
			replay(lookup, number, visit);
		else if (timeline->index->epochs[number].flags & EPOCH_HAS_GAP)
			apply(lookup, &gap, NULL, visit);
		timeline->marks[number] = false;
	}
}

/* Up to a page of a window. */
struct window_part {
	struct touch_query query;
	uint8_t *states;
};

static void find_nearest(struct lookup *lookup, struct window_part *part, unsigned int kinds,
			 bool backwards, uint32_t *found)
{
	for (size_t i = 0; i < part->query.end - part->query.start; i++)
		found[i] = part->states[i] & IS_SETTLED ? TOUCH_UNWANTED : 0;
	part->query.kinds = kinds;
	touches_nearest_each(lookup->timeline->tables, &part->query, backwards, found);
}

static void mark_last(struct lookup *lookup, struct window_part *part, unsigned int kinds)
{
	uint32_t found[TOUCH_PAGE];

	find_nearest(lookup, part, kinds, true, found);
	for (size_t i = 0; i < part->query.end - part->query.start; i++)
		if (found[i] && found[i] != TOUCH_UNWANTED)
			lookup->timeline->marks[found[i] - 1] = true;
}

static void mark_earlier(struct lookup *lookup, struct window_part *part)
{
	mark_last(lookup, part, lookup->shows | TOUCHES(WRITE));
	if (!trace_can(lookup->timeline->trace, TRACE_HAS_EXACT_ACCESSES))
		mark_last(lookup, part, TOUCHES(NEARBY));
	memset(part->states, 0, part->query.end - part->query.start);
}

static void mark_later(struct lookup *lookup, struct window_part *part)
{
	uint32_t reads[TOUCH_PAGE], writes[TOUCH_PAGE];

	find_nearest(lookup, part, lookup->shows, false, reads);
	for (size_t i = 0; i < part->query.end - part->query.start; i++)
		part->states[i] |= reads[i] ? 0 : IS_SETTLED;
	find_nearest(lookup, part, TOUCHES(WRITE), false, writes);
	for (size_t i = 0; i < part->query.end - part->query.start; i++) {
		if (writes[i] && writes[i] < reads[i])
			part->states[i] |= IS_SETTLED;
		if (!(part->states[i] & IS_SETTLED))
			lookup->timeline->marks[reads[i] - 1] = true;
	}
}

static void mark_parts(struct lookup *lookup, uint32_t first, uint32_t past,
		       void (*mark)(struct lookup *lookup, struct window_part *part))
{
	for (struct memory_window *window = lookup->windows;
	     window < lookup->windows + lookup->count; window++) {
		const uint64_t start = start_of(lookup, window),
			       end = range_end(start, window->size);
		struct window_part part = { .query = { 0, start, start, first, past } };

		for (; part.query.end < end; part.query.start = part.query.end) {
			part.query.end =
				MIN(end, range_end(part.query.start | (TOUCH_PAGE - 1), 1));
			part.states = window->states + (part.query.start - start);
			mark(lookup, &part);
		}
	}
}

/* Those of the epochs that may hold a write which races with the moment. */
static void mark_races(struct lookup *lookup, uint32_t first, uint32_t past)
{
	struct timeline *timeline = lookup->timeline;

	if (timeline->index->summary.threads < 2)
		return;
	for (size_t i = 0; i < lookup->wanted.count; i++)
		touches_mark(timeline->tables,
			     &(struct touch_query){ TOUCHES(WRITE), lookup->wanted.list[i].start,
						    lookup->wanted.list[i].end, first, past },
			     timeline->marks);
	for (; first < past; first++)
		timeline->marks[first] |= timeline->index->epochs[first].flags & EPOCH_HAS_GAP;
}

static void look_back(struct lookup *lookup)
{
	const struct index_file *index = lookup->timeline->index;

	replay(lookup, lookup->epoch, take_touch);
	mark_parts(lookup, 0, lookup->epoch, mark_earlier);
	if (lookup->since != NOT_CONCURRENT)
		mark_races(lookup, index_epoch_of(index, lookup->since), lookup->epoch);
	lookup->timeline->marks[lookup->epoch] = true;
	lookup->is_since_gap = false;
	replay_marked(lookup, 0, lookup->epoch + 1, take_earlier);
}

static void look_ahead(struct lookup *lookup)
{
	const struct index_file *index = lookup->timeline->index;
	const uint32_t first = lookup->epoch + 1, count = index_epoch_count(index);
	uint32_t past = first, races_past = first;

	lookup->is_since_gap = false;
	replay(lookup, lookup->epoch, take_later);
	/* No read after a gap tells anything. */
	while (past < count && !(index->epochs[past++].flags & EPOCH_HAS_GAP))
		;
	mark_parts(lookup, first, past, mark_later);
	for (uint32_t number = first; number < count; number++)
		races_past = index->epochs[number].since <= lookup->n ? number + 1 : races_past;
	for (uint32_t number = first, end; number < races_past; number = end + 1) {
		for (end = number; end < races_past && index->epochs[end].since <= lookup->n;)
			end++;
		mark_races(lookup, number, end);
	}
	replay_marked(lookup, first, MAX(past, races_past), take_later);
}

static void begin(struct lookup *lookup)
{
	struct timeline *timeline = lookup->timeline;
	const uint64_t last = MIN(lookup->n, timeline->count - 1);
	const struct decoded_epoch *epoch;

	for (struct memory_window *window = lookup->windows;
	     window < lookup->windows + lookup->count; window++) {
		const uint64_t start = start_of(lookup, window),
			       end = range_end(start, window->size);
		const struct touch_query runs = { TOUCHES(RUN), start, end, 0,
						  index_epoch_count(timeline->index) };

		ranges_set(&lookup->wanted, start, end, lookup);
		memset(window->states, 0, window->size);
		if (window->pasts)
			memset(window->pasts, BYTE_AS_AT_START, window->size);
		if (effects_code_is_exact(timeline->trace) &&
		    touches_nearest(timeline->tables, &runs, false)) {
			lookup->parts |= DECODED_CODE;
			lookup->shows |= TOUCHES(RUN);
		}
	}
	if (timeline->index->summary.threads < 2 || !timeline->count)
		return;
	epoch = decoder_get(timeline->decoder, index_epoch_of(timeline->index, last),
			    lookup->parts | DECODED_STEPS, &lookup->wanted);
	if (last - epoch->n < epoch->step_count) {
		lookup->tid = epoch->actors[epoch->steps[last - epoch->n].actor].tid;
		lookup->since = epoch->actors[epoch->steps[last - epoch->n].actor].since;
	}
}

static void finish(struct memory_window *window)
{
	memset(window->counts, 0, sizeof(window->counts));
	for (size_t i = 0; i < window->size; i++) {
		const uint8_t state = window->states[i] & STATE_MASK;

		if (window->pasts && window->states[i] & IS_RACED)
			window->pasts[i] = BYTE_HAS_CHANGED;
		window->states[i] = window->states[i] & IS_RACED ? MIN(state, BYTE_STALE) : state;
		window->bytes[i] = state ? window->bytes[i] : 0;
		window->counts[window->states[i]]++;
	}
}

int memory_at(struct timeline *timeline, uint64_t n, struct memory_window *windows, size_t count)
{
	struct lookup lookup = { timeline,
				 n,
				 ANY_THREAD,
				 NOT_CONCURRENT,
				 index_epoch_of(timeline->index, n),
				 windows,
				 count,
				 .parts = DECODED_EFFECTS,
				 .shows = TOUCHES(READ) | TOUCHES(SHOWN) };

	begin(&lookup);
	if (lookup.wanted.count) {
		look_back(&lookup);
		look_ahead(&lookup);
	}
	for (size_t i = 0; i < count; i++)
		finish(&windows[i]);
	ranges_free(&lookup.wanted);
	return timeline_has_failed(timeline) ? -1 : 0;
}
