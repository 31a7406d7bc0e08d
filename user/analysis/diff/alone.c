// SPDX-License-Identifier: MIT
/* Causes through steps that have nothing to be compared with. */
#include "analysis/diff/compare.h"

void compare_note_discont(struct diff_run *run, const struct diff_step *step)
{
	const unsigned int unseen = DISCONT_UNTRACED | DISCONT_GAP;

	causes_set_registers(&run->causes, step->replaced,
			     step->discont & unseen ? CAUSE_UNKNOWN : CAUSE_CHANCE);
}

void compare_note_late_write(struct diff_run *run, const struct late_write *write, enum cause cause)
{
	if (!write->value)
		cause = write->is_volatile ? CAUSE_CHANCE : CAUSE_UNKNOWN;
	causes_set_memory(&run->causes, write->addr, write->size, cause);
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
		compare_note_discont(run, step);
	for (size_t i = 0; i < step->write_count; i++)
		compare_note_late_write(run, &step->writes[i], CAUSE_UNKNOWN);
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
