/* SPDX-License-Identifier: MIT */
/* For the stages that rewrite chunks between a source and the files. */
#ifndef TIPTOE_CHUNKS_H
#define TIPTOE_CHUNKS_H

#include <stdbool.h>
#include <string.h>

#include "uapi/control.h"
#include "util/bytes.h"
#include "util/map.h"

/* Records that only stages make. They lie among the kernel's, with types above all of those. */
enum stage_record_type {
	STAGE_RECORD_MAP = 0x80,
	STAGE_RECORD_LEAVE,
	STAGE_RECORD_WRITE,
};

/* A struct tiptoe_map whose file has been read. */
struct stage_map {
	struct tiptoe_record record;
	bool is_program, is_vdso, is_on_disk, is_copy;
	bool names_trace; /* the file's header is to describe this module */
	uint64_t start, end, offset;
	const struct image *image; /* empty if there is no file; the cache keeps it */
	char path[];
};

/* An import of code that no file describes. All are run-time addresses. */
struct lazy_import {
	uint64_t slot, resolver_slot;
	uint64_t stub; /* or 0 */
	struct lazy_import *older;
	char name[];
};

struct callee {
	uint64_t addr; /* its PLT stub's, while it is not yet bound */
	const struct library_call *function; /* NULL if it is none of the table's */
	bool is_unbound;
	const struct lazy_import *import; /* if no file names its stub */
};

/* A struct tiptoe_leave whose callee has been looked up. */
struct stage_leave {
	struct tiptoe_record record;
	uint64_t site, target, return_addr, sp;
	uint64_t args[TIPTOE_CALLEE_ARGS];
	struct callee callee;
};

/* What code outside the scope wrote, and no instruction has room for. */
struct stage_write {
	struct tiptoe_record record;
	uint32_t size;
	uint64_t addr;
	uint8_t bytes[];
};

/* Takes a chunk, which lasts only for the call. Reports a failure and returns -1. */
struct chunk_sink {
	int (*consume)(void *context, const struct tiptoe_chunk *chunk);
	void *context;
};

/* A chunk that is built in @bytes starts as a copy of @like, without records. */
static inline void chunk_begin(struct bytes *bytes, const struct tiptoe_chunk *like)
{
	bytes->size = 0;
	((struct tiptoe_chunk *)bytes_append(bytes, like, sizeof(*like)))->instructions = 0;
}

static inline struct tiptoe_chunk *chunk_in(struct bytes *bytes)
{
	struct tiptoe_chunk *chunk = (struct tiptoe_chunk *)bytes->data;

	chunk->size = bytes->size;
	return chunk;
}

/* For a part of a chunk that is not its last. */
static inline void chunk_make_partial(struct tiptoe_chunk *chunk)
{
	chunk->end = TIPTOE_THREAD_GOES_ON;
	chunk->flags &= TIPTOE_CHUNK_OTHERS_RAN | TIPTOE_CHUNK_IN_PARENTS_MEMORY;
}

/* Whether the memory can go on changing, and has not just changed once. */
static inline bool region_is_lasting(const struct tiptoe_region *region)
{
	return region->kind >= TIPTOE_REGION_SHARED && region->kind <= TIPTOE_REGION_FILE;
}

static inline const struct tiptoe_record *record_after(const struct tiptoe_record *record)
{
	return (const void *)((const char *)record + record->size);
}

static inline uint32_t record_instructions(const struct tiptoe_record *record)
{
	return record->type == TIPTOE_RECORD_RUN ? ((const struct tiptoe_run *)record)->kept :
						   record->type == TIPTOE_RECORD_INSTRUCTION;
}

static inline const void *run_added_accesses(const struct tiptoe_run *run)
{
	return run->values + run->misses_size / sizeof(*run->values) +
	       __builtin_popcount(run->changed_gprs) +
	       (size_t)2 * __builtin_popcount(run->changed_vectors);
}

/* Takes a thread's registers past any of its records; past a run, to the end of all that it ran. */
struct qbdt_state;
void record_apply(const struct tiptoe_record *record, struct qbdt_state *state);

/* NOLINTBEGIN(bugprone-macro-parentheses): it declares @record */
#define for_each_record(record, chunk)                                         \
	for (const struct tiptoe_record *record = (const void *)((chunk) + 1); \
	     (const char *)record < (const char *)(chunk) + (chunk)->size;     \
	     record = record_after(record))
/* NOLINTEND(bugprone-macro-parentheses) */

static inline const struct tiptoe_access *access_after(const struct tiptoe_access *access)
{
	return (const void *)(access->value + (access->flags & TIPTOE_ACCESS_NO_VALUE ?
						       0 :
						       (access->size + 7) / 8));
}

#endif
