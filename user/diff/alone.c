// SPDX-License-Identifier: MIT
/* Causes through steps that have nothing to be compared with. */
#include "diff/compare.h"

void note_arrival(struct run *run, const struct step *step)
{
	const unsigned int unseen = ARRIVED_FROM_UNTRACED | ARRIVED_AFTER_GAP;

	causes_set_registers(&run->causes, step->replaced,
			     step->arrival & unseen ? CAUSE_UNKNOWN : CAUSE_CHANCE);
}

void note_late_write(struct run *run, const struct late_write *write, enum cause cause)
{
	if (!write->value)
		cause = write->is_volatile ? CAUSE_CHANCE : CAUSE_UNKNOWN;
	causes_set_memory(&run->causes, write->addr, write->size, cause);
}

static enum cause cause_of_sources(struct run *run, const struct step *step)
{
	const struct arch *arch = run->trace->arch;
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

enum cause take_alone(struct comparison *comparison, int side, enum cause least)
{
	struct run *run = &comparison->runs[side];
	const struct step *step = run_peek(run, 0);
	const struct qbdt_inst *inst = &step->inst;
	enum cause cause;

	if (step->arrival)
		note_arrival(run, step);
	for (size_t i = 0; i < step->write_count; i++)
		note_late_write(run, &step->writes[i], CAUSE_UNKNOWN);
	startup_watch(&comparison->startups[side], run, step);
	cause = inst->svc ? syscall_cause(run->trace, inst->svc) :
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
	run_advance(run);
	return cause;
}
