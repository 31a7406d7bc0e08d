// SPDX-License-Identifier: MIT
#include "isa/a64/a64_log.h"
#include "packer.h"
#include "replay_a64.h"

#define READ_SYSTEM_MASK 0xffffffe0

struct a64_packer {
	struct log_packer common;
	struct log_machine trial;
	struct a64_machine hooks;
	uint64_t signed_pointer;
	struct a64_cache cache;
};

static bool sign(struct a64_cpu *cpu, bool key_b, u64 *pointer, u64 modifier)
{
	const u64 address = a64_signature_address(key_b, *pointer, modifier);

	*pointer = ((struct a64_packer *)((char *)cpu - offsetof(struct a64_packer, trial)))
			   ->signed_pointer;
	*a64_add_access(cpu, false, address, sizeof(*pointer)) = *pointer;
	return true;
}

static void init(struct log_packer *common)
{
	struct a64_packer *packer = (struct a64_packer *)common;

	packer->hooks = log_machine_hooks;
	packer->hooks.sign = sign;
	log_machine_init(&packer->trial, &common->memory, &packer->hooks);
	packer->trial.cpu.cache = &packer->cache;
	/* A trace does not have SVE's registers. */
	common->context =
		(struct tiptoe_run_context){ ~A64_HAS_SVE, .a64.pac_mask = A64_USUAL_PAC_MASK };
}

static void reset(struct log_packer *common)
{
	memset(&((struct a64_packer *)common)->cache, 0, sizeof(struct a64_cache));
}

/* A trace has these system registers only where the target reads them. */
static void learn(struct log_packer *packer, uint32_t code, uint64_t value)
{
	struct tiptoe_run_context *context = &packer->context;
	const uint32_t form = code & READ_SYSTEM_MASK;
	__u64 *known = form == 0xd53bd040 ? &context->a64.tpidr :
		       form == 0xd53b00e0 ? &context->a64.dczid :
		       form == 0xd53b4400 ? &context->a64.fpcr :
		       form == 0xd53b4420 ? &context->a64.fpsr :
					    NULL;

	if (known && a64_rt(code) != A64_ZR && *known != value) {
		*known = value;
		packer->has_learned = true;
	}
}

static bool agrees(const struct a64_cpu *cpu, const struct log_trial *trial)
{
	const struct qbdt_inst *inst = trial->inst;
	const struct qbdt_state *after = &trial->after;
	const uint32_t code = get32(inst->code);
	/* A branch's or a hint's access is a signature. */
	const bool signs = a64_bits(code, 28, 26) == 5 && (code & READ_SYSTEM_MASK) != 0xd50b7420;

	return cpu->changed_gprs == inst->reg_mask && cpu->changed_vectors == inst->vector_mask &&
	       cpu->nzcv == after->nzcv && inst->hint == log_hint_in(log_hint_flags(code)) &&
	       !memcmp(cpu->regs.x, after->regs, sizeof(cpu->regs.x)) &&
	       (!inst->vector_mask ||
		!memcmp(cpu->vectors, after->vectors, sizeof(after->vectors))) &&
	       log_trial_has_accesses(trial, cpu->accesses, signs ? 0 : cpu->access_words);
}

static bool try(struct log_packer *common, const struct log_trial *trial)
{
	struct a64_packer *packer = (struct a64_packer *)common;
	const struct qbdt_inst *inst = trial->inst;
	const uint32_t code = inst->code_size == sizeof(code) ? get32(inst->code) : 0;
	const a64_handler handler = a64_decode(code, common->context.features);
	struct a64_cpu *cpu = &packer->trial.cpu;

	if (!handler)
		return false;
	learn(common, code, trial->after.regs[a64_rt(code)]);
	/* Signing gives it, and authenticating is given it. */
	packer->signed_pointer = a64_matches(code, 0xffffffbf, 0xd503233f) ?
					 trial->after.regs[A64_LR] :
					 trial->before->regs[A64_LR];
	log_trial_lay_out(common, trial);
	log_machine_load(&packer->trial, trial->before, inst->pc, &common->context);
	return handler(cpu, code) && agrees(cpu, trial);
}

static void add(struct log_packer *common, const struct qbdt_inst *inst)
{
	struct a64_packer *packer = (struct a64_packer *)common;
	struct a64_cpu *cpu = &packer->trial.cpu;

	cpu->writes = common->cursor;
	cpu->first_index = common->run.count - inst->pc / 4;
	if (packer->cache.code[a64_code_slot(inst->pc)].entry != get32(inst->code))
		a64_log_code(cpu, get32(inst->code));
	a64_log_accesses(cpu);
	common->cursor = cpu->writes;
	common->run.end_pc = cpu->next_pc;
	common->written_vectors |= cpu->written_v;
	common->context.a64.tpidr = cpu->tpidr;
	common->context.a64.fpsr = cpu->fpsr;
}

const struct log_pack_operations log_pack_a64 = {
	sizeof(struct a64_packer), A64_LONGEST_RUN, init, reset, try, add
};
