// SPDX-License-Identifier: MIT
#include "diff/compare.h"

#include <string.h>

#include "read/disassemble.h"

#define MAX_MNEMONIC 32

static bool have_one_mnemonic(const struct arch *arch, const struct qbdt_inst *a,
			      const struct qbdt_inst *b)
{
	char first[MAX_MNEMONIC];

	if (a->code_size != b->code_size)
		return false;
	if (!a->code_size || !memcmp(a->code, b->code, a->code_size))
		return true;
	snprintf(first, sizeof(first), "%s",
		 disassemble(arch, a->pc, a->code, a->code_size)->mnemonic);
	return !strcmp(first, disassemble(arch, b->pc, b->code, b->code_size)->mnemonic);
}

/* Code that is in no file may have been moved by any number of pages, and relocated. */
bool steps_are_twins(const struct arch *arch, const struct step *a, const struct step *b)
{
	const bool a_is_placed = a->module && strcmp(a->module->name, "[anon]") != 0;
	const bool b_is_placed = b->module && strcmp(b->module->name, "[anon]") != 0;

	if (a_is_placed && b_is_placed)
		return a->inst.pc - a->module->slide == b->inst.pc - b->module->slide &&
		       modules_are_twins(a->module, b->module);
	return (a->inst.pc - b->inst.pc) % PAGE_BYTES == 0 &&
	       have_one_mnemonic(arch, &a->inst, &b->inst);
}

void site_set(struct site *site, const struct step *step)
{
	site->exists = true;
	site->n = step->n;
	site->pc = step->inst.pc;
	site->module = step->module;
	site->code_size = step->inst.code_size;
	if (site->code_size == sizeof(uint32_t))
		memcpy(site->code, step->inst.code, sizeof(uint32_t));
	else if (site->code_size)
		memcpy(site->code, step->inst.code, site->code_size);
	site->is_syscall = step->inst.svc;
	site->syscall = step->inst.svc ? step->inst.svc->number : 0;
}

/* Takes each run to its next step in --module. Returns whether either had to move. */
static bool leave_unchosen(struct comparison *comparison)
{
	const struct step *step;
	bool moved = false;

	for (int side = 0; side < 2; side++) {
		while ((step = run_peek(&comparison->runs[side], 0)) && !step->is_chosen) {
			take_alone(comparison, side, CAUSE_UNKNOWN);
			moved = true;
		}
	}
	return moved;
}

/* Most steps are in the modules of the step before, whose names need no second look. */
static bool are_twins(const struct comparison *comparison, const struct step *const steps[2])
{
	const struct site *last = comparison->last;

	if (!steps[0] || !steps[1])
		return false;
	if (last[0].module && last[1].module && steps[0]->module == last[0].module &&
	    steps[1]->module == last[1].module && last[0].module->name[0] != '[')
		return steps[0]->inst.pc - last[0].pc == steps[1]->inst.pc - last[1].pc;
	return steps_are_twins(comparison->arch, steps[0], steps[1]);
}

static void note_parting(struct comparison *comparison, const struct step *const steps[2])
{
	const unsigned int by_kernel = ARRIVED_IN_HANDLER | ARRIVED_BY_KERNEL;
	struct parting *parting = &comparison->findings->flow;

	*parting = (struct parting){ .happened = true, .cause = comparison->branch_cause };
	for (int side = 0; side < 2; side++) {
		parting->last[side] = comparison->last[side];
		if (steps[side]) {
			site_set(&parting->next[side], steps[side]);
			parting->arrivals[side] = steps[side]->arrival;
		}
	}
	if (!steps[0] || !steps[1] || (parting->arrivals[0] | parting->arrivals[1]) & by_kernel)
		parting->cause = CAUSE_UNKNOWN;
}

static void take_twins(struct comparison *comparison, const struct step *const steps[2])
{
	for (int side = 0; side < 2; side++) {
		comparison->shifts->sp[side] = steps[side]->before->regs[comparison->arch->sp_slot];
		if (steps[side]->arrival)
			note_arrival(&comparison->runs[side], steps[side]);
		startup_watch(&comparison->startups[side], &comparison->runs[side], steps[side]);
	}
	if (steps[0]->write_count || steps[1]->write_count)
		compare_late_writes(comparison, steps);
	for (int side = 0; side < 2; side++)
		site_set(&comparison->last[side], steps[side]);
	comparison->last_is_chosen = steps[0]->is_chosen;
	shifts_learn(comparison->shifts, steps[0]->inst.pc, steps[1]->inst.pc);
	compare_values(comparison, steps);
	comparison->findings->compared += steps[0]->is_chosen;
	run_advance(&comparison->runs[0]);
	run_advance(&comparison->runs[1]);
}

static bool count_is_used_up(const struct comparison *comparison, const struct step *const steps[2])
{
	return (!steps[0] && selection_is_full(&comparison->runs[0].selection)) ||
	       (!steps[1] && selection_is_full(&comparison->runs[1].selection));
}

void compare_threads(struct comparison *comparison)
{
	struct findings *findings = comparison->findings;
	struct run *runs = comparison->runs;

	for (int side = 0; side < 2; side++) {
		const struct step *first = run_peek(&runs[side], 0);

		if (first)
			startup_init(&comparison->startups[side], &runs[side], first,
				     runs[!side].trace);
		findings->tids[side] = runs[side].tid;
		/* A later thread starts with its creator's registers. */
		if (first && first->n > runs[side].selection.from)
			causes_set_registers(&runs[side].causes, ALL_REGISTERS, CAUSE_CHANCE);
	}
	for (;;) {
		const struct step *const steps[2] = { run_peek(&runs[0], 0),
						      run_peek(&runs[1], 0) };

		if (are_twins(comparison, steps)) {
			take_twins(comparison, steps);
			continue;
		}
		if ((!steps[0] && !steps[1]) || count_is_used_up(comparison, steps))
			return;
		note_parting(comparison, steps);
		if (findings->flow.cause == CAUSE_ADDRESSES && !comparison->is_strict &&
		    rejoin(comparison))
			findings->detours++;
		else if (!leave_unchosen(comparison))
			return;
		findings->flow.happened = false;
		comparison->branch_cause = CAUSE_UNKNOWN;
	}
}
