// SPDX-License-Identifier: MIT
/* From the effects of an item to the values of memory, and to flows for what changed unrecorded. */
#include <string.h>
#include <sys/param.h>

#include "analysis/taint/steps_internal.h"
#include "state/staleness.h"
#include "util/alloc.h"

#define WORD 8
#define MAX_OUTLINED_VALUE (16 << 10)
#define MAX_RACE_NOTED (1 << 20)

/* Adds a flow for what may have happened to @size bytes. */
static void add_flow(struct steps *steps, enum flow_kind kind, enum flow_detail detail,
		     uint64_t addr, uint64_t size)
{
	struct flows *flows = &steps->flows;
	struct flow *last = flows->count ? &flows->list[flows->count - 1] : NULL;
	const size_t first = flows->count;

	if (last && last->kind == kind && last->detail == detail &&
	    last->to + last->size == memory_loc(addr)) {
		last->size += size;
		return;
	}
	if (kind == FLOW_COPY)
		flow_copy(flows, memory_loc(addr), memory_loc(addr), size);
	else
		flow(flows, kind, memory_loc(addr), size,
		     detail == DETAIL_GAP ? steps->last_gap : 0, 0);
	flows_describe(flows, first, detail);
}

/* The same for some bytes of the block that holds @addr. */
static void add_flows(struct steps *steps, enum flow_kind kind, enum flow_detail detail,
		      uint64_t addr, uint64_t mask)
{
	while (mask) {
		const uint64_t rest = mask & (mask + (mask & -mask));

		add_flow(steps, kind, detail,
			 addr - addr % RADIX_PAGE_BYTES + __builtin_ctzll(mask),
			 __builtin_popcountll(mask ^ rest));
		mask = rest;
	}
}

/* The bytes of one word have most likely changed together. */
static uint64_t changed_words(struct value_block *block, uint64_t mask, const uint8_t *value)
{
	uint64_t changed = 0;

	for (uint64_t rest = mask & block->known; rest; rest &= rest - 1) {
		const unsigned int i = __builtin_ctzll(rest);

		if (block->bytes[i] != value[i - __builtin_ctzll(mask)]) {
			changed |= UINT64_C(0xff) << (i - i % WORD);
			block->pointers[i / WORD] = 0;
		}
	}
	return changed & mask;
}

static bool maps_file(const struct steps *steps, uint64_t addr)
{
	const struct data_mapping *mapping = mappings_at(&steps->mappings, addr, NULL);

	return mapping && mapping->data.file && !steps->others_run;
}

static void read_block(struct steps *steps, uint64_t addr, uint64_t size, const uint8_t *value,
		       enum flow_detail cause)
{
	struct value_block *block = values_block(steps->values, addr);
	const uint64_t mask = radix_mask(addr, addr + size - 1);
	uint8_t *bytes = block->bytes + addr % RADIX_PAGE_BYTES;
	uint64_t changed, stale;

	if (value && !(mask & ~(block->known & block->fresh)) && !memcmp(bytes, value, size))
		return;
	changed = value ? changed_words(block, mask, value) : 0;
	stale = (changed ? mask : mask & ~block->fresh) & ~changed;
	if (cause != DETAIL_RACE) {
		/* Whoever has written a file, what is read from its mapping is still its data. */
		const uint64_t confirmed = cause == DETAIL_STALE && maps_file(steps, addr) ?
						   UINT64_MAX :
					   value ? block->known :
						   0;

		add_flows(steps, FLOW_UNRECORDED, DETAIL_CHANGED, addr, changed);
		add_flows(steps, FLOW_UNRECORDED, cause, addr, stale & ~confirmed);
		add_flows(steps, FLOW_COPY, DETAIL_UNCERTAIN, addr, stale & confirmed);
	}
	if (value && !(mask & ~block->fresh) && program_image_holds(&steps->image, addr) &&
	    !values_were_written(steps->values, block, addr, mask))
		program_image_read(&steps->image, addr, size, value);
	if (value) {
		memcpy(bytes, value, size);
		block->known |= mask;
		block->fresh |= mask;
	}
}

static void read_memory(struct steps *steps, uint64_t addr, uint64_t size, const uint8_t *value,
			enum flow_detail cause)
{
	for (uint64_t first = addr, end = range_end(addr, size), last; first < end;
	     first = last + 1) {
		last = radix_last(first, end);
		read_block(steps, first, last - first + 1, value ? value + (first - addr) : NULL,
			   cause);
	}
}

static void make_stale(struct steps *steps, const struct cursor_item *item,
		       const struct effect *effect)
{
	const uint64_t end = effect->addr + MIN(effect->size, MAX_RACE_NOTED);

	if (effect->size >= TIPTOE_ALL_MEMORY)
		values_gap(steps->values, false);
	else
		values_make_stale(steps->values, effect->addr, effect->size);
	if (!effect->is_race)
		return;
	add_flow(steps, FLOW_UNRECORDED, DETAIL_RACE, effect->addr, effect->size);
	for (uint64_t addr = effect->addr; addr < end; addr = radix_last(addr, end) + 1) {
		struct value_block *block = values_block(steps->values, addr);

		block->raced |= radix_mask(addr, radix_last(addr, end));
		block->raced_n = cursor_item_n(item);
	}
}

/* What is stale at a read is told just before it. */
static void take_read(struct steps *steps, const struct cursor_item *item,
		      const struct effect *read)
{
	enum flow_detail cause = DETAIL_GAP;
	uint64_t raced = 0;

	for (size_t i = steps->effects_before_read; i < steps->effect_count; i++) {
		const struct effect *stale = &steps->effects[i];

		if (stale->kind != EFFECT_STALE || stale->addr - read->addr >= read->size)
			continue;
		make_stale(steps, item, stale);
		raced += stale->is_race ? stale->size : 0;
		cause = DETAIL_STALE;
	}
	steps->effects_before_read = steps->effect_count;
	read_memory(steps, read->addr, read->size, read->value,
		    raced == read->size ? DETAIL_RACE : cause);
}

static void take_gap(struct steps *steps, const struct cursor_item *item)
{
	const struct qbdt_record *record = item->record;
	const struct qbdt_svc *svc = !record		       ? NULL :
				     record->kind == QBDT_SVC  ? &record->svc :
				     record->kind == QBDT_INST ? record->inst.svc :
								 NULL;
	const bool is_one_instruction = svc || (record && record->kind == QBDT_INST);

	values_gap(steps->values,
		   svc ? steps_syscall_spares_read_only(steps, svc->number) : is_one_instruction);
	if (!is_one_instruction) {
		descriptors_forget(steps->descriptors);
		mappings_remove(&steps->mappings, 0, UINT64_MAX);
	}
	steps->had_gap |= !record || record->kind != QBDT_EVENT;
	steps->last_gap = cursor_item_n(item);
}

/* A read that is earlier in the file may in truth have got what this write leaves. */
static void note_earlier_reads(struct steps *steps, const struct cursor_item *item, uint64_t addr,
			       uint64_t size)
{
	for (uint64_t end = addr + MIN(size, MAX_RACE_NOTED); addr < end;
	     addr = radix_last(addr, end) + 1) {
		const struct value_block *block = values_peek(steps->values, addr);

		if (block->raced && item->since <= block->raced_n)
			add_flows(steps, FLOW_COPY, DETAIL_RACE, addr,
				  block->raced & radix_mask(addr, radix_last(addr, end)));
	}
}

/* A long copy or set has said where its bytes came from. Their values follow it at once. */
static bool is_of_long_copy(struct steps *steps, const struct cursor_item *item,
			    const struct effect *effect)
{
	struct taint_thread *thread;

	if (item->event->type != META_WRITE || !item->event->write.by.has)
		return false;
	thread = steps_thread_of(steps, item);
	if (item->event->write.by.value != thread->valueless_n || thread->is_outside ||
	    thread->enters_handler || effect->addr != thread->valueless.start ||
	    effect->addr + effect->size > thread->valueless.end)
		return false;
	thread->valueless.start += effect->size;
	return true;
}

static void note_valueless_write(struct taint_thread *thread, uint64_t n,
				 const struct effect *effect)
{
	if (thread->valueless_n != n || thread->valueless.end != effect->addr)
		thread->valueless.start = effect->addr;
	thread->valueless.end = effect->addr + effect->size;
	thread->valueless_n = n;
}

static void take_event_write(struct steps *steps, const struct cursor_item *item,
			     const struct effect *effect)
{
	const enum meta_cause cause = item->event->cause;
	uint64_t n = item->event->n;

	if (item->event->type == META_VOLATILE) {
		values_make_stale(steps->values, effect->addr, effect->size);
		return;
	}
	if (steps_take_kernel_write(steps, item, effect))
		return;
	values_write(steps->values, effect->addr, effect->size, effect->value);
	if (is_of_long_copy(steps, item, effect))
		return;
	if (cause == META_CAUSE_MAPPING)
		mappings_remove(&steps->mappings, effect->addr, effect->size);
	if (item->event->type == META_WRITE)
		n = MIN(item->event->write.by.value, n);
	if (cause == META_CAUSE_UNRECORDED)
		descriptors_forget(steps->descriptors);
	add_flow(steps, cause == META_CAUSE_SIGNAL_FRAME ? FLOW_SIGNAL : FLOW_UNRECORDED,
		 item->event->type == META_WRITE || cause == META_CAUSE_SIGNAL_FRAME ||
				 cause == META_CAUSE_MAPPING ?
			 DETAIL_NONE :
			 DETAIL_CHANGED,
		 effect->addr, effect->size);
	steps_give(steps, item, n, 0);
}

static void apply(struct steps *steps, const struct cursor_item *item, const struct effect *effect)
{
	if (effect->kind == EFFECT_ANYTHING) {
		take_gap(steps, item);
	} else if (effect->kind == EFFECT_STALE) {
		make_stale(steps, item, effect);
	} else if (item->event) {
		take_event_write(steps, item, effect);
	} else {
		values_write(steps->values, effect->addr, effect->size, effect->value);
		if (!effect->value && item->record->kind == QBDT_INST && !item->record->inst.svc)
			note_valueless_write(steps_thread_of(steps, item), item->record->n, effect);
		if (item->since != NOT_CONCURRENT)
			note_earlier_reads(steps, item, effect->addr, effect->size);
	}
	if (steps->others_run && effect->kind == EFFECT_WRITE && !effect->value)
		values_make_stale(steps->values, effect->addr, effect->size);
}

static void set_others_run(struct steps *steps, bool others_run)
{
	steps->others_run = others_run;
	descriptors_set_unrecorded_threads(steps->descriptors, others_run);
}

static void take_effect(void *context, const struct cursor_item *item, const struct effect *told)
{
	struct steps *steps = context;
	const struct range range = effect_range(told);
	const bool is_watched = range.start < steps->ahead.addr + steps->ahead.size &&
				steps->ahead.addr < range.end;
	const bool is_total = range.end - range.start >= TIPTOE_ALL_MEMORY;
	struct effect effect = *told;

	if (effect.is_nearby || (steps->skims && item->record && !is_watched && !is_total))
		return;
	effect.addr %= TAINT_MEMORY_SIZE;
	effect.size = MIN(effect.size, TAINT_MEMORY_SIZE - effect.addr);
	/* If any of it matters, the epoch is read again in full. */
	if (steps->is_outlined && !is_watched && effect.size > MAX_OUTLINED_VALUE)
		effect.value = NULL;
	if (is_watched)
		lookahead_take(&steps->ahead, steps->values, item, told);
	if (effect.kind == EFFECT_STALE && is_total && !effect.is_race)
		set_others_run(steps, true);
	if (effect.kind == EFFECT_SEEN) {
		take_read(steps, item, &effect);
	} else if (item->event || !item->thread || (effect.kind == EFFECT_STALE && is_total)) {
		apply(steps, item, &effect);
	} else {
		ARRAY_ADD(steps->effects, steps->effect_count, steps->effect_capacity) = effect;
	}
}

void steps_take_effects(struct steps *steps, const struct cursor_item *item)
{
	const struct qbdt_record *record = item->record;

	if (item->event && item->event->type == META_UNRECORDED_THREADS_END)
		set_others_run(steps, false);
	staleness_visit(steps->staleness, item, take_effect, steps);
	if (!record || record->kind != QBDT_INST || steps->skims)
		return;
	for (size_t i = 0; i < record->inst.access_count; i++) {
		const struct qbdt_access *access = &record->inst.accesses[i];

		if (access->direction == QBDT_READ && !access->value)
			read_memory(steps, access->addr % TAINT_MEMORY_SIZE, access->size, NULL,
				    DETAIL_STALE);
	}
}

void steps_apply_writes(struct steps *steps, const struct cursor_item *item)
{
	for (size_t i = 0; i < steps->effect_count; i++)
		apply(steps, item, &steps->effects[i]);
	steps->effect_count = steps->effects_before_read = 0;
}
