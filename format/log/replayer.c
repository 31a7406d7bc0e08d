// SPDX-License-Identifier: MIT
#include "replayer.h"

#include <stdlib.h>

struct log_replayer *log_replayer_create(enum qbdt_arch arch)
{
	const struct log_replay_operations *operations =
		arch == QBDT_ARCH_ARM64 ? &log_replay_a64 : &log_replay_x64;
	struct log_replayer *replayer = calloc(1, operations->size);

	if (!replayer)
		return NULL;
	replayer->operations = operations;
	replayer->revision = ISA_REVISION;
	operations->init(replayer);
	return replayer;
}

void log_replayer_destroy(struct log_replayer *replayer)
{
	if (replayer)
		free(replayer->buffer.bytes);
	free(replayer);
}

void log_replayer_forget_values(struct log_replayer *replayer)
{
	memset(&replayer->values, 0, sizeof(replayer->values));
}

void log_replayer_reset(struct log_replayer *replayer)
{
	log_replayer_forget_values(replayer);
	replayer->operations->forget_code(replayer);
}

uint8_t *log_replayer_grow(struct log_replayer *replayer, size_t used)
{
	const size_t capacity = 2 * used + 16 * LOG_LARGEST_RECORD;
	uint8_t *bytes = realloc(replayer->buffer.bytes, capacity);

	if (!bytes)
		return NULL;
	replayer->buffer = (struct replay_buffer){ bytes, bytes + capacity - LOG_LARGEST_RECORD };
	return bytes + used;
}

enum log_replayed log_replay(struct log_replayer *replayer, const struct log_run *run,
			     const struct qbdt_state *state, bool keeps)
{
	if (replayer->start >= (size_t)(replayer->buffer.full - replayer->buffer.bytes) &&
	    !log_replayer_grow(replayer, replayer->start))
		return LOG_NO_MEMORY;
	return replayer->operations->replay(replayer, run, state, keeps ? run->kept : 0);
}

const void *log_apply_run(const struct tiptoe_run *run, struct qbdt_state *state)
{
	const __u64 *value = run->values + run->misses_size / sizeof(*value);

	for (uint32_t mask = run->changed_gprs; mask; mask &= mask - 1)
		state->regs[lowest_bit(mask)] = *value++;
	for (uint32_t mask = run->changed_vectors; mask; mask &= mask - 1, value += 2)
		state->vectors[lowest_bit(mask)] = (struct qbdt_vector){ value[0], value[1] };
	state->nzcv = run->record.flags & TIPTOE_INSTRUCTION_NZCV;
	return value;
}

struct log_run log_run_of(const struct tiptoe_run *record, struct qbdt_state *state,
			  const void **accesses)
{
	*accesses = log_apply_run(record, state);
	return (struct log_run){ record->count,
				 record->kept,
				 record->pc,
				 record->end_pc,
				 log_hash(state->regs, state->vectors, record->changed_vectors,
					  record->end_pc, state->nzcv),
				 &record->context,
				 record->values,
				 record->misses_size };
}

const void *log_replayer_run(struct log_replayer *replayer, const struct tiptoe_run *run,
			     struct qbdt_state *state, size_t *size)
{
	const struct qbdt_state before = *state;
	const struct log_run logged = log_run_of(run, state, &(const void *){ NULL });

	if (run->record.flags & TIPTOE_RUN_RESETS)
		log_replayer_forget_values(replayer);
	else if (run->serial != replayer->serial)
		return NULL;
	replayer->serial = run->serial + 1;
	if (log_replay(replayer, &logged, &before, true))
		return NULL;
	*size = replayer->size;
	return log_replayer_records(replayer);
}
