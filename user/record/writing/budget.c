// SPDX-License-Identifier: MIT
#include "record/writing/budget.h"

#include <stdlib.h>

/* A record takes at most this many times its size on disk, as hex in the .meta with its names. */
#define GROWTH 4
#define RESERVE (8 << 10) /* for the first and the last lines of one more file */

static uint64_t room(const struct budget *budget)
{
	uint64_t used = budget->writers->size_bound + RESERVE;

	return used < budget->limit ? (budget->limit - used) / GROWTH : 0;
}

/* Passes on what has been gathered, as a chunk that leaves @left of the instructions for later. */
static int pass_part(struct budget *budget, const struct tiptoe_chunk *whole, uint32_t left)
{
	struct tiptoe_chunk *part = chunk_in(&budget->part);
	int result;

	chunk_make_partial(part);
	part->space_instructions -= left;
	result = writer_set_add_chunk(budget->writers, part);
	chunk_begin(&budget->part, whole);
	return result ?: writer_set_flush(budget->writers);
}

static int add_in_parts(struct budget *budget, const struct tiptoe_chunk *chunk)
{
	struct source *source = budget->writers->context.source;
	uint32_t left = chunk->instructions;

	chunk_begin(&budget->part, chunk);
	for_each_record(record, chunk) {
		bool is_instruction = record->type == TIPTOE_RECORD_INSTRUCTION;

		if (is_instruction && !left)
			break;
		if (budget->part.size + record->size > room(budget) &&
		    pass_part(budget, chunk, left))
			return -1;
		if (budget->part.size + record->size > room(budget)) {
			budget->is_spent = true;
			budget->writers->stop_reason = REASON_MAX_BYTES;
			source->operations->stop(source);
			return 0;
		}
		bytes_append(&budget->part, record, record->size);
		chunk_in(&budget->part)->instructions += is_instruction;
		left -= is_instruction;
	}
	return writer_set_add_chunk(budget->writers, chunk_in(&budget->part));
}

static int add_chunk(void *context, const struct tiptoe_chunk *chunk)
{
	struct budget *budget = context;

	if (budget->is_spent)
		return 0;
	/* The bound is loose until the files are flushed, which costs them some compression. */
	if (room(budget) < chunk->size && writer_set_flush(budget->writers))
		return -1;
	return room(budget) < chunk->size ? add_in_parts(budget, chunk) :
					    writer_set_add_chunk(budget->writers, chunk);
}

void budget_init(struct budget *budget, uint64_t limit, struct writer_set *writers)
{
	*budget = (struct budget){ .limit = limit, .writers = writers };
	writers->context.source->sink = (struct chunk_sink){ add_chunk, budget };
}

void budget_destroy(struct budget *budget)
{
	free(budget->part.data);
}
