// SPDX-License-Identifier: MIT
#include "analysis/diff/compare.h"

#include <string.h>

#include "arch/disassemble.h"

#define MAX_MNEMONIC 32

static bool have_one_mnemonic(struct disassembler *disassembler, const struct qbdt_inst *a,
			      const struct qbdt_inst *b)
{
	char first[MAX_MNEMONIC];

	if (a->code_size != b->code_size)
		return false;
	if (!a->code_size || !memcmp(a->code, b->code, a->code_size))
		return true;
	snprintf(first, sizeof(first), "%s",
		 disassemble(disassembler, a->pc, a->code, a->code_size)->mnemonic);
	return !strcmp(first, disassemble(disassembler, b->pc, b->code, b->code_size)->mnemonic);
}

/* Code that is in no file may have been moved by any number of pages, and relocated. */
bool compare_steps_match(const struct comparison *comparison, const struct diff_step *a,
			 const struct diff_step *b)
{
	const bool a_is_in_file = a->module && strcmp(a->module->name, "[anon]") != 0;
	const bool b_is_in_file = b->module && strcmp(b->module->name, "[anon]") != 0;

	if (a_is_in_file && b_is_in_file)
		return a->inst.pc - a->module->slide == b->inst.pc - b->module->slide &&
		       slides_modules_match(a->module, b->module);
	return (a->inst.pc - b->inst.pc) % PAGE_BYTES == 0 &&
	       have_one_mnemonic(comparison->runs->cursor->disassembler, &a->inst, &b->inst);
}

static void copy_inst(struct cursor_inst *inst, const struct diff_step *step)
{
	inst->exists = true;
	inst->n = step->n;
	inst->pc = step->inst.pc;
	inst->module = step->module;
	inst->code_size = step->inst.code_size;
	if (inst->code_size == sizeof(uint32_t))
		memcpy(inst->code, step->inst.code, sizeof(uint32_t));
	else if (inst->code_size)
		memcpy(inst->code, step->inst.code, inst->code_size);
	inst->syscall =
		(struct optional){ step->inst.svc, step->inst.svc ? step->inst.svc->number : 0 };
}

static void note_discont(struct diff_run *run, const struct diff_step *step)
{
	const unsigned int unseen = DISCONT_UNTRACED | DISCONT_GAP;

	causes_set_registers(&run->causes, step->replaced,
			     step->discont & unseen ? CAUSE_UNKNOWN : CAUSE_CHANCE);
}

static enum cause cause_of_sources(struct diff_run *run, const struct diff_step *step)
{
	const struct arch *arch = run->cursor->arch;
	struct sources sources = {};
	enum cause cause;

	sources_add(&sources, arch, step);
	cause = causes_of_registers(&run->causes, sources.values);

	for (size_t i = 0; i < step->inst.access_count; i++) {
		const struct qbdt_access *access = &step->inst.accesses[i];

		if (access->direction & QBDT_READ && access->value)
			cause = worse(cause, causes_of_memory(&run->causes,
							      access->addr & arch->address_mask,
							      access->size));
	}
	return sources.is_from_cpu ? worse(cause, CAUSE_CHANCE) : cause;
}

enum cause compare_take_alone(struct comparison *comparison, int side, enum cause least)
{
	struct diff_run *run = &comparison->runs[side];
	const struct diff_step *step = diff_run_peek(run, 0);
	const struct qbdt_inst *inst = &step->inst;
	enum cause cause;

	if (step->discont)
		note_discont(run, step);
	for (size_t i = 0; i < step->write_count; i++)
		compare_note_late_write(run, &step->writes[i]);
	startup_watch(&comparison->startups[side], run, step);
	cause = inst->svc ? sources_of_syscall(run->cursor, inst->svc) :
			    worse(least, cause_of_sources(run, step));
	/* Such data may well be equal, so it is judged when it is next compared. */
	if ((inst->svc || !least) && cause != CAUSE_CHANCE)
		cause = CAUSE_UNKNOWN;
	causes_set_registers(&run->causes,
			     (struct registers){ inst->reg_mask, inst->vector_mask,
						 inst->nzcv != step->before->nzcv },
			     cause);
	for (size_t i = 0; i < inst->access_count; i++)
		if (inst->accesses[i].direction & QBDT_WRITE)
			causes_set_memory(&run->causes,
					  inst->accesses[i].addr & comparison->arch->address_mask,
					  inst->accesses[i].size, cause);
	diff_run_advance(run);
	return cause;
}

/* Takes each run to its next step in --module. Returns whether either had to move. */
static bool leave_unchosen(struct comparison *comparison)
{
	const struct diff_step *step;
	bool moved = false;

	for (int side = 0; side < 2; side++) {
		while ((step = diff_run_peek(&comparison->runs[side], 0)) && !step->is_chosen) {
			compare_take_alone(comparison, side, CAUSE_UNKNOWN);
			moved = true;
		}
	}
	return moved;
}

/* Most steps are in the modules of the step before, whose names need no second look. */
static bool are_matched(const struct comparison *comparison, const struct diff_step *const steps[2])
{
	const struct cursor_inst *last = comparison->last;

	if (!steps[0] || !steps[1])
		return false;
	if (last[0].module && last[1].module && steps[0]->module == last[0].module &&
	    steps[1]->module == last[1].module && last[0].module->name[0] != '[')
		return steps[0]->inst.pc - last[0].pc == steps[1]->inst.pc - last[1].pc;
	return compare_steps_match(comparison, steps[0], steps[1]);
}

static void note_divergence(struct comparison *comparison, const struct diff_step *const steps[2])
{
	const unsigned int by_kernel = DISCONT_SIGNAL | DISCONT_KERNEL;
	struct divergence *divergence = &comparison->findings->flow;

	*divergence = (struct divergence){ .happened = true, .cause = comparison->branch_cause };
	for (int side = 0; side < 2; side++) {
		divergence->last[side] = comparison->last[side];
		if (steps[side]) {
			copy_inst(&divergence->next[side], steps[side]);
			divergence->disconts[side] = steps[side]->discont;
		}
	}
	if (!steps[0] || !steps[1] ||
	    (divergence->disconts[0] | divergence->disconts[1]) & by_kernel)
		divergence->cause = CAUSE_UNKNOWN;
}

static void take_pair(struct comparison *comparison, const struct diff_step *const steps[2])
{
	for (int side = 0; side < 2; side++) {
		comparison->slides->sp[side] = steps[side]->before->regs[comparison->arch->sp_slot];
		if (steps[side]->discont)
			note_discont(&comparison->runs[side], steps[side]);
		startup_watch(&comparison->startups[side], &comparison->runs[side], steps[side]);
	}
	if (steps[0]->write_count || steps[1]->write_count)
		compare_late_writes(comparison, steps);
	for (int side = 0; side < 2; side++)
		copy_inst(&comparison->last[side], steps[side]);
	comparison->last_is_chosen = steps[0]->is_chosen;
	slides_learn(comparison->slides, steps[0]->inst.pc, steps[1]->inst.pc);
	compare_values(comparison, steps);
	comparison->findings->compared += steps[0]->is_chosen;
	diff_run_advance(&comparison->runs[0]);
	diff_run_advance(&comparison->runs[1]);
}

static bool count_is_used_up(const struct comparison *comparison,
			     const struct diff_step *const steps[2])
{
	return (!steps[0] && selection_is_full(&comparison->runs[0].selection)) ||
	       (!steps[1] && selection_is_full(&comparison->runs[1].selection));
}

void compare_threads(struct comparison *comparison)
{
	struct pair_result *findings = comparison->findings;
	struct diff_run *runs = comparison->runs;

	for (int side = 0; side < 2; side++) {
		const struct diff_step *first = diff_run_peek(&runs[side], 0);

		if (first)
			startup_init(&comparison->startups[side], &runs[side], first,
				     runs[!side].cursor);
		findings->tids[side] = runs[side].tid;
		/* A later thread starts with its creator's registers. */
		if (first && first->n > runs[side].selection.from)
			causes_set_registers(&runs[side].causes, ALL_REGISTERS, CAUSE_CHANCE);
	}
	for (;;) {
		const struct diff_step *const steps[2] = { diff_run_peek(&runs[0], 0),
							   diff_run_peek(&runs[1], 0) };

		if (are_matched(comparison, steps)) {
			take_pair(comparison, steps);
			continue;
		}
		if ((!steps[0] && !steps[1]) || count_is_used_up(comparison, steps))
			return;
		note_divergence(comparison, steps);
		if (findings->flow.cause == CAUSE_ADDRESSES && !comparison->is_strict &&
		    compare_rejoin(comparison))
			findings->detours++;
		else if (!leave_unchosen(comparison))
			return;
		findings->flow.happened = false;
		comparison->branch_cause = CAUSE_UNKNOWN;
	}
}
