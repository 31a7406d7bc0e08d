// SPDX-License-Identifier: MIT
#include "record/chunks.h"

#include "replay_log.h"

void record_apply(const struct tiptoe_record *record, struct qbdt_state *state)
{
	const struct tiptoe_instruction *instruction = (const void *)record;
	const struct tiptoe_state *whole = (const void *)record;
	const __u64 *value = instruction->values;

	switch (record->type) {
	case TIPTOE_RECORD_RUN:
		log_apply_run((const void *)record, state);
		break;
	case TIPTOE_RECORD_STATE:
		memcpy(state->regs, whole->gprs, sizeof(whole->gprs));
		memcpy(state->vectors, whole->vectors, sizeof(whole->vectors));
		break;
	case TIPTOE_RECORD_INSTRUCTION:
		for (uint32_t mask = instruction->changed_gprs; mask; mask &= mask - 1)
			state->regs[__builtin_ctz(mask)] = *value++;
		for (uint32_t mask = instruction->changed_vectors; mask;
		     mask &= mask - 1, value += 2)
			state->vectors[__builtin_ctz(mask)] =
				(struct qbdt_vector){ value[0], value[1] };
		break;
	default:
		return;
	}
	state->nzcv = record->flags & TIPTOE_INSTRUCTION_NZCV;
}
