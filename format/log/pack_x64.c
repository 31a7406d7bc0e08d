// SPDX-License-Identifier: MIT
/* A trace lacks the base of fs and the model of undefined flags, so they are learned from it. */
#include "isa/common/isa_log.h"
#include "isa/x86/x64_core.h"
#include "isa/x86/x64_probe.h"
#include "packer.h"
#include "replay_x64.h"

#define DEFAULT_MXCSR 0x1f80
#define UPPERS_SIZE (sizeof(u64[X64_VECTORS][2]))

struct x64_packer {
	struct log_packer common;
	struct x64_cpu cpu;
	u64 xmm[X64_VECTORS][2];
	u64 uppers[X64_VECTORS]
		  [2]; /* as far as runs tell; the cache may be emptied after a trial */
	bool has_vex; /* the last trial, which has then had a copy of the upper halves */
	struct x64_survey survey;
	struct isa_values cache;
};

static void init(struct log_packer *common)
{
	struct x64_packer *packer = (struct x64_packer *)common;

	log_x64_init(&packer->cpu, packer->xmm, &common->memory);
	common->context = (struct tiptoe_run_context){ UINT16_MAX, .x64.mxcsr = DEFAULT_MXCSR };
	for (size_t i = 0; i < X64_CLASSES; i++)
		packer->cpu.model.rules[i] = X64_RULE_IS_KNOWN;
	memcpy(common->context.x64.model, &packer->cpu.model, sizeof(packer->cpu.model));
}

static void reset(struct log_packer *common)
{
	memset(&((struct x64_packer *)common)->cache, 0, sizeof(struct isa_values));
}

static bool run(struct x64_packer *packer, const struct x64_op *op, const struct log_trial *trial)
{
	struct x64_cpu *cpu = &packer->cpu;

	log_trial_lay_out(&packer->common, trial);
	log_x64_load(cpu, trial->before, &packer->common.context);
	packer->has_vex = op->flags & X64_VEX;
	if (packer->has_vex)
		memcpy(cpu->uppers, packer->uppers, UPPERS_SIZE);
	cpu->regs[X64_IP] = trial->inst->pc;
	cpu->consulted = X64_CLASSES;
	return x64_execute(cpu, op, 1);
}

static void learn_rule(struct x64_packer *packer, const struct x64_op *op,
		       const struct log_trial *trial)
{
	struct x64_cpu *cpu = &packer->cpu;
	u16 *wrong_flags = packer->survey.wrong_flags[cpu->consulted];
	u16 *rule = &cpu->model.rules[cpu->consulted], old = *rule;

	for (u32 guess = 0; guess < X64_GUESSES; guess++) {
		*rule = x64_guessed_rule(guess, X64_STATUS);
		if (run(packer, op, trial))
			wrong_flags[guess] |=
				(x64_rflags(cpu) ^ trial->after.regs[X64_FLAGS]) & X64_STATUS;
	}
	*rule = x64_choose_rule(wrong_flags) ?: old;
	packer->common.has_learned |= *rule != old;
	memcpy(packer->common.context.x64.model, &cpu->model, sizeof(cpu->model));
}

static bool agrees(const struct x64_cpu *cpu, const struct x64_op *op,
		   const struct log_trial *trial)
{
	const struct qbdt_state *before = trial->before, *after = &trial->after;
	const u64 rflags = x64_rflags(cpu);
	u64 changed = (u64)(rflags != before->regs[X64_FLAGS]) << X64_FLAGS;
	u32 changed_vectors = 0;

	for (u32 i = 0; i < X64_GPRS; i++)
		changed |= (u64)(cpu->regs[i] != before->regs[i]) << i;
	if (cpu->written_xmm &&
	    memcmp(cpu->xmm, before->vectors, X64_VECTORS * sizeof(*cpu->xmm)) != 0)
		changed_vectors = cpu->written_xmm;
	return changed == trial->inst->reg_mask && changed_vectors == trial->inst->vector_mask &&
	       rflags == after->regs[X64_FLAGS] && x64_nzcv_of(rflags) == after->nzcv &&
	       trial->inst->hint == log_hint_in(log_x64_hint_flags(op->kind)) &&
	       !memcmp(cpu->regs, after->regs, X64_GPRS * sizeof(*cpu->regs)) &&
	       (!changed_vectors ||
		!memcmp(cpu->xmm, after->vectors, X64_VECTORS * sizeof(*cpu->xmm))) &&
	       log_trial_has_accesses(trial, cpu->accesses, cpu->access_words);
}

static bool try(struct log_packer *common, const struct log_trial *trial)
{
	struct x64_packer *packer = (struct x64_packer *)common;
	const struct qbdt_inst *inst = trial->inst;
	struct x64_cpu *cpu = &packer->cpu;
	u8 code[X64_MAX_CODE + 1] = {};
	struct x64_op op;

	memcpy(code, inst->code, inst->code_size);
	if (!x64_decode(&op, code, inst->pc, common->context.features) ||
	    op.length != inst->code_size)
		return false;
	if (op.flags & X64_IN_FS && trial->count) {
		const u64 old = common->context.x64.fs_base;

		log_x64_load(cpu, trial->before, &common->context);
		common->context.x64.fs_base = trial->entries->addr - x64_offset(cpu, &op);
		common->has_learned |= common->context.x64.fs_base != old;
	}
	if (!run(packer, &op, trial))
		return false;
	if (cpu->consulted == X64_CLASSES || x64_rflags(cpu) == trial->after.regs[X64_FLAGS])
		return agrees(cpu, &op, trial);
	learn_rule(packer, &op, trial);
	return run(packer, &op, trial) && agrees(cpu, &op, trial);
}

/* The encoder leaves out code that a replay has. */
static void add(struct log_packer *common, const struct qbdt_inst *inst)
{
	struct x64_packer *packer = (struct x64_packer *)common;
	const struct x64_cpu *cpu = &packer->cpu;
	/* The address, and a struct isa_long_code. */
	u64 miss[3] = { inst->pc, 0, (u64)inst->code_size << 56 };

	memcpy(miss + 1, inst->code, inst->code_size);
	common->cursor =
		isa_log_bytes(common->cursor, common->run.count, ISA_LONG_CODE, sizeof(miss), miss);
	common->cursor = isa_log_accesses(&packer->cache, common->cursor, common->run.count,
					  cpu->accesses, cpu->accesses + cpu->access_words);
	if (packer->has_vex && memcmp(packer->cache.wide, packer->uppers, UPPERS_SIZE) != 0)
		common->cursor = isa_log_bytes(common->cursor, common->run.count,
					       offsetof(struct isa_values, wide), UPPERS_SIZE,
					       packer->uppers);
	if (packer->has_vex)
		memcpy(packer->cache.wide, memcpy(packer->uppers, cpu->uppers, UPPERS_SIZE),
		       UPPERS_SIZE);
	common->run.end_pc = cpu->next_pc;
	common->written_vectors |= cpu->written_xmm;
	common->context.x64.mxcsr = cpu->mxcsr;
}

const struct log_pack_operations log_pack_x64 = {
	sizeof(struct x64_packer), X64_LONGEST_RUN, init, reset, try, add
};
