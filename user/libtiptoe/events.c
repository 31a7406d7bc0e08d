// SPDX-License-Identifier: MIT
#include "libtiptoe/events.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "arch/disassemble.h"
#include "qbdt_util.h"
#include "util/alloc.h"

/* The events of one record. What costs time is filled in only once a hook wants one of them. */
struct batch {
	struct events *events;
	const struct events_origin *origin;
	const struct qbdt_inst *inst; /* or NULL */
	struct tiptoe_event shared;
	bool is_described;
	struct qbdt_state before, after;
};

static void batch_begin(struct batch *batch, struct events *events,
			const struct events_origin *origin, uint64_t pc)
{
	batch->events = events;
	batch->origin = origin;
	batch->inst = NULL;
	batch->is_described = false;
	batch->shared = (struct tiptoe_event){ .arch = events->arch->qbdt_id,
					       .pid = origin->pid,
					       .tid = origin->tid,
					       .n = origin->n,
					       .pc = pc };
}

static void describe_instruction(struct batch *batch)
{
	const struct qbdt_inst *inst = batch->inst;
	struct tiptoe_event *event = &batch->shared;
	const struct disassembly *text;

	if (batch->origin->before) {
		batch->before = batch->after = *batch->origin->before;
		qbdt_apply_inst(&batch->after, inst);
		for (size_t slot = 0; slot < QBDT_MAX_SLOTS; slot++)
			if (!batch->events->arch->reg_names[slot])
				batch->before.regs[slot] = batch->after.regs[slot] = 0;
		event->before = &batch->before;
		event->after = &batch->after;
	}
	if (!inst->code_size)
		return;
	text = disassemble(batch->events->disassembler, inst->pc, inst->code, inst->code_size);
	event->code = inst->code;
	event->code_size = inst->code_size;
	event->mnemonic = text->mnemonic;
	event->operands = text->operands;
}

static void describe(struct batch *batch)
{
	if (batch->is_described)
		return;
	batch->is_described = true;
	batch->origin->locate(batch->origin->code, &batch->shared);
	if (batch->inst)
		describe_instruction(batch);
}

static bool overlaps(uint64_t start, uint64_t end, uint64_t addr, uint64_t size)
{
	return (!end || addr < end) && (addr >= start || start - addr < size);
}

/* All filters but the mnemonic, which costs more. */
static bool wants(const struct tiptoe_hook *hook, const struct tiptoe_event *event,
		  uint64_t address_mask)
{
	return hook->events & event->kind &&
	       overlaps(hook->code_start, hook->code_end, event->pc, 1) &&
	       (!(event->kind & (TIPTOE_EVENT_READ | TIPTOE_EVENT_WRITE)) ||
		overlaps(hook->data_start & address_mask, hook->data_end & address_mask,
			 event->addr & address_mask, event->size));
}

static bool wants_mnemonic(const struct tiptoe_hook *hook, const struct tiptoe_event *event)
{
	return !hook->mnemonic ||
	       (event->mnemonic && !fnmatch(hook->mnemonic, event->mnemonic, FNM_CASEFOLD));
}

static void emit(struct batch *batch, enum tiptoe_event_kind kind)
{
	struct events *events = batch->events;
	const struct tiptoe_observer *observer = events->observer;

	batch->shared.kind = kind;
	for (size_t i = 0; i < observer->count && !events->has_ended; i++) {
		if (!wants(&observer->hooks[i], &batch->shared, events->arch->address_mask))
			continue;
		describe(batch);
		if (wants_mnemonic(&observer->hooks[i], &batch->shared))
			events->has_ended =
				events->deliver(events, i, &batch->shared) != TIPTOE_CONTINUE;
	}
}

/* In the pieces that a file has, so that a live recording gives the same. */
static void emit_access(struct batch *batch, enum tiptoe_event_kind kind, uint64_t addr,
			const uint8_t *value, uint64_t size)
{
	struct tiptoe_event *event = &batch->shared;

	if (!(batch->events->observer->events & kind))
		return;
	for (uint64_t at = 0; at < size; at += event->size) {
		event->addr = addr + at;
		event->size = value ? MIN(size - at, QBDT_ENTRY_BYTES) : size;
		event->value = value ? value + at : NULL;
		emit(batch, kind);
	}
	event->addr = event->size = 0;
	event->value = NULL;
}

static void emit_syscall(struct batch *batch, const struct qbdt_svc *svc)
{
	const struct arch_syscall *known =
		batch->events->is_darwin ? NULL : arch_syscall(batch->events->arch, svc->number);
	struct tiptoe_event *event = &batch->shared;

	event->name = known ? known->name : NULL;
	event->number = svc->number;
	event->arg_count = known ? strlen(known->args) : QBDT_SVC_ARGS;
	memcpy(event->args, svc->args, sizeof(svc->args));
	event->has_result = !!batch->origin->result;
	event->result = event->has_result ? *batch->origin->result : 0;
	emit(batch, TIPTOE_EVENT_SYSCALL);
}

static bool goes_straight_on(const struct events_thread *thread, uint64_t pc)
{
	return thread->is_in_block && (pc == thread->last_pc + thread->last_size ||
				       (thread->may_repeat && pc == thread->last_pc));
}

static void emit_instruction(struct batch *batch, const struct qbdt_inst *inst)
{
	struct events_thread *thread = batch->origin->thread;
	enum control_kind control =
		batch->events->arch->control(inst->pc, inst->code, inst->code_size).kind;
	bool is_branch =
		control != CONTROL_NONE && control != CONTROL_SYSCALL && control != CONTROL_REPEAT;

	batch->inst = inst;
	if (!goes_straight_on(thread, inst->pc))
		emit(batch, TIPTOE_EVENT_BLOCK_ENTRY);
	*thread = (struct events_thread){ inst->pc, inst->code_size, !is_branch,
					  control == CONTROL_REPEAT };
	emit(batch, TIPTOE_EVENT_INSTRUCTION);
	for (size_t i = 0; i < inst->access_count; i++) {
		const struct qbdt_access *access = &inst->accesses[i];

		if (access->direction & QBDT_READ)
			emit_access(batch, TIPTOE_EVENT_READ, access->addr, access->value,
				    access->size);
		if (access->direction & QBDT_WRITE)
			emit_access(batch, TIPTOE_EVENT_WRITE, access->addr, access->value,
				    access->size);
	}
	if (inst->svc)
		emit_syscall(batch, inst->svc);
	else if (is_branch)
		emit(batch, TIPTOE_EVENT_BLOCK_EXIT);
}

static void emit_library_call(struct batch *batch, const struct qbdt_call *call)
{
	struct tiptoe_event *event = &batch->shared;
	char *strings[TIPTOE_EVENT_ARGS] = {};

	for (size_t i = 0; i < call->string_count; i++) {
		const struct qbdt_call_string *string = &call->strings[i];

		if (!string->unreadable && string->arg < TIPTOE_EVENT_ARGS && !strings[string->arg])
			event->strings[string->arg] = strings[string->arg] =
				xasprintf("%.*s", (int)MIN(string->text.size, UINT8_MAX),
					  (const char *)string->text.data);
	}
	event->name = batch->origin->callee;
	event->addr = call->callee;
	event->arg_count = MIN(call->arg_count, TIPTOE_EVENT_ARGS);
	memcpy(event->args, call->args, event->arg_count * sizeof(*call->args));
	emit(batch, TIPTOE_EVENT_LIBRARY_CALL);
	for (size_t i = 0; i < TIPTOE_EVENT_ARGS; i++)
		free(strings[i]);
}

static void emit_transfer(struct batch *batch, const struct qbdt_event *transfer)
{
	bool leaves = transfer->type == QBDT_XFER_CALL;

	if (!leaves && transfer->type != QBDT_XFER_RETURN)
		return;
	batch->origin->thread->is_in_block = false;
	batch->shared.pc = leaves ? transfer->site : transfer->addr;
	batch->shared.addr = transfer->addr;
	emit(batch, leaves ? TIPTOE_EVENT_TRANSFER_CALL : TIPTOE_EVENT_TRANSFER_RETURN);
}

void events_of_record(struct events *events, const struct events_origin *origin,
		      const struct qbdt_record *record)
{
	struct batch batch;

	batch_begin(&batch, events, origin, record->pc);
	if (record->kind == QBDT_INST)
		emit_instruction(&batch, &record->inst);
	else if (record->kind == QBDT_SVC)
		emit_syscall(&batch, &record->svc);
	else if (record->kind == QBDT_CALL)
		emit_library_call(&batch, &record->call);
	else if (record->kind == QBDT_EVENT)
		emit_transfer(&batch, &record->event);
}

void events_of_write(struct events *events, const struct events_origin *origin, uint64_t addr,
		     const void *bytes, size_t size)
{
	struct batch batch;

	batch_begin(&batch, events, origin, origin->thread->last_pc);
	emit_access(&batch, TIPTOE_EVENT_WRITE, addr, bytes, size);
}
