// SPDX-License-Identifier: MIT
#include "record/outside.h"

#include <stdlib.h>
#include <sys/param.h>

#include "record/tree.h"

#define BLOCK_SIZE 256
#define MAX_BLOCKS 16384
#define MAX_RUN 16384
#define PIECE 16

struct block {
	uint64_t addr;
	uint8_t bytes[BLOCK_SIZE];
	uint8_t written[BLOCK_SIZE];
};

/* Joins the blocks' written bytes into runs, and those into records. */
struct gathering {
	struct bytes *out;
	size_t instruction_at; /* in @out */
	size_t pieces_left; /* in that instruction */
	struct bytes overflow;
	uint64_t addr;
	size_t size;
	uint8_t run[MAX_RUN + BLOCK_SIZE];
};

static size_t padded(size_t size)
{
	return roundup(size, sizeof(uint64_t));
}

static void end_run(struct gathering *gathering)
{
	size_t fitting = MIN(gathering->size, gathering->pieces_left * PIECE);
	size_t rest = gathering->size - fitting, size;

	if (fitting) {
		struct tiptoe_access *access;

		size = sizeof(*access) + padded(fitting);
		access = bytes_append(gathering->out, NULL, size);
		*access = (struct tiptoe_access){ gathering->addr, fitting, TIPTOE_ACCESS_WRITE };
		memcpy(access->value, gathering->run, fitting);
		((struct tiptoe_record *)(gathering->out->data + gathering->instruction_at))
			->size += size;
		gathering->pieces_left -= howmany(fitting, PIECE);
	}
	if (rest) {
		struct tiptoe_memory *memory;

		size = sizeof(*memory) + padded(rest);
		memory = bytes_append(&gathering->overflow, NULL, size);
		*memory = (struct tiptoe_memory){ { TIPTOE_RECORD_MEMORY, 0, size },
						  rest,
						  gathering->addr + fitting };
		memcpy(memory->bytes, gathering->run + fitting, rest);
	}
	gathering->size = 0;
}

static void gather_block(const void *node, VISIT visit, void *context)
{
	const struct block *block = tree_visited(node, visit);
	struct gathering *gathering = context;
	const uint8_t *first, *end;

	if (!block)
		return;
	for (end = block->written;
	     (first = memchr(end, true, block->written + BLOCK_SIZE - end));) {
		size_t at = first - block->written;

		end = memchr(first, false, BLOCK_SIZE - at) ?: block->written + BLOCK_SIZE;
		if (gathering->addr + gathering->size != block->addr + at ||
		    gathering->size >= MAX_RUN) {
			end_run(gathering);
			gathering->addr = block->addr + at;
		}
		memcpy(gathering->run + gathering->size, block->bytes + at, end - first);
		gathering->size += end - first;
	}
}

static void forget_blocks(struct outside *outside)
{
	tdestroy(outside->blocks, free);
	free(outside->recent);
	outside->blocks = outside->recent = NULL;
	outside->block_count = 0;
}

static void flush_with_writes(struct outside *outside, struct bytes *out)
{
	size_t size = outside->held.size ? ((struct tiptoe_record *)outside->held.data)->size : 0;
	struct gathering gathering;

	gathering.out = out;
	gathering.instruction_at = out->size;
	/* Its own accesses take no more pieces than this. */
	gathering.pieces_left = size ? TIPTOE_MAX_PIECES - MIN(size / PIECE, TIPTOE_MAX_PIECES) : 0;
	gathering.overflow = (struct bytes){};
	gathering.addr = gathering.size = 0;
	bytes_append(out, outside->held.data, size);
	twalk_r(outside->blocks, gather_block, &gathering);
	end_run(&gathering);
	if (size)
		bytes_append(out, outside->held.data + size, outside->held.size - size);
	bytes_append(out, gathering.overflow.data, gathering.overflow.size);
	free(gathering.overflow.data);
	forget_blocks(outside);
}

static void flush(struct outside *outside, struct bytes *out)
{
	if (outside->blocks)
		flush_with_writes(outside, out);
	else if (outside->held.size)
		bytes_append(out, outside->held.data, outside->held.size);
	chunk_in(out)->instructions += outside->held.size > 0;
	outside->held.size = 0;
}

static struct block *block_at(struct outside *outside, uint64_t addr)
{
	struct block **recent = &outside->recent[addr / BLOCK_SIZE % RECENT_BLOCKS];

	if (*recent && (*recent)->addr == addr)
		return *recent;
	*recent = tree_find(&outside->blocks, addr);
	if (!*recent) {
		*recent = tree_get(&outside->blocks, addr, sizeof(**recent));
		outside->block_count++;
	}
	return *recent;
}

static void write_bytes(struct outside *outside, const struct tiptoe_access *access)
{
	uint64_t addr = access->addr % TIPTOE_ALL_MEMORY;
	const uint8_t *value = (const uint8_t *)access->value;

	if (!outside->recent)
		outside->recent = xcalloc(RECENT_BLOCKS, sizeof(void *));
	for (size_t left = access->size, size; left; left -= size, addr += size, value += size) {
		size_t at = addr % BLOCK_SIZE;
		struct block *block = block_at(outside, addr - at);

		size = MIN(MIN(left, sizeof(uint64_t)), BLOCK_SIZE - at);
		/* By words, as a copy of a known size needs no call. */
		if (size == sizeof(uint64_t)) {
			memcpy(block->bytes + at, value, sizeof(uint64_t));
			memset(block->written + at, true, sizeof(uint64_t));
			continue;
		}
		for (size_t i = 0; i < size; i++) {
			block->bytes[at + i] = value[i];
			block->written[at + i] = true;
		}
	}
}

static void add_writes(struct outside *outside, const struct tiptoe_writes *writes,
		       struct bytes *out)
{
	const struct tiptoe_access *access = (const void *)writes->accesses;

	for (; (const void *)access < (const void *)record_after(&writes->record);
	     access = access_after(access)) {
		struct tiptoe_region lost;

		if (!(access->flags & TIPTOE_ACCESS_NO_VALUE)) {
			write_bytes(outside, access);
			continue;
		}
		lost = (struct tiptoe_region){ { TIPTOE_RECORD_REGION, 0, sizeof(lost) },
					       TIPTOE_REGION_UNRECORDED,
					       access->addr % TIPTOE_ALL_MEMORY,
					       access->size };
		flush(outside, out);
		bytes_append(out, &lost, sizeof(lost));
	}
	if (outside->block_count > MAX_BLOCKS)
		flush(outside, out);
}

void outside_add(struct outside *outside, const struct tiptoe_record *record, struct bytes *out)
{
	bool leads_out = record->type == TIPTOE_RECORD_MAP ||
			 record->type == TIPTOE_RECORD_STRING ||
			 record->type == TIPTOE_RECORD_LEAVE;

	if (record->type == TIPTOE_RECORD_WRITES) {
		add_writes(outside, (const void *)record, out);
		return;
	}
	/* With no instruction to give them to, writes can wait for whatever depends on memory. */
	if (outside->held.size ? !leads_out || outside->held.size > MAX_RUN :
				 !leads_out && record->type != TIPTOE_RECORD_CALL)
		flush(outside, out);
	bytes_append(record->type == TIPTOE_RECORD_INSTRUCTION || outside->held.size ?
			     &outside->held :
			     out,
		     record, record->size);
}

void outside_end(struct outside *outside, struct bytes *out)
{
	forget_blocks(outside);
	flush(outside, out);
}

void outside_destroy(struct outside *outside)
{
	forget_blocks(outside);
	free(outside->held.data);
}
