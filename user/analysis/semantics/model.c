// SPDX-License-Identifier: MIT
#include "analysis/semantics/model.h"

#include <string.h>

#include "analysis/semantics/x86_flows.h"
#include "arch/x86.h"
#include "qbdt_util.h"

static bool is_flags_slot(const struct arch *arch, unsigned int slot)
{
	return !arch->has_nzcv && slot == X86_FLAGS_SLOT;
}

/* Bit N is enum flag N. */
static unsigned int flags_of(const struct arch *arch, const struct qbdt_state *state)
{
	return arch->has_nzcv ? state->nzcv : x86_flags(state->regs[X86_FLAGS_SLOT]);
}

void model_state_after(const struct qbdt_record *record, struct qbdt_state *state)
{
	*state = *record->before;
	qbdt_apply_inst(state, &record->inst);
}

void model_differences(const struct arch *arch, const struct qbdt_state *old,
		       const struct qbdt_state *new, enum flow_kind kind, struct flows *flows)
{
	unsigned int flags = flags_of(arch, old) ^ flags_of(arch, new);

	for (unsigned int slot = 0; slot < QBDT_MAX_SLOTS; slot++)
		if (old->regs[slot] != new->regs[slot] && arch->reg_names[slot] &&
		    !is_flags_slot(arch, slot))
			flow_new(flows, kind, reg_loc(slot), 8);
	for (unsigned int i = 0; i < QBDT_VECTORS; i++)
		if (memcmp(&old->vectors[i], &new->vectors[i], sizeof(old->vectors[i])) != 0)
			flow_new(flows, kind, vector_loc(i), sizeof(old->vectors[i]));
	for (; flags; flags &= flags - 1)
		flow_new(flows, kind, TAINT_FLAGS + __builtin_ctz(flags), 1);
}

/* Bit N is set if byte N is not 0. */
static unsigned int nonzero_bytes(uint64_t value)
{
	const uint64_t low = 0x7f7f7f7f7f7f7f7f;

	return ((((value & low) + low) | value) & ~low) * 0x02040810204081 >> 56;
}

/* Sets *@missed_flags to those that changed without a flow. */
static bool explains(const struct arch *arch, const struct qbdt_record *record,
		     const struct flows *flows, unsigned int *missed_flags)
{
	const struct qbdt_inst *inst = &record->inst;
	const struct qbdt_state *before = record->before;
	unsigned int flags = arch->has_nzcv ? before->nzcv ^ inst->nzcv : 0, missed = 0;
	const struct qbdt_vector *vector = inst->vectors;
	const uint64_t *value = inst->regs;
	struct coverage written = {};

	model_cover(flows, &written);
	for (uint64_t rest = inst->reg_mask; rest; rest &= rest - 1) {
		unsigned int slot = __builtin_ctzll(rest);
		uint64_t changed = before->regs[slot] ^ *value++;

		if (is_flags_slot(arch, slot))
			flags = x86_flags(changed);
		else if (arch->reg_names[slot])
			missed |= nonzero_bytes(changed) & ~written.regs[slot];
	}
	for (uint32_t rest = inst->vector_mask; rest; rest &= rest - 1, vector++) {
		unsigned int i = __builtin_ctz(rest);

		missed |= (nonzero_bytes(before->vectors[i].low ^ vector->low) |
			   nonzero_bytes(before->vectors[i].high ^ vector->high) << 8) &
			  ~written.vectors[i];
	}
	*missed_flags = flags & ~written.regs[COVERED_FLAGS];
	return !missed;
}

static void give_up(const struct arch *arch, const struct qbdt_record *record, struct flows *flows)
{
	struct qbdt_state after;

	flows->count = 0;
	if (record->before) {
		model_state_after(record, &after);
		model_differences(arch, record->before, &after, FLOW_UNMODELLED, flows);
	}
	if (arch != &arch_arm64)
		x86_unseen_writes(arch, &record->inst, flows);
	for (size_t i = 0; i < record->inst.access_count; i++) {
		const struct qbdt_access *access = &record->inst.accesses[i];

		if (access->direction & QBDT_WRITE)
			flow_new(flows, FLOW_UNMODELLED, memory_loc(access->addr), access->size);
	}
}

bool model_flows(const struct arch *arch, const struct qbdt_record *record, struct sve_state *sve,
		 struct flows *flows)
{
	const struct qbdt_inst *inst = &record->inst;
	unsigned int missed_flags = 0;

	flows->count = 0;
	if (record->before &&
	    (arch == &arch_arm64 ? arm64_flows(inst, record->before, sve, flows) :
				   x86_flows(arch, inst, record->before, flows)) &&
	    flows->count < MAX_FLOWS &&
	    (inst->svc || explains(arch, record, flows, &missed_flags))) {
		/* Emulators are often late with flags, which says nothing against the rest. */
		for (unsigned int rest = missed_flags; rest; rest &= rest - 1)
			flow_new(flows, FLOW_UNMODELLED, TAINT_FLAGS + __builtin_ctz(rest), 1);
		return !missed_flags;
	}
	give_up(arch, record, flows);
	return false;
}
