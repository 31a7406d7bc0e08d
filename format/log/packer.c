// SPDX-License-Identifier: MIT
#include "packer.h"

#include <stdlib.h>

#include "../encode.h"
#include "isa/a64/a64_log.h"
#include "replay_a64.h"

#define FULL (LOG_MISSES_SIZE / 2)
#define READ_SYSTEM_MASK 0xffffffe0

struct log_packer {
	struct log_machine
		trial; /* first, for sign(); its memory has only what is about to be read */
	struct isa_values memory;
	struct a64_machine hooks;
	uint64_t signed_pointer;
	struct tiptoe_run_context context; /* for the next instruction */
	bool has_learned; /* and so that is not what the run has led to */

	struct log_run run;
	struct tiptoe_run_context run_context;
	uint32_t written_vectors;
	struct a64_cache cache;
	u64 misses[LOG_MISSES_SIZE / sizeof(u64)];
};

static bool sign(struct a64_cpu *cpu, bool key_b, u64 *pointer, u64 modifier)
{
	const u64 address = a64_signature_address(key_b, *pointer, modifier);

	*pointer = ((struct log_packer *)cpu)->signed_pointer;
	*a64_add_access(cpu, false, address, sizeof(*pointer)) = *pointer;
	return true;
}

struct log_packer *log_packer_create(void)
{
	struct log_packer *packer = calloc(1, sizeof(*packer));

	if (!packer)
		return NULL;
	packer->hooks = log_machine_hooks;
	packer->hooks.sign = sign;
	log_machine_init(&packer->trial, &packer->memory, &packer->hooks);
	packer->trial.cpu.cache = &packer->cache;
	/* A trace does not have SVE's registers. */
	packer->context =
		(struct tiptoe_run_context){ ~A64_HAS_SVE, .a64.pac_mask = A64_USUAL_PAC_MASK };
	return packer;
}

void log_packer_reset(struct log_packer *packer)
{
	memset(&packer->cache, 0, sizeof(packer->cache));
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

/* Whether the trial did all that @inst did, and no more. */
static bool agrees(const struct a64_cpu *cpu, const struct qbdt_inst *inst,
		   const struct qbdt_state *after, const struct disk_entry *entries, size_t count)
{
	const uint32_t code = get32(inst->code);
	struct qbdt_access accesses[A64_MAX_ACCESSES];
	struct disk_entry own[QBDT_MAX_ENTRIES];
	struct qbdt_error error;
	/* A branch's or a hint's is a signature. */
	const size_t made = a64_bits(code, 28, 26) == 5 && (code & READ_SYSTEM_MASK) != 0xd50b7420 ?
				    0 :
				    log_list_accesses(accesses, A64_MAX_ACCESSES, cpu->accesses,
						      cpu->accesses + cpu->access_words);

	return cpu->changed_gprs == inst->reg_mask && cpu->changed_vectors == inst->vector_mask &&
	       cpu->nzcv == after->nzcv && inst->hint == log_hint_in(log_hint_flags(code)) &&
	       !memcmp(cpu->regs.x, after->regs, sizeof(cpu->regs.x)) &&
	       (!inst->vector_mask ||
		!memcmp(cpu->vectors, after->vectors, sizeof(after->vectors))) &&
	       qbdt_entries_encode(own, accesses, made, &error) == (int)count &&
	       !memcmp(own, entries, count * sizeof(*own));
}

enum log_packing log_packer_try(struct log_packer *packer, const struct qbdt_state *state,
				const struct qbdt_inst *inst, const struct disk_entry *entries,
				size_t count)
{
	const uint32_t code = inst->code_size == sizeof(code) ? get32(inst->code) : 0;
	const a64_handler handler = a64_decode(code, packer->context.features);
	struct a64_cpu *cpu = &packer->trial.cpu;
	struct qbdt_state after = *state;

	if (!handler || inst->svc)
		return LOG_CANNOT_PACK;
	qbdt_apply_inst(&after, inst);
	learn(packer, code, after.regs[a64_rt(code)]);
	/* Signing gives it, and authenticating is given it. */
	packer->signed_pointer = a64_matches(code, 0xffffffbf, 0xd503233f) ? after.regs[A64_LR] :
									     state->regs[A64_LR];
	for (const struct disk_entry *entry = entries; entry < entries + count; entry++)
		for (size_t i = 0;
		     entry->direction == QBDT_READ && !entry->flags && i < entry->size; i++)
			*a64_byte_at(cpu, entry->addr + i) = entry->value[i];
	log_machine_load(&packer->trial, state, inst->pc, &packer->context);
	if (!handler(cpu, code) || !agrees(cpu, inst, &after, entries, count))
		return LOG_CANNOT_PACK;
	return packer->run.count && packer->run.count < A64_LONGEST_RUN &&
			       packer->run.end_pc == inst->pc && packer->run.misses_size < FULL &&
			       !packer->has_learned ?
		       LOG_CONTINUES_RUN :
		       LOG_BEGINS_RUN;
}

void log_packer_add(struct log_packer *packer, const struct qbdt_inst *inst)
{
	const struct a64_cached_code *cached = &packer->cache.code[a64_code_slot(inst->pc)];
	struct a64_cpu *cpu = &packer->trial.cpu;
	struct log_run *run = &packer->run;

	if (!run->count) {
		*run = (struct log_run){ .pc = inst->pc,
					 .context = &packer->run_context,
					 .misses = packer->misses };
		packer->run_context = packer->context;
		packer->written_vectors = 0;
		packer->has_learned = false;
		cpu->writes = packer->misses;
	}
	cpu->first_index = run->count++ - inst->pc / 4;
	if (cached->entry != get32(inst->code))
		a64_log_code(cpu, get32(inst->code));
	a64_log_accesses(cpu);
	run->misses_size = (cpu->writes - packer->misses) * sizeof(u64);
	run->end_pc = cpu->next_pc;
	packer->written_vectors |= cpu->written_v;
	packer->context.a64.tpidr = cpu->tpidr;
	packer->context.a64.fpsr = cpu->fpsr;
}

struct log_run log_packer_end_run(struct log_packer *packer, const struct qbdt_state *state)
{
	struct log_run run = packer->run;

	packer->run.count = packer->run.misses_size = 0;
	run.kept = run.count;
	if (run.count)
		run.hash = log_hash(state->regs, state->vectors, packer->written_vectors,
				    run.end_pc, state->nzcv);
	return run;
}

size_t log_packer_size(const struct log_packer *packer)
{
	return packer->run.misses_size;
}
