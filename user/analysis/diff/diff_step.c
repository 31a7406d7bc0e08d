// SPDX-License-Identifier: MIT
#include "analysis/diff/diff_step.h"

#include <stdlib.h>
#include <string.h>

#include "state/effects.h"
#include "util/alloc.h"

/* Of one step. Past it, late writes are noticed only when they are read. */
#define MAX_LATE_WRITES 1024
#define MAX_LATE_BYTES (32 << 20)

struct queued_step {
	struct diff_step step;
	struct qbdt_state before;
	struct qbdt_svc svc;
	uint8_t code[QBDT_MAX_CODE];
	uint64_t rest[]; /* registers, vectors, accesses, and their values */
};

static void free_writes(struct diff_run *run, struct diff_step *step)
{
	for (size_t i = 0; i < step->write_count; i++) {
		run->late_bytes -= step->writes[i].value ? step->writes[i].size : 0;
		free(step->writes[i].value);
	}
	free(step->writes);
}

/* Returns where the copy is, and moves *@at past it. */
static void *stow(uint8_t **at, const void *bytes, size_t size)
{
	void *copy = *at;

	if (size)
		*at = mempcpy(copy, bytes, size);
	return copy;
}

static struct queued_step *keep(const struct diff_step *step)
{
	const struct qbdt_inst *inst = &step->inst;
	const size_t regs = __builtin_popcountll(inst->reg_mask) * sizeof(*inst->regs);
	const size_t vectors = __builtin_popcount(inst->vector_mask) * sizeof(*inst->vectors);
	const size_t accesses = inst->access_count * sizeof(*inst->accesses);
	size_t size = sizeof(struct queued_step) + regs + vectors + accesses;
	struct qbdt_access *access;
	struct queued_step *kept;
	uint8_t *at;

	for (size_t i = 0; i < inst->access_count; i++)
		size += inst->accesses[i].value ? 2 * inst->accesses[i].size : 0;
	kept = xcalloc(1, size);
	kept->step = *step;
	kept->before = *step->before;
	kept->step.before = &kept->before;
	if (inst->svc)
		kept->step.inst.svc = memcpy(&kept->svc, inst->svc, sizeof(kept->svc));
	if (inst->code_size)
		kept->step.inst.code = memcpy(kept->code, inst->code, inst->code_size);
	at = (uint8_t *)kept->rest;
	kept->step.inst.regs = stow(&at, inst->regs, regs);
	kept->step.inst.vectors = stow(&at, inst->vectors, vectors);
	kept->step.inst.accesses = access = stow(&at, inst->accesses, accesses);
	for (size_t i = 0; i < inst->access_count; i++) {
		access[i].old_value = access[i].old_value && access[i].value ?
					      stow(&at, access[i].old_value, access[i].size) :
					      NULL;
		if (access[i].value)
			access[i].value = stow(&at, access[i].value, access[i].size);
	}
	return kept;
}

static void queue_late_write(void *context, const struct cursor_item *item,
			     const struct effect *effect)
{
	struct diff_run *run = context;
	struct diff_step *step = &run->live;
	struct late_write write = { effect->addr, effect->size, NULL,
				    effect->kind == EFFECT_VOLATILE };

	(void)item;
	if (effect->kind != EFFECT_WRITE && !write.is_volatile)
		return;
	if (step->write_count == MAX_LATE_WRITES) {
		causes_set_memory(&run->causes, write.addr, write.size, CAUSE_UNKNOWN);
		return;
	}
	if (effect->value && run->late_bytes + write.size <= MAX_LATE_BYTES) {
		write.value = xmemdup(effect->value, write.size);
		run->late_bytes += write.size;
	}
	ARRAY_ADD(step->writes, step->write_count, run->write_capacity) = write;
}

/* When it does so is up to the scheduler. */
static void note_other_thread(void *context, const struct cursor_item *item,
			      const struct effect *effect)
{
	(void)item;
	if (effect->kind == EFFECT_WRITE && effect->value)
		causes_set_memory(context, effect->addr, effect->size, CAUSE_CHANCE);
}

static void note_anchor(struct registers *replaced, const struct qbdt_record *record)
{
	const struct qbdt_state *old = record->before, *new = record->anchor;

	if (!old)
		return;
	for (unsigned int i = 0; i < QBDT_MAX_SLOTS; i++)
		replaced->general |= (uint64_t)(old->regs[i] != new->regs[i]) << i;
	for (unsigned int i = 0; i < QBDT_VECTORS; i++)
		if (memcmp(&old->vectors[i], &new->vectors[i], sizeof(old->vectors[i])) != 0)
			replaced->vectors |= UINT32_C(1) << i;
	replaced->flags |= old->nzcv != new->nzcv;
}

static bool read_step(struct diff_run *run)
{
	const struct cursor_item *item;
	struct diff_step *step = &run->live;

	step->replaced = (struct registers){};
	while (!selection_is_full(&run->selection) && (item = cursor_next(run->cursor))) {
		const struct qbdt_record *record = item->record;
		const bool is_inst = record && record->kind == QBDT_INST;

		if (!item->thread)
			continue;
		if (!run->has_tid && is_inst) {
			run->tid = item->thread->tid;
			run->has_tid = true;
		}
		if (run->has_tid && item->thread->tid != run->tid) {
			effects_visit(run->cursor, item, note_other_thread, &run->causes);
		} else if (!record) {
			effects_visit(run->cursor, item, queue_late_write, run);
		} else if (record->kind == QBDT_ANCHOR) {
			note_anchor(&step->replaced, record);
		} else if (is_inst) {
			step->n = record->n;
			step->inst = record->inst;
			step->before = record->before;
			step->module = cursor_module_at(run->cursor, record->pc);
			step->discont = item->discont;
			step->is_chosen = selection_takes(&run->selection, run->cursor, item);
			return true;
		}
	}
	return false;
}

static void forget_live(struct diff_run *run)
{
	run->live.writes = NULL;
	run->live.write_count = run->write_capacity = 0;
	run->has_live = false;
}

const struct diff_step *diff_run_peek(struct diff_run *run, size_t ahead)
{
	if (ahead > run->count && run->has_live) {
		run->kept[(run->first + run->count++) % MAX_AHEAD] = keep(&run->live);
		forget_live(run);
	}
	if (ahead < run->count)
		return &run->kept[(run->first + ahead) % MAX_AHEAD]->step;
	if (!run->has_live && !run->has_ended) {
		run->has_live = read_step(run);
		run->has_ended = !run->has_live;
	}
	return run->has_live ? &run->live : NULL;
}

void diff_run_advance(struct diff_run *run)
{
	if (!run->count) {
		if (run->live.writes)
			free_writes(run, &run->live);
		forget_live(run);
		return;
	}
	free_writes(run, &run->kept[run->first]->step);
	free(run->kept[run->first]);
	run->first = (run->first + 1) % MAX_AHEAD;
	run->count--;
}

int diff_run_begin(struct diff_run *run, struct cursor *cursor, const struct selection *selection)
{
	*run = (struct diff_run){ .cursor = cursor, .selection = *selection };
	run->selection.tid_count = 0;
	run->kept = xcalloc(MAX_AHEAD, sizeof(struct queued_step *));
	causes_init(&run->causes);
	if (selection_begin(&run->selection, cursor))
		return -1;
	run->has_ended = selection->from && !cursor_seek(cursor, selection->from);
	return 0;
}

void diff_run_free(struct diff_run *run)
{
	while (run->count)
		diff_run_advance(run);
	diff_run_advance(run);
	free(run->kept);
	causes_free(&run->causes);
}
