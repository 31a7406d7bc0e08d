/* SPDX-License-Identifier: MIT */
/* Where things are in a replay log, for the writer and the reader alike. */
#ifndef TIPTOE_LOG_LAYOUT_H
#define TIPTOE_LOG_LAYOUT_H

#include "../layout.h"
#include "isa/common/isa_miss.h"
#include "replay_log.h"
#include "uapi/records.h"

#define LOG_MAGIC "TIPTOLOG"
#define LOG_VERSION 1

struct log_header {
	char magic[8];
	uint32_t version, revision;
	uint64_t check; /* of the rest */
	struct disk_header trace; /* as in the QBDT file that it stands for */
};

/* Each kind of data is compressed by itself. */
enum log_stream {
	LOG_ENTRIES,
	LOG_CODE,
	LOG_PLACES,
	LOG_VALUES,
	LOG_STREAMS
};

enum log_block_flag {
	LOG_BEGINS_SEGMENT = 1 << 0,
	LOG_IS_END = 1 << 1,
	LOG_IS_DATA = 1 << 2, /* it has only values, which a line of the .meta names */
};

/* A zstd frame with a checksum follows for each stream that is not empty. */
struct log_block {
	uint64_t check; /* of the rest, and of the block's offset */
	uint64_t n, syscalls; /* before it */
	uint32_t flags, packed_size;
	uint32_t sizes[LOG_STREAMS];
};

#define LOG_USUAL_BLOCK (1 << 19) /* of all streams together */
#define LOG_LARGEST_BLOCK (1 << 20) /* no entry takes the difference */
#define LOG_USUAL_SEGMENT (1 << 21) /* instructions */
#define LOG_LONGEST_SEGMENT (1 << 23) /* in its runs */
#define LOG_RESET_WEIGHT 256 /* as many instructions count for emptying the caches */
#define LOG_MISSES_SIZE (1 << 16) /* of a run, as struct isa_miss */

enum log_entry {
	LOG_THREAD = 1,
	LOG_KEY_FRAME,
	LOG_ANCHOR,
	LOG_INST,
	LOG_RUN,
	LOG_CONTEXT,
	LOG_SVC,
	LOG_SVC_OF_INST,
	LOG_RECORD,
	LOG_IMAGE,
	LOG_THREAD_END,
	LOG_RESET,
};

#define LOG_CONTEXT_WORDS (sizeof(struct tiptoe_run_context) / sizeof(uint64_t))

/* What numbers are coded against. It is zero at the start of a segment. */
struct log_history {
	uint64_t pc, addr;
	uint32_t place;
	union {
		struct tiptoe_run_context context;
		uint64_t context_words[LOG_CONTEXT_WORDS];
	};
};

struct log_run {
	uint32_t count, kept;
	uint64_t pc, end_pc; /* a reader has only the first */
	uint32_t hash;
	const struct tiptoe_run_context *context;
	const void *misses;
	size_t misses_size;
};

static inline uint64_t log_mix(uint64_t hash, uint64_t word)
{
	hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
	return hash ^ hash >> 32;
}

/* Of what follows the check, which is the first word at @check. */
static inline uint64_t log_check(const uint64_t *check, const void *end, uint64_t seed)
{
	for (const uint8_t *at = (const uint8_t *)(check + 1); at < (const uint8_t *)end; at += 8)
		seed = log_mix(seed, get64(at));
	return seed;
}

/* Of the registers after a run. Of the vectors, only those in @mask count. */
static inline uint32_t log_hash(const uint64_t *gprs, const struct qbdt_vector *vectors,
				uint32_t mask, uint64_t pc, uint8_t nzcv)
{
	uint64_t hash = log_mix(pc, (uint64_t)mask << 4 | nzcv);

	for (int i = 0; i < TIPTOE_GPRS; i++)
		hash = log_mix(hash, gprs[i]);
	for (; mask; mask &= mask - 1) {
		const struct qbdt_vector *vector = &vectors[__builtin_ctz(mask)];

		hash = log_mix(log_mix(hash, vector->low), vector->high);
	}
	return hash;
}

/* Lists the struct tiptoe_access from @from up to @end, of which @room fit. Returns how many. */
static inline size_t log_list_accesses(struct qbdt_access *list, size_t room, const void *from,
				       const void *end)
{
	size_t count = 0;

	for (const struct tiptoe_access *access = from; (const void *)access < end && count < room;
	     access = (const void *)(access->value + (access->size + 7) / 8))
		list[count++] = (struct qbdt_access){
			access->addr, access->size, access->value,
			.direction = access->flags & TIPTOE_ACCESS_WRITE ? QBDT_WRITE : QBDT_READ
		};
	return count;
}

#endif
