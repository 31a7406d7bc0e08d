// SPDX-License-Identifier: MIT
#include "record/filters/outside_writes.h"

#include <stdlib.h>
#include <sys/param.h>

#include "util/map.h"

#define BLOCK_SIZE 256
#define ROW_SIZE 64
#define MAX_BLOCKS 16384
#define MAX_RUN 16384
#include "arch/arch.h"

#define PIECE 16
#define MAX_A64_PIECES 128 /* of an interpreted instruction */
#define MAX_X64_PIECES 4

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

static void end_run(struct gathering *gathering)
{
	size_t fitting = MIN(gathering->size, gathering->pieces_left * PIECE);
	size_t rest = gathering->size - fitting, size;

	if (fitting) {
		struct tiptoe_access *access;

		size = sizeof(*access) + roundup(fitting, sizeof(uint64_t));
		access = bytes_append(gathering->out, NULL, size);
		*access = (struct tiptoe_access){ gathering->addr, fitting, TIPTOE_ACCESS_WRITE };
		memcpy(access->value, gathering->run, fitting);
		((struct tiptoe_record *)(gathering->out->data + gathering->instruction_at))
			->size += size;
		gathering->pieces_left -= howmany(fitting, PIECE);
	}
	if (rest) {
		struct stage_write *memory;

		size = sizeof(*memory) + roundup(rest, sizeof(uint64_t));
		memory = bytes_append(&gathering->overflow, NULL, size);
		*memory = (struct stage_write){ { STAGE_RECORD_WRITE, 0, size },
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

static void gather_blocks(struct gathering *gathering, const struct map *blocks)
{
	const struct block *block;
	void **sorted = map_sorted(blocks);

	for (void **each = sorted; (block = *each); each++)
		for (size_t at = 0; at < BLOCK_SIZE; at += ROW_SIZE)
			gather_row(gathering, block->addr + at, block->bytes + at,
				   block->written[at / ROW_SIZE]);
	free(sorted);
}

static size_t held_size(const struct outside_writes *outside)
{
	return outside->held.size ? ((const struct tiptoe_record *)outside->held.data)->size : 0;
}

uint32_t outside_instructions(const struct outside_writes *outside)
{
	return outside->held.size ? record_instructions((const void *)outside->held.data) : 0;
}

/* What the held instruction's own accesses leave, at the least. Most often it is a branch. */
static size_t free_pieces(const struct outside_writes *outside)
{
	const struct tiptoe_instruction *instruction = (const void *)outside->held.data;
	const struct tiptoe_run *run = (const void *)instruction;
	const bool is_x86 = arch_native() == &arch_x86_64;
	size_t size = held_size(outside);

	if (!size)
		return 0;
	if (run->record.type == TIPTOE_RECORD_RUN && !is_x86)
		return run->record.flags & TIPTOE_RUN_ENDS_IN_BRANCH && run->kept == run->count ?
			       TIPTOE_MAX_PIECES :
			       TIPTOE_MAX_PIECES - MAX_A64_PIECES;
	if (run->record.type == TIPTOE_RECORD_RUN)
		return TIPTOE_MAX_PIECES - MAX_X64_PIECES;
	size -= sizeof(*instruction) +
		sizeof(*instruction->values) *
			(__builtin_popcount(instruction->changed_gprs) +
			 2 * __builtin_popcount(instruction->changed_vectors));
	/* The same on both engines. */
	size = MAX(size / PIECE, is_x86 ? MAX_X64_PIECES : 0);
	return TIPTOE_MAX_PIECES - MIN(size, TIPTOE_MAX_PIECES);
}

static void flush_with_writes(struct outside_writes *outside, struct bytes *out)
{
	const size_t size = held_size(outside);
	struct gathering gathering;

	gathering.out = out;
	gathering.instruction_at = out->size;
	gathering.pieces_left = free_pieces(outside);
	gathering.overflow = (struct bytes){};
	gathering.addr = gathering.size = 0;
	bytes_append(out, outside->held.data, size);
	gather_blocks(&gathering, &outside->blocks);
	end_run(&gathering);
	if (size)
		bytes_append(out, outside->held.data + size, outside->held.size - size);
	bytes_append(out, gathering.overflow.data, gathering.overflow.size);
	free(gathering.overflow.data);
	map_free(&outside->blocks, free);
}

void outside_flush(struct outside_writes *outside, struct bytes *out)
{
	if (map_count(&outside->blocks))
		flush_with_writes(outside, out);
	else if (outside->held.size)
		bytes_append(out, outside->held.data, outside->held.size);
	chunk_in(out)->instructions += outside_instructions(outside);
	outside->held.size = 0;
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

static void write_bytes(struct outside_writes *outside, const struct tiptoe_access *access)
{
	uint64_t addr = access->addr % TIPTOE_ALL_MEMORY;
	const uint8_t *value = (const uint8_t *)access->value;

	for (size_t left = access->size, size; left; left -= size, addr += size, value += size) {
		size_t at = addr % BLOCK_SIZE;
		struct block *block =
			map_get(&outside->blocks, addr - at) ?:
				map_get_or_add(&outside->blocks, addr - at, sizeof(*block));

		size = MIN(left, ROW_SIZE - at % ROW_SIZE);
		block->written[at / ROW_SIZE] |= (size < ROW_SIZE ? (1ULL << size) - 1 : ~0ULL)
						 << at % ROW_SIZE;
		copy_few(block->bytes + at, value, size);
	}
}

static void add_writes(struct outside_writes *outside, const struct tiptoe_writes *writes,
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
		outside_flush(outside, out);
		bytes_append(out, &lost, sizeof(lost));
	}
	if (map_count(&outside->blocks) > MAX_BLOCKS)
		outside_flush(outside, out);
}

void outside_add(struct outside_writes *outside, const struct tiptoe_record *record,
		 struct bytes *out)
{
	bool leads_out = record->type == STAGE_RECORD_MAP || record->type == TIPTOE_RECORD_STRING ||
			 record->type == STAGE_RECORD_LEAVE;

	if (record->type == TIPTOE_RECORD_WRITES) {
		add_writes(outside, (const void *)record, out);
		return;
	}
	/* With no instruction to give them to, writes can wait for whatever depends on memory. */
	if (outside->held.size ? !leads_out || outside->held.size - held_size(outside) > MAX_RUN :
				 !leads_out && record->type != TIPTOE_RECORD_SYSCALL)
		outside_flush(outside, out);
	bytes_append(record_instructions(record) || outside->held.size ? &outside->held : out,
		     record, record->size);
}

void outside_end(struct outside_writes *outside, struct bytes *out)
{
	map_free(&outside->blocks, free);
	outside_flush(outside, out);
}

void outside_destroy(struct outside_writes *outside)
{
	map_free(&outside->blocks, free);
	free(outside->held.data);
}
