// SPDX-License-Identifier: MIT
#include "packer.h"

#include <stdlib.h>

#include "../encode.h"

#define FULL (LOG_MISSES_SIZE / 2)

struct log_packer *log_packer_create(enum qbdt_arch arch)
{
	const struct log_pack_operations *operations =
		arch == QBDT_ARCH_ARM64 ? &log_pack_a64 : &log_pack_x64;
	struct log_packer *packer = calloc(1, operations->size);

	if (!packer)
		return NULL;
	packer->operations = operations;
	operations->init(packer);
	return packer;
}

void log_trial_lay_out(struct log_packer *packer, const struct log_trial *trial)
{
	for (const struct disk_entry *entry = trial->entries; entry < trial->entries + trial->count;
	     entry++)
		for (size_t i = 0;
		     entry->direction == QBDT_READ && !entry->flags && i < entry->size; i++)
			packer->memory.data[(entry->addr + i) % ISA_DATA_CACHE] = entry->value[i];
}

bool log_trial_has_accesses(const struct log_trial *trial, const u64 *accesses, size_t words)
{
	struct qbdt_access list[QBDT_MAX_ENTRIES];
	struct disk_entry own[QBDT_MAX_ENTRIES];
	struct qbdt_error error;
	const size_t count = log_list_accesses(list, QBDT_MAX_ENTRIES, accesses, accesses + words);

	return qbdt_entries_encode(own, list, count, &error) == (int)trial->count &&
	       !memcmp(own, trial->entries, trial->count * sizeof(*own));
}

enum log_packing log_packer_try(struct log_packer *packer, const struct qbdt_state *state,
				const struct qbdt_inst *inst, const struct disk_entry *entries,
				size_t count)
{
	struct log_trial trial = { inst, entries, count, state, *state };

	qbdt_apply_inst(&trial.after, inst);
	if (inst->svc || !packer->operations->try(packer, &trial))
		return LOG_CANNOT_PACK;
	return packer->run.count && packer->run.count < packer->operations->longest_run &&
			       packer->run.end_pc == inst->pc && packer->run.misses_size < FULL &&
			       !packer->has_learned ?
		       LOG_CONTINUES_RUN :
		       LOG_BEGINS_RUN;
}

void log_packer_add(struct log_packer *packer, const struct qbdt_inst *inst)
{
	struct log_run *run = &packer->run;

	if (!run->count) {
		*run = (struct log_run){ .pc = inst->pc,
					 .context = &packer->run_context,
					 .misses = packer->misses };
		packer->run_context = packer->context;
		packer->written_vectors = 0;
		packer->has_learned = false;
		packer->cursor = packer->misses;
	}
	packer->operations->add(packer, inst);
	run->count++;
	run->misses_size = (packer->cursor - packer->misses) * sizeof(u64);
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
