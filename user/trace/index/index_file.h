/* SPDX-License-Identifier: MIT */
/*
 * A trace's index: a list of epochs, and tables from keys to entries that are ordered by a time.
 * A table is written in sorted runs, each of compressed blocks, so that neither writing nor reading
 * needs all of it in memory. docs/internals/index.md says what the tables hold.
 */
#ifndef TIPTOE_INDEX_FILE_H
#define TIPTOE_INDEX_FILE_H

#include <zstd.h>

#include "util/bytes.h"

enum index_table {
	INDEX_STATE, /* its keys are from index_key() */
	INDEX_CODE,
	INDEX_TOUCHES,
	INDEX_TABLES
};

enum index_kind {
	KEY_CHECKPOINT, /* these four are by epoch */
	KEY_OUTLINE,
	KEY_FRAMES,
	KEY_RACES,
	KEY_VOLATILES,
	KEY_LAYOUT,
	KEY_FRAME_END,
	KEY_FUNCTIONS,
	KEY_THREADS,
	KEY_SIGNALS,
};

#define INDEX_KIND_SHIFT 56

static inline uint64_t index_key(enum index_kind kind, uint64_t number)
{
	return (uint64_t)kind << INDEX_KIND_SHIFT | number;
}

enum epoch_flag {
	EPOCH_HAS_EVENTS = 1 << 0, /* more than instructions that simply follow each other */
	EPOCH_HAS_OUTLINE = 1 << 1,
	EPOCH_HAS_GAP = 1 << 2, /* any memory may have changed */
	EPOCH_HAS_RACES = 1 << 3,
};

/* A part of the trace that can be read alone. It ends with an instruction or a memory image. */
struct epoch {
	uint64_t n; /* the instructions before it */
	uint64_t last_image; /* the address of the image that ends it, if one does */
	uint64_t since; /* the lowest of its items' */
	uint32_t flags;
	uint32_t volatiles, layout; /* the numbers of the keys that hold at its start */
	uint32_t reserved;
};

struct index_block {
	uint64_t first_key, last_key, offset;
	uint32_t size, plain_size;
};

struct index_run {
	uint64_t first_time, last_time;
	uint32_t table, first_block, block_count, reserved;
};

/* The file has the blocks, the three lists, and then this. */
struct index_summary {
	uint64_t instructions, syscalls, threads;
	uint64_t cut_off; /* see races_cut_off() */
	uint64_t data_size, run_count, block_count, epoch_count;
	uint64_t stamp; /* the file's time of modification, for as long as nobody has changed it */
};

/* Nothing changes it once it is built, so threads can share it. */
struct index_file {
	int fd;
	char *path; /* NULL unless it is in the cache */
	struct index_summary summary;
	struct index_run *runs;
	struct index_block *blocks;
	struct epoch *epochs;
};

/* Takes over @fd. NULL if it is not a whole index. */
struct index_file *index_file_open(int fd);
/* Takes NULL too. */
void index_file_close(struct index_file *file);

static inline uint32_t index_epoch_count(const struct index_file *file)
{
	return file->summary.epoch_count;
}

/* The epoch that has instruction @n, or else the last. */
uint32_t index_epoch_of(const struct index_file *file, uint64_t n);

/* The instructions up to its end. */
static inline uint64_t index_epoch_end(const struct index_file *file, uint32_t epoch)
{
	return epoch + 1 < index_epoch_count(file) ? file->epochs[epoch + 1].n :
						     file->summary.instructions;
}

/* Whether any epoch from @first and before @end has one of these flags. */
bool index_epochs_have(const struct index_file *file, uint32_t first, uint32_t end,
		       unsigned int flags);

#endif
