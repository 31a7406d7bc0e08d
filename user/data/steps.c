// SPDX-License-Identifier: MIT
#include "data/steps.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "arch/calling.h"
#include "common/alloc.h"
#include "data/model.h"
#include "data/words.h"
#include "read/effects.h"

#define MAX_IOVECS 1024
#define MSGHDR_IOV 16

/* Registers that the kernel keeps in a signal frame, which is where the handler's sp points. */
struct saved_state {
	uint64_t frame;
	struct qbdt_state state;
};

struct thread {
	bool is_known;
	uint64_t index;
	struct sve_state sve;
	bool enters_handler, leaves_handler, is_outside, was_outside;
	struct saved_state *saved; /* a ring of SAVED_STATES, once there has been a signal */
	uint64_t signals;
	uint64_t returned_frame; /* that its last rt_sigreturn took */

	/* Its last system call, whose effects may follow as events. */
	uint64_t call_n, call_pc;
	struct file_position data; /* of the next byte that it wrote, or of its mapping */
	uint64_t mapped, moved; /* the mapping's address, and how much of it mremap brought along */
};

static struct thread *thread_of(struct steps *steps, const struct replay_item *item)
{
	struct thread *thread = item->thread->data;

	if (!thread->is_known) {
		thread->is_known = true;
		thread->call_n = UINT64_MAX;
		thread->index = steps->thread_count++;
		steps->tids = xgrow(steps->tids, &steps->thread_capacity, steps->thread_count,
				    sizeof(*steps->tids));
		steps->tids[thread->index] = item->thread->tid;
	}
	return thread;
}

static void give(struct steps *steps, const struct replay_item *item, struct step step)
{
	step.thread = thread_of(steps, item)->index;
	step.flows = &steps->flows;
	if (steps->goes_on && (step.is_instruction || steps->flows.count))
		steps->goes_on = steps->visit(steps->context, &step, item);
	steps->flows.count = 0;
}

static void kernel_reads(struct steps *steps, uint64_t addr, uint64_t size)
{
	flow_mix(&steps->flows, CELL_KERNEL, 1, memory_cell(addr), MIN(size, UINT32_MAX));
}

static void kernel_reads_vector(struct steps *steps, uint64_t addr, uint64_t count, uint64_t total)
{
	uint64_t piece[2];

	for (uint64_t i = 0; i < MIN(count, MAX_IOVECS); i++) {
		if (!recent_get(steps->recent, addr + i * sizeof(piece), sizeof(piece), piece))
			return;
		kernel_reads(steps, piece[0], MIN(piece[1], total));
		total -= MIN(piece[1], total);
	}
}

/* A trace does not hold what the kernel reads, but the usual ways for data to leave are plain. */
static void kernel_inputs(struct steps *steps, const struct call *call, const uint8_t *slots)
{
	uint64_t sent = (int64_t)call->result > 0 ? call->result : 0, vector[2];
	const json_t *string;
	size_t i;

	for (i = 0; i < call->arg_count; i++)
		flow_mix(&steps->flows, CELL_KERNEL, 1, reg_cell(slots[i]), 8);
	json_array_foreach(json_object_get(call->meta, "strings"), i, string)
		kernel_reads(steps, call->args[meta_get_number(string, "arg") % QBDT_SVC_ARGS],
			     unescaped_size(meta_get_text(string, "text")));
	if (is_one_of(call->name, "write pwrite64 sendto"))
		kernel_reads(steps, call->args[1], sent);
	else if (is_one_of(call->name, "writev pwritev pwritev2"))
		kernel_reads_vector(steps, call->args[1], call->args[2], sent);
	else if (is_one_of(call->name, "connect bind"))
		kernel_reads(steps, call->args[1], (uint32_t)call->args[2]);
	else if (!strcmp(call->name, "sendmsg") &&
		 recent_get(steps->recent, call->args[1] + MSGHDR_IOV, sizeof(vector), vector))
		kernel_reads_vector(steps, vector[0], vector[1], sent);
}

static void kernel_writes(struct steps *steps, struct thread *thread, uint64_t addr, uint64_t size)
{
	flow(&steps->flows, FLOW_SYSCALL, memory_cell(addr), size, thread->data.offset,
	     thread->data.file);
	thread->data.offset += size;
}

static struct call call_of(const struct steps *steps, const struct replay_item *item,
			   const struct qbdt_svc *svc)
{
	const struct arch_syscall *known = replay_known_syscall(steps->trace, svc->number);
	struct call call = { .name = known ? known->name : "",
			     .arg_count = known ? strlen(known->args) : QBDT_SVC_ARGS,
			     .meta = item->syscall };

	memcpy(call.args, svc->args, sizeof(call.args));
	return call;
}

/* Code out of scope shares its descriptors with the code in it. */
static void untraced_system_call(struct steps *steps, const struct replay_item *item)
{
	struct call call = call_of(steps, item, &item->record->svc);

	call.result = meta_get_number(item->syscall, "result");
	if (meta_has(item->syscall, "result"))
		descriptors_follow(&steps->descriptors, &call);
}

static void system_call(struct steps *steps, const struct replay_item *item)
{
	const struct qbdt_record *record = item->record;
	const struct arch *arch = steps->trace->arch;
	struct call call = call_of(steps, item, record->inst.svc);
	struct thread *thread = thread_of(steps, item);
	struct qbdt_state after;

	model_state_after(record, &after);
	call.result = after.regs[arch->result_slot];
	kernel_inputs(steps, &call,
		      arch_syscall_is_foreign(arch, record->inst.svc->number) ?
			      arch->foreign_arg_slots :
			      arch->syscall_arg_slots);
	if (!strcmp(call.name, "rt_sigreturn")) {
		thread->returned_frame =
			record->before->regs[arch->sp_slot] - calling_of(arch, false)->pushed;
	} else {
		after.regs[arch->result_slot] = ~record->before->regs[arch->result_slot];
		model_differences(arch, record->before, &after, FLOW_SYSCALL, &steps->flows);
	}
	thread->call_n = record->n;
	thread->call_pc = record->pc;
	thread->data = descriptors_follow(&steps->descriptors, &call);
	thread->mapped = call.result;
	thread->moved = 0;
	if (!strcmp(call.name, "mremap") && (int64_t)call.result > 0) {
		thread->moved = MIN(MIN(call.args[1], call.args[2]), MEMORY_CELLS);
		flow_copy(&steps->flows, memory_cell(call.result), memory_cell(call.args[0]),
			  call.result == call.args[0] ? 0 : thread->moved);
	}
	for (size_t i = 0; i < record->inst.access_count; i++) {
		const struct qbdt_access *access = &record->inst.accesses[i];

		/* recvfrom also writes the sender's address, which is not the socket's data. */
		if (!strcmp(call.name, "recvfrom") && access->addr - call.args[1] >= call.result)
			flow_new(&steps->flows, FLOW_SYSCALL, memory_cell(access->addr),
				 access->size);
		else if (access->direction & QBDT_WRITE)
			kernel_writes(steps, thread, access->addr, access->size);
	}
}

/* What code out of scope wrote is recorded on the branch that led there. */
static void untraced_writes(struct steps *steps, const struct qbdt_inst *inst)
{
	const struct arch *arch = steps->trace->arch;
	enum control_kind kind = arch->control(inst->pc, inst->code, inst->code_size).kind;
	bool has_pushed = kind != CONTROL_CALL || !calling_of(arch, false)->pushed;

	if (kind == CONTROL_NONE || kind == CONTROL_REPEAT)
		return;
	for (size_t i = 0; i < inst->access_count; i++) {
		if (!(inst->accesses[i].direction & QBDT_WRITE))
			continue;
		if (has_pushed)
			flow_new(&steps->flows, FLOW_UNRECORDED,
				 memory_cell(inst->accesses[i].addr), inst->accesses[i].size);
		has_pushed = true;
	}
}

static void take_instruction(struct steps *steps, const struct replay_item *item, bool is_selected)
{
	const struct qbdt_record *record = item->record;
	const struct qbdt_inst *inst = &record->inst;
	const struct qbdt_access *access, *end = inst->accesses + inst->access_count;
	struct step step = { .n = record->n, .pc = record->pc, .is_selected = is_selected };

	for (access = inst->accesses; access < end; access++)
		if (access->direction & QBDT_READ)
			recent_read(steps->recent, access->addr, access->size,
				    access->direction == QBDT_READ ? access->value :
								     access->old_value,
				    &steps->flows);
	if (steps->flows.count)
		give(steps, item, step);

	thread_of(steps, item)->is_outside = false;
	step.is_instruction = true;
	step.follows_gap = steps->had_gap;
	steps->had_gap =
		item->undecoded ||
		(inst->svc && (!item->syscall || meta_get_flag(item->syscall, "undescribed")));
	step.is_unmodelled = !model_flows(steps->trace->arch, record, &thread_of(steps, item)->sve,
					  &steps->flows);
	if (inst->svc && record->before) {
		steps->flows.count = step.is_unmodelled ? 0 : steps->flows.count;
		system_call(steps, item);
	} else if (inst->access_count && steps->trace->follows_outside && !step.is_unmodelled) {
		untraced_writes(steps, inst);
	}
	give(steps, item, step);
	for (access = inst->accesses; access < end && steps->goes_on; access++)
		if (access->direction & QBDT_WRITE)
			recent_write(steps->recent, access->addr, access->size, access->value);
}

static uint64_t saved_cells(const struct thread *thread, unsigned int slot)
{
	return absolute_cell(thread->index, 0) + (slot + 1) * (uint64_t)CELL_MEMORY;
}

static void enter_handler(struct steps *steps, struct thread *thread,
			  const struct qbdt_record *record)
{
	const struct arch *arch = steps->trace->arch;
	unsigned int slot = thread->signals++ % SAVED_STATES;

	if (!thread->saved)
		thread->saved = xcalloc(SAVED_STATES, sizeof(*thread->saved));
	thread->saved[slot].frame = record->anchor->regs[arch->sp_slot];
	thread->saved[slot].state = *record->before;
	flow_copy(&steps->flows, saved_cells(thread, slot), 0, CELL_MEMORY);
}

/* Returns what the registers are now, unless the handler changed them in its frame. */
static const struct qbdt_state *leave_handler(struct steps *steps, struct thread *thread,
					      const struct qbdt_record *record)
{
	for (uint64_t age = 1; age <= MIN(thread->signals, SAVED_STATES); age++) {
		unsigned int slot = (thread->signals - age) % SAVED_STATES;

		if (thread->saved[slot].frame != thread->returned_frame)
			continue;
		thread->saved[slot].frame = 0;
		thread->sve.in_use = true;
		flow_copy(&steps->flows, 0, saved_cells(thread, slot), CELL_MEMORY);
		return &thread->saved[slot].state;
	}
	flow_new(&steps->flows, FLOW_SIGNAL, 0, CELL_MEMORY);
	return record->anchor;
}

static void take_anchor(struct steps *steps, const struct replay_item *item)
{
	const struct qbdt_record *record = item->record;
	const struct arch *arch = steps->trace->arch;
	const struct qbdt_state *before = record->before;
	struct thread *thread = thread_of(steps, item);
	struct step step = { .n = record->n, .pc = record->pc };
	enum flow_kind cause =
		thread->enters_handler || thread->leaves_handler ? FLOW_SIGNAL : FLOW_UNRECORDED;
	const unsigned int fresh =
		thread->enters_handler ? calling_of(arch, false)->arg_slots[0] : arch->result_slot;

	if (before && thread->leaves_handler) {
		/* If another signal is taken at once, the trace lacks the state in between. */
		struct qbdt_record between = *record;

		between.before = before = leave_handler(steps, thread, record);
		give(steps, item, step);
		if (thread->enters_handler)
			enter_handler(steps, thread, &between);
	} else if (before && thread->enters_handler) {
		enter_handler(steps, thread, record);
	}
	if (before)
		model_differences(arch, before, record->anchor, cause, &steps->flows);
	/* A signal's number and a function's result are new, even where they equal what was there. */
	if ((thread->was_outside || thread->enters_handler) && before &&
	    before->regs[fresh] == record->anchor->regs[fresh])
		flow_new(&steps->flows, cause, reg_cell(fresh), 8);
	thread->enters_handler = thread->leaves_handler = thread->was_outside = false;
	give(steps, item, step);
}

static void take_mapping(struct steps *steps, const struct thread *thread, uint64_t addr,
			 uint64_t size)
{
	uint64_t offset = addr - thread->mapped;
	uint64_t kept = offset < thread->moved ? MIN(thread->moved - offset, size) : 0;

	flow(&steps->flows, FLOW_MAPPING, memory_cell(addr + kept), size - kept,
	     thread->data.offset + offset, thread->data.file);
}

static void take_effect(void *context, const struct replay_item *item, const struct effect *effect)
{
	struct steps *steps = context;
	struct thread *thread = thread_of(steps, item);
	const json_t *json = item->event->json;
	const char *cause = meta_get_text(json, "cause");
	struct step step = { .n = item->event->n };
	uint64_t size = MIN(effect->size, MEMORY_CELLS - effect->addr % MEMORY_CELLS);
	bool by_call = thread->call_n != UINT64_MAX;

	if (effect->kind == EFFECT_ANYTHING) {
		steps->had_gap = true;
		descriptors_forget(&steps->descriptors);
	}
	if (effect->kind != EFFECT_WRITE || item->event->type == META_VOLATILE)
		return;
	recent_write(steps->recent, effect->addr, size, effect->value);
	if (item->event->type == META_WRITE) {
		step.n = MIN(meta_get_number(json, "by"), step.n);
		by_call = step.n == thread->call_n;
	} else {
		by_call &= is_one_of(cause, "mapping discarded");
	}
	if (!by_call) {
		flow_new(&steps->flows,
			 strcmp(cause, "signal-frame") ? FLOW_UNRECORDED : FLOW_SIGNAL,
			 memory_cell(effect->addr), size);
		give(steps, item, step);
		return;
	}
	if (item->event->type == META_WRITE)
		kernel_writes(steps, thread, effect->addr, size);
	else
		take_mapping(steps, thread, effect->addr, size);
	give(steps, item, (struct step){ .n = thread->call_n, .pc = thread->call_pc });
}

static void take_event(struct steps *steps, const struct replay_item *item)
{
	struct thread *thread = thread_of(steps, item);
	const json_t *json = item->event->json;

	if (item->event->type == META_SIGNAL && meta_get_flag(json, "handled"))
		thread->enters_handler = true;
	if (item->event->type == META_RESUME && meta_lists(json, "causes", "sigreturn"))
		thread->leaves_handler = true;
	if (item->event->type == META_THREAD_END) {
		free(thread->saved);
		*thread = (struct thread){ .is_known = true,
					   .index = thread->index,
					   .call_n = UINT64_MAX };
		flow_new(&steps->flows, FLOW_UNRECORDED, 0, CELLS_PER_THREAD);
		give(steps, item, (struct step){ .n = item->event->n });
	}
	effects_visit(steps->trace, item, take_effect, steps);
}

static void take_transfer(struct steps *steps, const struct replay_item *item)
{
	struct thread *thread = thread_of(steps, item);

	thread->is_outside = item->record->event.type == QBDT_XFER_CALL;
	thread->was_outside = !thread->is_outside;
	steps->had_gap |= thread->was_outside;
	if (!steps->trace->follows_outside)
		descriptors_forget(&steps->descriptors);
}

bool steps_walk(struct steps *steps, step_visitor *visit, void *context)
{
	const struct replay_item *item;

	steps->visit = visit;
	steps->context = context;
	steps->goes_on = true;
	while (steps->goes_on && (item = replay_next(steps->trace))) {
		bool is_selected = selection_takes(&steps->selection, steps->trace, item);
		const struct qbdt_record *record = item->record;

		if (!item->thread)
			continue;
		if (!record) {
			take_event(steps, item);
		} else if (record->kind == QBDT_INST) {
			take_instruction(steps, item, is_selected);
		} else if (record->kind == QBDT_ANCHOR) {
			take_anchor(steps, item);
		} else if (record->kind == QBDT_EVENT && record->event.type >= QBDT_XFER_CALL) {
			take_transfer(steps, item);
		} else if (record->kind == QBDT_SVC && thread_of(steps, item)->is_outside) {
			untraced_system_call(steps, item);
		}
	}
	return steps->goes_on;
}

uint64_t steps_tid(const struct steps *steps, uint64_t thread)
{
	return steps->tids[thread];
}

struct steps *steps_open(const char *path, const struct selection *selection)
{
	struct replay *trace = replay_open(path, sizeof(struct thread));
	struct steps *steps;

	if (!trace)
		return NULL;
	steps = xcalloc(1, sizeof(*steps));
	steps->trace = trace;
	steps->selection = *selection;
	steps->recent = recent_create();
	if (!selection_begin(&steps->selection, trace))
		return steps;
	steps_close(steps);
	return NULL;
}

void steps_close(struct steps *steps)
{
	struct replay_thread *thread;

	STAILQ_FOREACH(thread, &steps->trace->threads, link)
		free(((struct thread *)thread->data)->saved);
	replay_close(steps->trace);
	descriptors_free(&steps->descriptors);
	free(steps->recent);
	free(steps->tids);
	free(steps);
}
