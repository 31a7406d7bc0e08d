// SPDX-License-Identifier: MIT
#include "data/spool.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zstd.h>

#include "common/alloc.h"

#define SEGMENT_BYTES (1 << 20)
#define MAX_NUMBER_BYTES 10
#define MAX_STEP_BYTES ((5 + 5 * MAX_FLOWS) * MAX_NUMBER_BYTES)
#define RAW_BYTES (SEGMENT_BYTES + MAX_STEP_BYTES)
#define PACKED_BYTES ZSTD_COMPRESSBOUND(RAW_BYTES)
#define COMPRESSION_LEVEL 1

enum {
	IS_INSTRUCTION = 1,
	IS_SELECTED = 2,
	IS_UNMODELLED = 4,
	FOLLOWS_GAP = 8,
	FLAG_BITS = 4
};

struct spool {
	FILE *file;
	const char *directory;
	uint32_t *sizes; /* of the segments in the file */
	size_t segment_count, segment_capacity;
	off_t file_size;

	/* Numbers that rise are kept as differences from these, so that a loop repeats exactly. */
	uint64_t n, addr;
	size_t used;
	uint8_t raw[RAW_BYTES];
	uint8_t packed[PACKED_BYTES];
	struct flows flows;
};

struct spool *spool_create(void)
{
	struct spool *spool = xcalloc(1, sizeof(*spool));

	spool->directory = getenv("TMPDIR");
	if (!spool->directory || !*spool->directory)
		spool->directory = "/tmp";
	return spool;
}

void spool_destroy(struct spool *spool)
{
	if (spool->file)
		fclose(spool->file);
	free(spool->sizes);
	free(spool);
}

static int report_failure(const struct spool *spool)
{
	report_error("cannot keep a temporary file in %s: %s", spool->directory, strerror(errno));
	return report_hint("set TMPDIR to a directory with room for a few bytes an instruction");
}

static int open_file(struct spool *spool)
{
	char *path = xasprintf("%s/tiptoe-XXXXXX", spool->directory);
	int fd = mkstemp(path), error = errno;

	if (fd >= 0)
		unlink(path);
	free(path);
	errno = error;
	spool->file = fd < 0 ? NULL : fdopen(fd, "w+");
	return spool->file ? 0 : -1;
}

static int write_segment(struct spool *spool)
{
	size_t size = ZSTD_compress(spool->packed, sizeof(spool->packed), spool->raw, spool->used,
				    COMPRESSION_LEVEL);

	if (ZSTD_isError(size))
		out_of_memory();
	if ((!spool->file && open_file(spool)) ||
	    fwrite(spool->packed, size, 1, spool->file) != 1 || fflush(spool->file))
		return report_failure(spool);
	spool->sizes = xgrow(spool->sizes, &spool->segment_capacity, spool->segment_count + 1,
			     sizeof(*spool->sizes));
	spool->sizes[spool->segment_count++] = size;
	spool->file_size += size;
	spool->used = 0;
	return 0;
}

static int read_segment(struct spool *spool)
{
	size_t size = spool->sizes[--spool->segment_count];

	spool->file_size -= size;
	errno = EIO;
	if (pread(fileno(spool->file), spool->packed, size, spool->file_size) != (ssize_t)size)
		return report_failure(spool);
	spool->used = ZSTD_decompress(spool->raw, sizeof(spool->raw), spool->packed, size);
	return ZSTD_isError(spool->used) ? report_failure(spool) : 0;
}

/* Seven bits a byte, to be read from the end: the top bit is set if more bytes come before. */
static inline uint8_t *put(uint8_t *at, uint64_t value)
{
	unsigned int shift = (63 - __builtin_clzll(value | 1)) / 7 * 7;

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

static inline uint8_t *put_cell(struct spool *spool, uint8_t *at, uint64_t cell)
{
	int64_t distance = cell - spool->addr;

	if (cell < CELL_MEMORY)
		return put(at, cell << 1);
	spool->addr = cell;
	return put(at, (distance < 0 ? (uint64_t)~distance << 2 | 2 : (uint64_t)distance << 2) | 1);
}

static inline uint64_t get_cell(struct spool *spool, const uint8_t **at)
{
	uint64_t value = get(at), cell = spool->addr;

	if (!(value & 1))
		return value >> 1;
	spool->addr -= value & 2 ? ~(value >> 2) : value >> 2;
	return cell;
}

int spool_push(struct spool *spool, const struct step *step)
{
	const struct flows *flows = step->flows;
	uint8_t *at;

	if (spool->used >= SEGMENT_BYTES && write_segment(spool))
		return -1;
	at = spool->raw + spool->used;
	for (const struct flow *f = flows->list; f < flows->list + flows->count; f++) {
		at = put_cell(spool, at, f->to);
		at = is_source(f->kind) ? put(at, f->from) : put_cell(spool, at, f->from);
		at = put(put(at, f->size), f->from_size);
		*at++ = f->kind;
	}
	at = put(put(put(at, step->pc), step->thread), step->n - spool->n);
	at = put(at, flows->count << FLAG_BITS | (step->is_instruction ? IS_INSTRUCTION : 0) |
			     (step->is_selected ? IS_SELECTED : 0) |
			     (step->is_unmodelled ? IS_UNMODELLED : 0) |
			     (step->follows_gap ? FOLLOWS_GAP : 0));
	spool->n = step->n;
	spool->used = at - spool->raw;
	return 0;
}

int spool_pop(struct spool *spool, struct step *step)
{
	const uint8_t *at;
	uint64_t head;

	if (!spool->used && !spool->segment_count)
		return 0;
	if (!spool->used && read_segment(spool))
		return -1;
	at = spool->raw + spool->used;
	head = get(&at);
	*step = (struct step){ .n = spool->n,
			       .is_instruction = head & IS_INSTRUCTION,
			       .is_selected = head & IS_SELECTED,
			       .is_unmodelled = head & IS_UNMODELLED,
			       .follows_gap = head & FOLLOWS_GAP,
			       .flows = &spool->flows };
	spool->n -= get(&at);
	step->thread = get(&at);
	step->pc = get(&at);
	spool->flows.count = head >> FLAG_BITS;
	for (size_t i = spool->flows.count; i--;) {
		struct flow *f = &spool->flows.list[i];

		f->kind = *--at;
		f->from_size = get(&at);
		f->size = get(&at);
		f->from = is_source(f->kind) ? get(&at) : get_cell(spool, &at);
		f->to = get_cell(spool, &at);
	}
	spool->used = at - spool->raw;
	return 1;
}
