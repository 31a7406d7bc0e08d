// SPDX-License-Identifier: MIT
/* The next or the previous run of a pc, or access to memory. */
#include <sys/param.h>

#include "state/timeline.h"
#include "state/touches.h"

/* Epochs are marked this many at a time at first, and eight times as many in each further round. */
#define FIRST_REACH 64

static void mark_ranges(struct timeline *timeline, const struct ranges *ranges, unsigned int kinds,
			uint32_t first, uint32_t past)
{
	for (const struct range *range = ranges->list;
	     ranges->count && range < ranges->list + ranges->count; range++)
		touches_mark(timeline->tables,
			     &(struct touch_query){ kinds, range->start, range->end, first, past },
			     timeline->marks);
}

static bool is_candidate(const struct timeline_query *query, uint64_t n, uint64_t tid)
{
	return n >= query->first && n < query->end &&
	       (query->tid == ANY_THREAD || query->tid == tid);
}

static bool find_run(const struct decoded_epoch *epoch, const struct timeline_query *query,
		     struct timeline_hit *hit)
{
	const size_t first = query->first > epoch->n ? query->first - epoch->n : 0;
	const size_t end =
		query->end > epoch->n ? MIN(query->end - epoch->n, epoch->step_count) : 0;

	for (size_t i = first; i < end; i++) {
		const size_t at = query->backwards ? end - 1 - (i - first) : i;
		const struct decoded_step *step = &epoch->steps[at];
		const uint64_t tid = epoch->actors[step->actor].tid;

		if (ranges_get(&query->runs, step->pc) && is_candidate(query, epoch->n + at, tid)) {
			*hit = (struct timeline_hit){ epoch->n + at, tid, step->pc,
						      .kind = HIT_RUN };
			return true;
		}
	}
	return false;
}

/* What the .meta tells before an instruction belongs to the one before. */
static bool find_access(const struct decoded_epoch *epoch, const struct timeline_query *query,
			struct timeline_hit *hit)
{
	for (size_t i = 0; i < epoch->effect_count; i++) {
		const struct decoded_effect *effect =
			&epoch->effects[query->backwards ? epoch->effect_count - 1 - i : i];
		const bool is_write = effect->kind == EFFECT_WRITE;
		const uint64_t n = epoch->n + effect->moment - 1;
		const uint64_t tid = epoch->actors[effect->actor].tid;
		struct range found;

		if (!is_candidate(query, n, tid) ||
		    (!is_write && !(effect->flags & EFFECT_IS_READ)))
			continue;
		found = ranges_first_in(is_write ? &query->writes : &query->reads, effect->start,
					effect->end);
		if (!found.value)
			continue;
		*hit = (struct timeline_hit){ n, tid, found.start, is_write ? HIT_WRITE : HIT_READ,
					      is_write && !effect->value &&
						      !(effect->flags & EFFECT_IS_UNLOADED) };
		return true;
	}
	return false;
}

/* Within an instruction, its run comes before its accesses. */
static bool find_in_epoch(struct timeline *timeline, uint32_t number,
			  const struct timeline_query *query, struct timeline_hit *hit)
{
	const bool wants_accesses = query->reads.count || query->writes.count;
	const struct decoded_epoch *epoch = decoder_get(
		timeline->decoder, number,
		(query->runs.count ? DECODED_STEPS : 0) | (wants_accesses ? DECODED_EFFECTS : 0),
		NULL);
	const bool has_run = query->runs.count && find_run(epoch, query, hit);
	struct timeline_hit access;

	if (!wants_accesses || !find_access(epoch, query, &access))
		return has_run;
	if (!has_run || (access.n >= hit->n) == query->backwards)
		*hit = access;
	return true;
}

static bool gives_up(struct timeline *timeline)
{
	return timeline->has_given_up |=
	       timeline_has_failed(timeline) ||
	       (timeline->is_cancelled && timeline->is_cancelled(timeline->context));
}

bool timeline_find(struct timeline *timeline, const struct timeline_query *query,
		   struct timeline_hit *hit)
{
	const uint32_t lowest = index_epoch_of(timeline->index, query->first);
	const uint32_t past = index_epoch_of(timeline->index, query->end) + 1;
	uint64_t left = query->first < query->end ? past - lowest : 0;
	bool is_found = false, is_over = false;

	for (uint64_t reach = FIRST_REACH, size; left && !is_over; reach *= 8, left -= size) {
		const uint32_t first =
			query->backwards ? lowest + left - MIN(reach, left) : past - left;

		size = MIN(reach, left);
		mark_ranges(timeline, &query->runs, TOUCHES(RUN), first, first + size);
		mark_ranges(timeline, &query->reads, TOUCHES(READ) | TOUCHES(BLIND_READ), first,
			    first + size);
		mark_ranges(timeline, &query->writes, TOUCHES(WRITE), first, first + size);
		for (uint32_t i = 0; i < size && !is_over; i++) {
			const uint32_t number = first + (query->backwards ? size - 1 - i : i);

			if (!timeline->marks[number])
				continue;
			is_found = find_in_epoch(timeline, number, query, hit);
			is_over = is_found || gives_up(timeline);
		}
		memset(timeline->marks + first, false, size);
	}
	return is_found;
}

uint64_t timeline_last_gap(struct timeline *timeline, uint64_t first, uint64_t last)
{
	const struct index_file *index = timeline->index;

	for (uint32_t number = index_epoch_of(index, last) + 1;
	     number-- && index_epoch_end(index, number) >= first;) {
		const struct decoded_epoch *epoch;

		if (!(index->epochs[number].flags & EPOCH_HAS_GAP))
			continue;
		epoch = decoder_get(timeline->decoder, number, DECODED_EFFECTS, NULL);
		for (size_t i = epoch->effect_count; i--;) {
			const struct decoded_effect *effect = &epoch->effects[i];
			const uint64_t moment = epoch->n + effect->moment;

			if (effect->kind != EFFECT_WRITE && moment >= first && moment <= last &&
			    effect->end - effect->start >= TIPTOE_ALL_MEMORY)
				return moment;
		}
	}
	return NO_MOMENT;
}
