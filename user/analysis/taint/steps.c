// SPDX-License-Identifier: MIT
#include "analysis/taint/steps.h"

#include <stdlib.h>
#include <sys/param.h>

#include "analysis/semantics/model.h"
#include "analysis/taint/steps_internal.h"
#include "arch/calling.h"
#include "state/staleness.h"
#include "util/alloc.h"
#include "util/text.h"

struct taint_thread *steps_thread_of(struct steps *steps, const struct cursor_item *item)
{
	struct taint_thread *thread = item->thread->data;

	if (!thread->is_known) {
		thread->is_known = true;
		thread->call.n = NO_INSTRUCTION;
		thread->index = steps->thread_count++;
		steps->tids = xgrow(steps->tids, &steps->thread_capacity, steps->thread_count,
				    sizeof(*steps->tids));
		steps->tids[thread->index] = item->thread->tid;
	}
	return thread;
}

static const struct flows no_flows;

static void free_thread(struct taint_thread *thread)
{
	free(thread->saved);
	free(thread->pointers);
	ranges_free(&thread->call.buffers);
}

static void drop_flows(struct flows *flows, bool of_addresses, bool to_branch)
{
	size_t kept = 0;

	for (size_t i = 0; i < flows->count; i++)
		if (!(of_addresses && flows->list[i].kind == FLOW_ADDRESS) &&
		    !(to_branch && flows->list[i].to == TAINT_BRANCH))
			flows->list[kept++] = flows->list[i];
	flows->count = kept;
}

static inline void give(struct steps *steps, const struct taint_thread *thread,
			struct taint_step *step)
{
	step->thread = thread->index;
	step->flows = &steps->flows;
	if (steps->visit && steps->goes_on)
		steps->goes_on = steps->visit(steps->context, step);
	steps->flows.count = 0;
}

void steps_give(struct steps *steps, const struct cursor_item *item, uint64_t n, uint64_t pc)
{
	const struct taint_thread *thread = steps_thread_of(steps, item);

	if (!steps->flows.count)
		return;
	if (thread->pointers)
		pointers_overwrite(thread->pointers, &steps->flows);
	give(steps, thread, &(struct taint_step){ .n = n, .pc = pc });
}

/* What code out of scope wrote is recorded on the branch that led there. */
static void untraced_writes(struct steps *steps, const struct qbdt_inst *inst)
{
	const struct arch *arch = steps->cursor->arch;
	enum control_kind kind = arch->control(inst->pc, inst->code, inst->code_size).kind;
	bool has_pushed = kind != CONTROL_CALL || !calling_of(arch, false)->pushed;

	if (kind == CONTROL_NONE || kind == CONTROL_REPEAT)
		return;
	for (size_t i = 0; i < inst->access_count; i++) {
		if (!(inst->accesses[i].direction & QBDT_WRITE))
			continue;
		if (has_pushed)
			flow_new(&steps->flows, FLOW_UNRECORDED, memory_loc(inst->accesses[i].addr),
				 inst->accesses[i].size);
		has_pushed = true;
	}
}

/* What its registers point to is forgotten if it has run in epochs that were skipped. */
static void catch_up(struct steps *steps, struct taint_thread *thread, uint64_t tid)
{
	if (steps->is_outlined || plan_last_run(steps->plan, tid, thread->epoch + 1, steps->epoch))
		memset(thread->pointers, 0, sizeof(*thread->pointers));
	thread->epoch = steps->is_outlined ? thread->epoch : steps->epoch;
}

static void model_instruction(struct steps *steps, const struct cursor_item *item, bool is_selected)
{
	const struct qbdt_record *record = item->record;
	const struct qbdt_inst *inst = &record->inst;
	struct taint_thread *thread = steps_thread_of(steps, item);
	struct taint_step step = { .n = record->n,
				   .pc = record->pc,
				   .is_instruction = true,
				   .is_syscall = inst->svc,
				   .is_selected = is_selected,
				   .follows_gap = steps->had_gap };

	step.is_unmodelled = !model_flows(steps->cursor->arch, record, &thread->sve, &steps->flows);
	if (inst->svc && record->before) {
		steps->flows.count = step.is_unmodelled ? 0 : steps->flows.count;
		steps_take_syscall(steps, item);
	} else if (inst->access_count && steps->cursor->trace->follows_outside &&
		   !step.is_unmodelled) {
		untraced_writes(steps, inst);
	}
	if (steps->pointers && record->before) {
		if (!thread->pointers)
			thread->pointers = xcalloc(1, sizeof(*thread->pointers));
		if (thread->epoch != steps->epoch)
			catch_up(steps, thread, record->tid);
		pointers_rewrite(steps->pointers, thread->pointers, record, &steps->flows);
	}
	drop_flows(
		&steps->flows, !steps->follows_addresses,
		steps->only_conditions &&
			steps->cursor->arch->control(inst->pc, inst->code, inst->code_size).kind !=
				CONTROL_CONDITIONAL);
	give(steps, thread, &step);
}

/* A gap is counted with the next instruction, which an outline may lack and does not model. */
static void give_gap(struct steps *steps, uint64_t n)
{
	steps->had_gap = false;
	if (steps->visit && steps->goes_on)
		steps->goes_on =
			steps->visit(steps->context, &(struct taint_step){ n, .follows_gap = true,
									   .flows = &no_flows });
}

static void take_instruction(struct steps *steps, const struct cursor_item *item, bool is_selected)
{
	const struct qbdt_record *record = item->record;

	if (steps->flows.count)
		steps_give(steps, item, record->n, record->pc);
	steps_thread_of(steps, item)->is_outside = false;
	if (!steps->skims || record->inst.svc)
		model_instruction(steps, item, is_selected);
	else if (steps->is_outlined && steps->had_gap)
		give_gap(steps, record->n);
	steps->had_gap = false;
	if (steps->effect_count)
		steps_apply_writes(steps, item);
	if (steps->pointers)
		pointers_store(steps->pointers);
	if (steps->flows.count)
		steps_give(steps, item, record->n, record->pc);
}

static uint64_t saved_locs(const struct taint_thread *thread, unsigned int slot)
{
	return absolute_loc(thread->index, 0) + (slot + 1) * (uint64_t)TAINT_MEMORY;
}

static void enter_handler(struct steps *steps, struct taint_thread *thread,
			  const struct qbdt_record *record)
{
	const struct arch *arch = steps->cursor->arch;
	unsigned int slot = thread->signals++ % SAVED_STATES;

	if (!thread->saved)
		thread->saved = xcalloc(SAVED_STATES, sizeof(*thread->saved));
	thread->saved[slot].frame = record->anchor->regs[arch->sp_slot];
	thread->saved[slot].state = *record->before;
	flow_copy(&steps->flows, saved_locs(thread, slot), 0, TAINT_MEMORY);
}

/* Returns what the registers are now, unless the handler changed them in its frame. */
static const struct qbdt_state *leave_handler(struct steps *steps, struct taint_thread *thread,
					      const struct qbdt_record *record)
{
	for (uint64_t age = 1; age <= MIN(thread->signals, SAVED_STATES); age++) {
		unsigned int slot = (thread->signals - age) % SAVED_STATES;

		if (thread->saved[slot].frame != thread->returned_frame)
			continue;
		thread->saved[slot].frame = 0;
		thread->sve.in_use = true;
		flow_copy(&steps->flows, 0, saved_locs(thread, slot), TAINT_MEMORY);
		return &thread->saved[slot].state;
	}
	flow_new(&steps->flows, FLOW_SIGNAL, 0, TAINT_MEMORY);
	return record->anchor;
}

/* Registers that are as they were before unrecorded code ran may still have been rewritten. */
static void taint_uncertain(struct steps *steps, bool has_returned)
{
	const struct arch *arch = steps->cursor->arch;
	const char *preserved = arch->has_nzcv ? "x19 x20 x21 x22 x23 x24 x25 x26 x27 x28 x29 sp" :
						 "rbx rbp rsp r12 r13 r14 r15 ebx ebp esp esi edi";

	for (unsigned int slot = 0; slot < QBDT_MAX_SLOTS; slot++)
		if (arch->reg_names[slot] &&
		    !(has_returned && text_is_one_of(arch->reg_names[slot], preserved)))
			flow_copy(&steps->flows, reg_loc(slot), reg_loc(slot), 8);
	flow_copy(&steps->flows, TAINT_FLAGS, TAINT_FLAGS, FLAG_COUNT);
	flow_copy(&steps->flows, TAINT_VECTORS, TAINT_VECTORS, TAINT_MEMORY - TAINT_VECTORS);
	flows_describe(&steps->flows, 0, DETAIL_UNCERTAIN);
}

static void take_anchor(struct steps *steps, const struct cursor_item *item)
{
	const struct qbdt_record *record = item->record;
	const struct arch *arch = steps->cursor->arch;
	const struct qbdt_state *before = record->before;
	struct taint_thread *thread = steps_thread_of(steps, item);
	enum flow_kind cause =
		thread->enters_handler || thread->leaves_handler ? FLOW_SIGNAL : FLOW_UNRECORDED;
	const unsigned int fresh =
		thread->enters_handler ? calling_of(arch, false)->arg_slots[0] : arch->result_slot;

	if (before && !steps->skims && (thread->was_outside || thread->ran_unseen)) {
		taint_uncertain(steps, !thread->ran_unseen);
		steps_give(steps, item, record->n, record->pc);
	}
	if (before && thread->leaves_handler) {
		/* If another signal is taken at once, the trace lacks the state in between. */
		struct qbdt_record between = *record;

		between.before = before = leave_handler(steps, thread, record);
		steps_give(steps, item, record->n, record->pc);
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
		flow_new(&steps->flows, cause, reg_loc(fresh), 8);
	thread->enters_handler = thread->leaves_handler = thread->was_outside = false;
	thread->ran_unseen = false;
	steps_give(steps, item, record->n, record->pc);
}

static void take_event(struct steps *steps, const struct cursor_item *item)
{
	struct taint_thread *thread = steps_thread_of(steps, item);

	/* What a write leaves in a race is that write's. */
	steps_give(steps, item, item->event->n - (item->event->n > 0), 0);
	if (item->event->type == META_SIGNAL && item->event->signal.is_handled)
		thread->enters_handler = true;
	if (item->event->type == META_RESUME) {
		thread->leaves_handler |= item->event->resume.causes & RESUME_SIGRETURN;
		thread->ran_unseen |= item->thread->discont & DISCONT_GAP;
	}
	if (item->event->type == META_THREAD_END) {
		free_thread(thread);
		*thread = (struct taint_thread){ .is_known = true,
						 .index = thread->index,
						 .call.n = NO_INSTRUCTION };
		flow_new(&steps->flows, FLOW_UNRECORDED, 0, TAINT_PER_THREAD);
		steps_give(steps, item, item->event->n, 0);
	}
}

static bool is_transfer(const struct qbdt_record *record)
{
	return record->kind == QBDT_EVENT && record->event.type >= QBDT_XFER_CALL;
}

static void take_transfer(struct steps *steps, const struct cursor_item *item)
{
	struct taint_thread *thread = steps_thread_of(steps, item);

	thread->is_outside = item->record->event.type == QBDT_XFER_CALL;
	thread->was_outside = !thread->is_outside;
	steps->had_gap |= thread->was_outside;
}

static bool is_untraced_syscall(struct steps *steps, const struct cursor_item *item)
{
	return item->record->kind == QBDT_SVC &&
	       (steps_thread_of(steps, item)->is_outside || item->syscall->is_alone);
}

static void take_record(struct steps *steps, const struct cursor_item *item)
{
	if (item->record->kind == QBDT_ANCHOR)
		take_anchor(steps, item);
	else if (is_transfer(item->record))
		take_transfer(steps, item);
	else if (is_untraced_syscall(steps, item))
		steps_take_untraced_syscall(steps, item);
	else /* A system call's record comes ahead of its instruction, but has not run yet. */
		return;
	steps_apply_writes(steps, item);
	steps_give(steps, item, item->record->n, 0);
}

/* Whether skimming would learn nothing from @item. */
static bool is_idle(const struct steps *steps, const struct cursor_item *item)
{
	const struct qbdt_inst *inst = &item->record->inst;

	if (inst->svc || item->undecoded || item->discont || !steps->image.has_begun ||
	    steps->may_race)
		return false;
	for (size_t i = 0; i < inst->access_count; i++) {
		const struct qbdt_access *access = &inst->accesses[i];
		const uint64_t end = access->addr % TAINT_MEMORY_SIZE + access->size;

		if (access->size_is_minimum ||
		    end - steps->ahead.addr < steps->ahead.size + access->size)
			return false;
	}
	return true;
}

static const struct cursor_item *read_item(struct steps *steps)
{
	struct cursor *cursor = steps->cursor;
	const struct cursor_item *item = cursor_next(cursor);

	if (!steps->plan || steps->epochs_entered == cursor->epochs_entered)
		return item;
	steps->epochs_entered = cursor->epochs_entered;
	steps->is_outlined = plan_choose(steps->plan, cursor->epoch) != READ_EPOCH;
	if (plan_enter(steps->plan, cursor->epoch))
		values_skip(steps->values, plan_values_source(steps->plan), cursor->epoch);
	return item;
}

void steps_skim(struct steps *steps, uint64_t n)
{
	const uint64_t entered = steps->epochs_entered;
	const struct cursor_item *item;

	while ((item = steps->next ?: read_item(steps)) && entered == steps->epochs_entered &&
	       cursor_item_inst(item) && item->record->n < n && is_idle(steps, item))
		steps->next = NULL;
	steps->next = item;
}

const struct cursor_item *steps_peek(struct steps *steps)
{
	if (values_have_failed(steps->values))
		return NULL;
	if (!steps->next)
		steps->next = read_item(steps);
	if (steps->next && !steps->image.has_begun)
		program_image_begin(&steps->image, steps->cursor, steps->next, steps->values);
	return steps->next;
}

bool steps_take(struct steps *steps, step_visitor *visit, void *context)
{
	const struct cursor_item *item = steps->next;
	const bool is_selected = selection_takes(&steps->selection, steps->cursor, item);

	steps->next = NULL;
	steps->visit = visit;
	steps->context = context;
	steps->goes_on = true;
	if (steps->is_outlined && steps->had_gap && cursor_item_n(item) > steps->next_n)
		give_gap(steps, steps->next_n);
	steps->next_n = cursor_item_n(item) + !!cursor_item_inst(item);
	if (steps->plan && steps->epoch != steps->cursor->epoch) {
		if (visit && steps->goes_on)
			steps->goes_on = visit(context, &(struct taint_step){ cursor_item_n(item),
									      steps->epoch,
									      .flows = &no_flows });
		steps->epoch = steps->cursor->epoch;
	}
	steps_take_effects(steps, item);
	if (item->event)
		take_event(steps, item);
	else if (item->record->kind == QBDT_INST)
		take_instruction(steps, item, is_selected);
	else if (item->thread)
		take_record(steps, item);
	return steps->goes_on;
}

bool steps_completes(struct steps *steps, const struct cursor_item *item, uint64_t n)
{
	if (item->record && is_transfer(item->record))
		return steps->cursor->trace->follows_outside;
	if (item->record && item->record->kind == QBDT_SVC)
		return is_untraced_syscall(steps, item);
	if (item->record)
		return item->record->kind != QBDT_INST && item->record->kind != QBDT_ANCHOR;
	if (item->event->type == META_CLOBBER)
		return steps_thread_of(steps, item)->call.n == n &&
		       item->event->cause != META_CAUSE_SIGNAL_FRAME &&
		       item->event->cause != META_CAUSE_UNRECORDED;
	return item->event->type == META_CHUNK || item->event->type == META_VOLATILE ||
	       (item->event->type == META_WRITE && item->event->write.by.value == n);
}

uint64_t steps_thread(struct steps *steps, const struct cursor_item *item)
{
	return steps_thread_of(steps, item)->index;
}

struct steps *steps_open(const struct trace *trace, const struct selection *selection)
{
	struct cursor *cursor = cursor_open(trace, sizeof(struct taint_thread));
	struct steps *steps;

	if (!cursor)
		return NULL;
	steps = xcalloc(1, sizeof(*steps));
	steps->cursor = cursor;
	steps->selection = *selection;
	steps->values = values_create();
	steps->descriptors = descriptors_create(steps_read_argument, steps);
	steps->last_gap = NO_INSTRUCTION;
	if (!selection_begin(&steps->selection, cursor))
		return steps;
	steps_close(steps);
	return NULL;
}

void steps_begin(struct steps *steps)
{
	if (steps->plan) {
		cursor_use_index(steps->cursor, steps->plan->timeline->index);
		steps->cursor->choose_epoch = plan_choose;
		steps->cursor->context = steps->plan;
	}
	cursor_rewind(steps->cursor);
	steps->may_race = cursor_may_have_races(steps->cursor);
	steps->staleness = staleness_create(steps->cursor);
}

void steps_close(struct steps *steps)
{
	struct cursor_thread *thread;

	STAILQ_FOREACH(thread, &steps->cursor->threads, link)
		free_thread(thread->data);
	cursor_close(steps->cursor);
	if (steps->staleness)
		staleness_destroy(steps->staleness);
	descriptors_destroy(steps->descriptors);
	mappings_free(&steps->mappings);
	values_destroy(steps->values);
	if (steps->pointers)
		pointers_destroy(steps->pointers);
	free(steps->ahead.states);
	free(steps->effects);
	free(steps->tids);
	free(steps);
}
