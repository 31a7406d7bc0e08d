// SPDX-License-Identifier: MIT
#include "state/decoded.h"

#include <stdlib.h>

#include "qbdt_util.h"
#include "state/staleness.h"
#include "trace/index/index_reader.h"

#define CACHED_EPOCHS 12
#define STEPS_PER_KEY 64
#define MAX_KEPT_VALUES (4 << 20)

struct decoder {
	struct cursor *cursor;
	struct staleness *staleness;
	struct decoded_epoch epochs[CACHED_EPOCHS];
	uint64_t uses;
	bool has_failed;

	/* Of the item at hand. */
	struct decoded_epoch *epoch;
	struct decoded_effect like;
	bool is_anchored;
};

struct decoder *decoder_create(struct cursor *cursor)
{
	struct decoder *decoder = xcalloc(1, sizeof(*decoder));

	decoder->cursor = cursor;
	decoder->staleness = staleness_create(cursor);
	return decoder;
}

void decoder_destroy(struct decoder *decoder)
{
	for (struct decoded_epoch *epoch = decoder->epochs; epoch < decoder->epochs + CACHED_EPOCHS;
	     epoch++) {
		free(epoch->steps);
		free(epoch->effects);
		free(epoch->actors);
		free(epoch->records.data);
		free(epoch->values.data);
	}
	staleness_destroy(decoder->staleness);
	free(decoder);
}

bool decoder_has_failed(const struct decoder *decoder)
{
	return decoder->has_failed || index_reader_has_failed(cursor_index_tables(decoder->cursor));
}

static unsigned int flags_of_line(const struct meta_event *line, const struct effect *effect,
				  const struct ranges *wanted)
{
	if (line->type == META_WRITE && effect->kind == EFFECT_WRITE &&
	    !ranges_overlap(wanted, effect->addr, range_end(effect->addr, effect->size)))
		return EFFECT_IS_UNLOADED;
	if (line->type == META_CLOBBER && line->cause == META_CAUSE_MAPPING)
		return EFFECT_MAPS;
	return line->type == META_VOLATILE ? EFFECT_MAKES_VOLATILE : 0;
}

static void add_effect(void *context, const struct cursor_item *item, const struct effect *effect)
{
	struct decoder *decoder = context;
	struct decoded_epoch *epoch = decoder->epoch;
	const struct ranges *wanted = decoder->cursor->wanted_values;
	const struct range range = effect_range(effect);
	struct decoded_effect *added;

	if (epoch->effect_count == epoch->effect_capacity)
		epoch->effects = xgrow(epoch->effects, &epoch->effect_capacity,
				       epoch->effect_count + 1, sizeof(*added));
	added = &epoch->effects[epoch->effect_count++];
	*added = decoder->like;
	added->start = range.start;
	added->end = range.end;
	added->kind = effect->kind;
	added->flags |= (effect->is_nearby ? EFFECT_IS_NEARBY : 0) |
			(effect->is_read ? EFFECT_IS_READ : 0) |
			(item->event ? flags_of_line(item->event, effect, wanted) : 0);
	if (effect->kind == EFFECT_IMAGE && !ranges_overlap(wanted, range.start, range.end)) {
		added->flags |= EFFECT_IS_UNLOADED;
	} else if (effect->value) {
		added->value = epoch->values.size + 1;
		bytes_append(&epoch->values, effect->value, effect->size);
	}
	epoch->has_unloaded |= added->flags & EFFECT_IS_UNLOADED;
}

static void add_blind_reads(struct decoder *decoder, const struct cursor_item *item)
{
	const struct qbdt_inst *inst = &item->record->inst;

	for (const struct qbdt_access *access = inst->accesses;
	     access < inst->accesses + inst->access_count; access++)
		if (access->direction & QBDT_READ &&
		    !(access->direction == QBDT_READ ? access->value : access->old_value))
			add_effect(decoder, item,
				   &(struct effect){ EFFECT_SEEN,
						     access->addr &
							     decoder->cursor->arch->address_mask,
						     access->size, .is_read = true });
}

static void take_effects(struct decoder *decoder, const struct cursor_item *item)
{
	const struct qbdt_record *record = item->record;
	const uint32_t moment = cursor_item_n(item) - decoder->epoch->n;
	/* A system call's record comes ahead of its instruction, but has not run yet. */
	const bool is_own = record && (record->kind == QBDT_INST ||
				       (record->kind == QBDT_SVC && !item->syscall->is_alone));

	if (is_own || moment >= decoder->like.moment) {
		decoder->like.moment = moment + is_own;
		decoder->like.flags = is_own ? EFFECT_IS_OWN : 0;
	}
	decoder->like.flags |= item->meta_covers ? EFFECT_IS_COVERED : 0;
	decoder->like.flags |= is_own ? EFFECT_IS_CODE : 0;
	if (decoder->epoch->parts & DECODED_CODE || (record && record->kind == QBDT_CODE))
		staleness_visit_code(decoder->staleness, item, add_effect, decoder);
	decoder->like.flags &= ~EFFECT_IS_CODE;
	if (cursor_item_inst(item))
		add_blind_reads(decoder, item);
	/* Until here, they may have written what is read later. */
	if (!record && item->event->type == META_UNRECORDED_THREADS_END)
		add_effect(decoder, item,
			   &(struct effect){ .kind = EFFECT_STALE, .size = TIPTOE_ALL_MEMORY });
	staleness_visit(decoder->staleness, item, add_effect, decoder);
}

static void add_step(struct decoder *decoder, const struct cursor_item *item)
{
	struct decoded_epoch *epoch = decoder->epoch;
	const struct decoded_step *last =
		epoch->step_count ? &epoch->steps[epoch->step_count - 1] : NULL;
	const bool follows = last && last->actor == decoder->like.actor && !decoder->is_anchored;
	const struct decoded_step step = {
		item->record->pc,    epoch->records.size,
		decoder->like.actor, follows ? (last->since_key + 1) % STEPS_PER_KEY : 0,
		item->discont,	     item->undecoded
	};

	if (!last || epoch->step_count == epoch->step_capacity)
		epoch->steps = xgrow(epoch->steps, &epoch->step_capacity, epoch->step_count + 1,
				     sizeof(step));
	epoch->steps[epoch->step_count++] = step;
	record_pack(&epoch->records, item->record, PACK_VALUES | (step.since_key ? 0 : PACK_STATE));
	decoder->is_anchored = false;
}

static void note_actor(struct decoder *decoder, const struct cursor_item *item)
{
	struct decoded_epoch *epoch = decoder->epoch;
	const struct decoded_actor *last = &epoch->actors[decoder->like.actor];

	if (!item->thread || (last->tid == item->thread->tid && last->since == item->since))
		return;
	decoder->like.actor = epoch->actor_count;
	ARRAY_ADD(epoch->actors, epoch->actor_count, epoch->actor_capacity) =
		(struct decoded_actor){ item->thread->tid, item->since };
}

static void check_end(struct decoder *decoder, uint32_t number)
{
	const struct cursor *cursor = decoder->cursor;

	if (cursor_tell(cursor) == index_epoch_end(cursor->index, number))
		return;
	if (!decoder_has_failed(decoder)) {
		report_error("%s has changed while it was being read", cursor->trace->path);
		report_hint("run the command again");
	}
	decoder->has_failed = true;
}

static void decode(struct decoder *decoder, struct decoded_epoch *epoch)
{
	struct cursor *cursor = decoder->cursor;
	const struct cursor_item *item;

	epoch->n = cursor->index->epochs[epoch->number].n;
	epoch->step_count = epoch->effect_count = epoch->actor_count = 0;
	if (epoch->values.capacity > MAX_KEPT_VALUES) {
		free(epoch->values.data);
		epoch->values = (struct bytes){};
	}
	epoch->records.size = epoch->values.size = 0;
	epoch->has_unloaded = false;
	ARRAY_ADD(epoch->actors, epoch->actor_count, epoch->actor_capacity) =
		(struct decoded_actor){ 0, NOT_CONCURRENT };
	decoder->epoch = epoch;
	decoder->like = (struct decoded_effect){};
	cursor_enter_epoch(cursor, epoch->number);
	while ((item = cursor_next_in_epoch(cursor))) {
		note_actor(decoder, item);
		if (epoch->parts & DECODED_EFFECTS)
			take_effects(decoder, item);
		if (!(epoch->parts & DECODED_STEPS) || !item->record)
			continue;
		decoder->is_anchored |= item->record->kind == QBDT_ANCHOR;
		if (item->record->kind == QBDT_INST)
			add_step(decoder, item);
	}
	check_end(decoder, epoch->number);
}

static bool lacks_values(const struct decoded_epoch *epoch, const struct ranges *wanted)
{
	for (size_t i = 0; epoch->has_unloaded && wanted->count && i < epoch->effect_count; i++)
		if (epoch->effects[i].flags & EFFECT_IS_UNLOADED &&
		    ranges_overlap(wanted, epoch->effects[i].start, epoch->effects[i].end))
			return true;
	return false;
}

/* The one that has it, or else the one to be replaced: the largest by far, or the oldest. */
static struct decoded_epoch *find_slot(struct decoder *decoder, uint32_t number)
{
	struct decoded_epoch *slot = decoder->epochs;

	for (struct decoded_epoch *epoch = slot; epoch < decoder->epochs + CACHED_EPOCHS; epoch++) {
		if (epoch->parts && epoch->number == number)
			return epoch;
		if (slot->values.capacity <= MAX_KEPT_VALUES &&
		    (epoch->last_use < slot->last_use || epoch->values.capacity > MAX_KEPT_VALUES))
			slot = epoch;
	}
	slot->parts = 0;
	slot->number = number;
	return slot;
}

const struct decoded_epoch *decoder_get(struct decoder *decoder, uint32_t number,
					unsigned int parts, const struct ranges *wanted)
{
	static const struct ranges nothing;
	struct decoded_epoch *epoch = find_slot(decoder, number);

	wanted = wanted ?: &nothing;
	epoch->last_use = ++decoder->uses;
	if (parts & ~epoch->parts || lacks_values(epoch, wanted)) {
		epoch->parts |= parts;
		decoder->cursor->wanted_values = wanted;
		decode(decoder, epoch);
		decoder->cursor->wanted_values = NULL;
	}
	return epoch;
}

void decoded_unpack(const struct decoded_epoch *epoch, size_t index, struct unpacked_record *to)
{
	const size_t key = index - epoch->steps[index].since_key;
	struct bytes_view view = bytes_view_of(&epoch->records);

	bytes_take(&view, epoch->steps[key].offset);
	record_unpack(&view, to);
	for (size_t i = key; i < index; i++) {
		qbdt_apply_inst(&to->before, &to->record.inst);
		record_unpack(&view, to);
	}
	to->record.before = &to->before;
}
