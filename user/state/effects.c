// SPDX-License-Identifier: MIT
#include "state/effects.h"

#include <stdlib.h>

#include "util/alloc.h"
#include "util/text.h"

struct visit {
	const struct cursor *cursor;
	const struct cursor_item *item;
	effect_visitor *visitor;
	void *context;
};

static void tell(const struct visit *visit, enum effect_kind kind, uint64_t addr, uint64_t size,
		 const void *value)
{
	const struct effect effect = { .kind = kind,
				       .addr = addr & visit->cursor->arch->address_mask,
				       .size = size,
				       .value = value };

	visit->visitor(visit->context, visit->item, &effect);
}

static void tell_anything(const struct visit *visit)
{
	tell(visit, EFFECT_ANYTHING, 0, 0, NULL);
}

static void tell_unknown(const struct visit *visit, uint64_t addr, uint64_t size)
{
	if (!addr && size >= TIPTOE_ALL_MEMORY)
		tell_anything(visit);
	else
		tell(visit, EFFECT_WRITE, addr, size, NULL);
}

static void visit_inst(const struct visit *visit, const struct qbdt_inst *inst)
{
	const uint64_t mask = visit->cursor->arch->address_mask;
	const struct memory_word *words = visit->item->words;

	if (visit->item->undecoded)
		tell_anything(visit);
	for (size_t i = 0; words && i < inst->access_count; i++)
		visit->visitor(visit->context, visit->item,
			       &(struct effect){ .kind = EFFECT_SEEN,
						 .addr = words[i].addr,
						 .size = visit->cursor->arch->word_size,
						 .value = (const uint8_t *)&words[i].before,
						 .is_nearby = true });
	for (size_t i = 0; i < inst->access_count; i++) {
		const struct qbdt_access *access = &inst->accesses[i];
		const void *seen =
			access->direction == QBDT_READ ? access->value : access->old_value;

		if (seen)
			visit->visitor(
				visit->context, visit->item,
				&(struct effect){ EFFECT_SEEN, access->addr & mask, access->size,
						  seen, .is_read = access->direction & QBDT_READ });
		if (access->direction & QBDT_WRITE && access->size_is_minimum)
			tell_anything(visit);
		if (access->direction & QBDT_WRITE)
			tell(visit, EFFECT_WRITE, access->addr, access->size, access->value);
	}
}

static void visit_record(const struct visit *visit, const struct qbdt_record *record)
{
	const struct cursor_item *item = visit->item;

	if (record->kind == QBDT_INST) {
		visit_inst(visit, &record->inst);
	} else if (record->kind == QBDT_SVC) {
		if (!item->syscall->type || item->syscall->is_undescribed)
			tell_anything(visit);
	} else if (record->kind == QBDT_EVENT) {
		if (record->event.type >= QBDT_XFER_CALL &&
		    !(visit->cursor->trace->follows_outside && item->meta_covers))
			tell_anything(visit);
	} else if (record->kind == QBDT_IMAGE) {
		tell(visit, EFFECT_IMAGE, record->image.addr, record->image.contents.size,
		     record->image.contents.data);
	}
}

static void visit_write(const struct visit *visit, const struct meta_event *event)
{
	const struct ranges *wanted = visit->cursor->wanted_values;
	uint64_t addr = event->write.addr & visit->cursor->arch->address_mask;
	size_t size = meta_written_size(event);
	uint8_t *bytes = !wanted || ranges_overlap(wanted, addr, range_end(addr, size)) ?
				 meta_written_bytes(event, &size) :
				 NULL;

	tell(visit, EFFECT_WRITE, addr, size, bytes);
	free(bytes);
}

static void visit_event(const struct visit *visit, const struct meta_event *event)
{
	const uint64_t addr = event->region.addr, size = event->region.size;

	switch (event->type) {
	case META_RESUME:
		if (event->resume.causes &
		    (RESUME_DEBUGGER | RESUME_DEBUGGER_STEPS | RESUME_UNSTEPPED))
			tell_anything(visit);
		break;
	case META_WRITE:
		visit_write(visit, event);
		break;
	case META_CLOBBER:
		tell_unknown(visit, addr, size);
		if (event->cause == META_CAUSE_MAPPING)
			tell(visit, EFFECT_NOT_VOLATILE, addr, size, NULL);
		break;
	case META_VOLATILE:
		tell_unknown(visit, addr, size);
		tell(visit, EFFECT_VOLATILE, addr, size, NULL);
		break;
	default:
		break;
	}
}

void effects_visit_code(const struct cursor *cursor, const struct cursor_item *item,
			effect_visitor *visit, void *context)
{
	const struct qbdt_record *record = item->record;
	struct qbdt_bytes code;

	if (!record ||
	    record->kind != (effects_code_is_exact(cursor->trace) ? QBDT_INST : QBDT_CODE))
		return;
	code = record->kind == QBDT_CODE ?
		       record->code :
		       (struct qbdt_bytes){ record->inst.code, record->inst.code_size };
	if (code.size)
		visit(context, item,
		      &(struct effect){ EFFECT_SEEN, record->pc, code.size, .value = code.data });
}

void effects_visit_kernel_reads(const struct cursor *cursor, const struct cursor_item *item,
				effect_visitor *visit, void *context)
{
	const struct visit state = { cursor, item, visit, context };
	const struct qbdt_inst *inst = cursor_item_inst(item);
	const struct meta_strings *strings = &item->syscall->strings;
	const bool is_call = inst ? inst->svc != NULL : item->syscall->is_alone;
	uint8_t *bytes;
	size_t size;

	if (item->event && item->event->type == META_READ &&
	    (bytes = meta_written_bytes(item->event, &size))) {
		tell(&state, EFFECT_SEEN, item->event->write.addr, size, bytes);
		free(bytes);
	}
	for (size_t i = 0; is_call && i < strings->count; i++) {
		const struct qbdt_svc *svc = inst ? inst->svc : &item->record->svc;

		bytes = (uint8_t *)text_unescape(xstrdup(strings->list[i].text), &size);
		tell(&state, EFFECT_SEEN, svc->args[strings->list[i].arg % QBDT_SVC_ARGS],
		     size + !strings->list[i].is_truncated, bytes);
		free(bytes);
	}
}

void effects_visit(const struct cursor *cursor, const struct cursor_item *item,
		   effect_visitor *visit, void *context)
{
	const struct visit state = { cursor, item, visit, context };

	if (item->record)
		visit_record(&state, item->record);
	else
		visit_event(&state, item->event);
}
