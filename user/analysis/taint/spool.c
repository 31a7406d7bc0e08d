// SPDX-License-Identifier: MIT
#include "analysis/taint/spool.h"

#include <errno.h>
#include <stdlib.h>
#include <zstd.h>

#include "util/bytes.h"
#include "util/scratch_file.h"

#define SEGMENT_BYTES (1 << 20)
#define MAX_STEP_BYTES ((5 + 5 * MAX_FLOWS) * MAX_NUMBER_BYTES)
#define RAW_BYTES (SEGMENT_BYTES + MAX_STEP_BYTES)
#define PACKED_BYTES ZSTD_COMPRESSBOUND(RAW_BYTES)
#define COMPRESSION_LEVEL 1

enum {
	IS_INSTRUCTION = 1,
	IS_SELECTED = 2,
	IS_UNMODELLED = 4,
	FOLLOWS_GAP = 8,
	JUMPS = 16, /* it is not the next instruction of the same thread */
	FLAG_BITS = 5
};

struct spool {
	struct scratch_file file;
	uint32_t *sizes; /* of the segments in the file */
	size_t segment_count, segment_capacity;
	uint64_t file_size;

	/* Numbers that rise are kept as differences from these, so that a loop repeats exactly. */
	uint64_t n, pc, thread;
	uint64_t locs[2]; /* the last of memory, and the last beyond it */
	size_t used;
	uint8_t raw[RAW_BYTES];
	uint8_t packed[PACKED_BYTES];
	struct flows flows;
};

struct spool *spool_create(void)
{
	return xcalloc(1, sizeof(struct spool));
}

void spool_destroy(struct spool *spool)
{
	scratch_close(&spool->file);
	free(spool->sizes);
	free(spool);
}

static int write_segment(struct spool *spool)
{
	size_t size = ZSTD_compress(spool->packed, sizeof(spool->packed), spool->raw, spool->used,
				    COMPRESSION_LEVEL);

	if (ZSTD_isError(size))
		out_of_memory();
	if (scratch_write(&spool->file, spool->packed, size, spool->file_size))
		return -1;
	ARRAY_ADD(spool->sizes, spool->segment_count, spool->segment_capacity) = size;
	spool->file_size += size;
	spool->used = 0;
	return 0;
}

static int read_segment(struct spool *spool)
{
	size_t size = spool->sizes[--spool->segment_count];

	spool->file_size -= size;
	if (scratch_read(&spool->file, spool->packed, size, spool->file_size))
		return -1;
	errno = EIO;
	spool->used = ZSTD_decompress(spool->raw, sizeof(spool->raw), spool->packed, size);
	return ZSTD_isError(spool->used) ? scratch_fail(&spool->file) : 0;
}

/* Seven bits a byte, to be read from the end: the top bit is set if more bytes come before. */
static inline uint8_t *put(uint8_t *at, uint64_t value)
{
	unsigned int shift = value < 0x80 ? 0 : (63 - __builtin_clzll(value)) / 7 * 7;

	*at++ = value >> shift;
	while (shift)
		*at++ = value >> (shift -= 7) | 0x80;
	return at;
}

static inline uint64_t get(const uint8_t **at)
{
	uint64_t value = 0;

	for (unsigned int shift = 0;; shift += 7) {
		uint8_t byte = *--*at;

		value |= (uint64_t)(byte & 0x7f) << shift;
		if (!(byte & 0x80))
			return value;
	}
}

static inline uint8_t *put_loc(struct spool *spool, uint8_t *at, uint64_t loc)
{
	const unsigned int area = loc >= TAINT_OFFSETS;
	const uint64_t distance = loc - spool->locs[area];

	if (loc < TAINT_MEMORY)
		return put(at, loc << 1);
	spool->locs[area] = loc;
	return put(at, zigzag(distance) << 2 | area << 1 | 1);
}

static inline uint64_t get_loc(struct spool *spool, const uint8_t **at)
{
	uint64_t value = get(at), *last = &spool->locs[value >> 1 & 1], loc = *last;

	if (!(value & 1))
		return value >> 1;
	*last -= unzigzag(value >> 2);
	return loc;
}

int spool_push(struct spool *spool, const struct taint_step *step)
{
	const bool jumps = step->n != spool->n + 1 || step->thread != spool->thread;
	const struct flows *flows = step->flows;
	uint8_t *at;

	if (spool->used >= SEGMENT_BYTES && write_segment(spool))
		return -1;
	at = spool->raw + spool->used;
	for (const struct flow *f = flows->list; f < flows->list + flows->count; f++) {
		at = put_loc(spool, at, f->to);
		at = is_source(f->kind) ? put(at, f->from) : put_loc(spool, at, f->from);
		if (f->from_size != f->size)
			at = put(at, f->from_size);
		at = put(at, f->size << 1 | (f->from_size != f->size));
		*at++ = f->kind | f->detail << 4;
	}
	if (jumps)
		at = put(put(at, spool->thread), step->n - spool->n);
	at = put(at, zigzag(step->pc - spool->pc));
	at = put(at, flows->count << FLAG_BITS | (step->is_instruction ? IS_INSTRUCTION : 0) |
			     (step->is_selected ? IS_SELECTED : 0) |
			     (step->is_unmodelled ? IS_UNMODELLED : 0) |
			     (step->follows_gap ? FOLLOWS_GAP : 0) | (jumps ? JUMPS : 0));
	spool->pc = step->pc;
	spool->thread = step->thread;
	spool->n = step->n;
	spool->used = at - spool->raw;
	return 0;
}

int spool_pop(struct spool *spool, struct taint_step *step)
{
	const uint8_t *at;
	uint64_t head;

	if (!spool->used && !spool->segment_count)
		return 0;
	if (!spool->used && read_segment(spool))
		return -1;
	at = spool->raw + spool->used;
	head = get(&at);
	*step = (struct taint_step){ .n = spool->n,
				     .pc = spool->pc,
				     .thread = spool->thread,
				     .is_instruction = head & IS_INSTRUCTION,
				     .is_selected = head & IS_SELECTED,
				     .is_unmodelled = head & IS_UNMODELLED,
				     .follows_gap = head & FOLLOWS_GAP,
				     .flows = &spool->flows };
	spool->pc -= unzigzag(get(&at));
	spool->n -= head & JUMPS ? get(&at) : 1;
	if (head & JUMPS)
		spool->thread = get(&at);
	spool->flows.count = head >> FLAG_BITS;
	for (size_t i = spool->flows.count; i--;) {
		struct flow *f = &spool->flows.list[i];

		f->detail = *--at >> 4;
		f->kind = *at % 16;
		f->size = get(&at);
		f->from_size = f->size & 1 ? get(&at) : f->size >> 1;
		f->size >>= 1;
		f->from = is_source(f->kind) ? get(&at) : get_loc(spool, &at);
		f->to = get_loc(spool, &at);
	}
	spool->used = at - spool->raw;
	return 1;
}
