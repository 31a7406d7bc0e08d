// SPDX-License-Identifier: MIT
#include "record/outside.h"

#include <stdlib.h>
#include <sys/param.h>

#include "util/tree.h"

#define BLOCK_SIZE 256
#define ROW_SIZE 64
#define MAX_BLOCKS 16384
#define MAX_RUN 16384
#define PIECE 16

struct block {
	uint64_t addr;
	uint8_t bytes[BLOCK_SIZE];
	uint64_t written[BLOCK_SIZE / ROW_SIZE]; /* a bit for each byte of a row */
};

/* Joins the blocks' written bytes into runs, and those into records. */
struct gathering {
	struct bytes *out;
	size_t instruction_at; /* in @out */
	size_t pieces_left; /* in that instruction */
	struct bytes overflow;
	uint64_t addr;
	size_t size;
	uint8_t run[MAX_RUN + ROW_SIZE];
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
		*memory = (struct tiptoe_memory){ { TIPTOE_RECORD_MEMORY, MEMORY_OF_FOLLOWED_CODE,
						    size },
						  rest,
						  gathering->addr + fitting };
		memcpy(memory->bytes, gathering->run + fitting, rest);
	}
	gathering->size = 0;
}

static void gather_row(struct gathering *gathering, uint64_t addr, const uint8_t *bytes,
		       uint64_t written)
{
	while (written) {
		size_t at = __builtin_ctzll(written);
		uint64_t beyond = written + (1ULL << at); /* the carry stops after the run */
		size_t size = (beyond ? __builtin_ctzll(beyond) : ROW_SIZE) - at;

		if (gathering->addr + gathering->size != addr + at || gathering->size >= MAX_RUN) {
			end_run(gathering);
			gathering->addr = addr + at;
		}
		memcpy(gathering->run + gathering->size, bytes + at, size);
		gathering->size += size;
		written &= beyond;
	}
}

static void gather_block(const void *node, VISIT visit, void *gathering)
{
	const struct block *block = tree_visited(node, visit);

	for (size_t at = 0; block && at < BLOCK_SIZE; at += ROW_SIZE)
		gather_row(gathering, block->addr + at, block->bytes + at,
			   block->written[at / ROW_SIZE]);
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

/* For the bytes of one store, a call of memcpy() takes longer than the copy. */
static void copy_few(uint8_t *to, const uint8_t *from, size_t size)
{
	size_t i = 0;

	for (; i + sizeof(uint64_t) <= size; i += sizeof(uint64_t))
		memcpy(to + i, from + i, sizeof(uint64_t));
	for (; i < size; i++)
		to[i] = from[i];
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

		size = MIN(left, ROW_SIZE - at % ROW_SIZE);
		block->written[at / ROW_SIZE] |= (size < ROW_SIZE ? (1ULL << size) - 1 : ~0ULL)
						 << at % ROW_SIZE;
		copy_few(block->bytes + at, value, size);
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

void outside_flush(struct outside *outside, struct bytes *out)
{
	flush(outside, out);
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
