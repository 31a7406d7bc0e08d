// SPDX-License-Identifier: MIT
#include "trace/index/index_reader.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/queue.h>
#include <unistd.h>

#include "util/map.h"

#define MAX_CACHED_BYTES (32 << 20)

/* A piece is all of one key's entries in a run. */
struct plain_block {
	TAILQ_ENTRY(plain_block) link;
	uint32_t number, size;
	struct block_piece {
		uint64_t key;
		struct bytes_view entries;
	} * pieces;
	size_t count, capacity;
	char bytes[];
};

struct index_reader {
	const struct index_file *file;
	ZSTD_DCtx *context;
	struct bytes packed;
	struct map by_number;
	TAILQ_HEAD(, plain_block) cached; /* the one that was used last comes last */
	size_t cached_bytes;
	bool has_failed;
};

struct index_reader *index_reader_create(const struct index_file *file)
{
	struct index_reader *reader = xcalloc(1, sizeof(*reader));

	reader->file = file;
	reader->context = ZSTD_createDCtx();
	if (!reader->context)
		out_of_memory();
	TAILQ_INIT(&reader->cached);
	return reader;
}

static void free_block(void *block)
{
	free(((struct plain_block *)block)->pieces);
	free(block);
}

void index_reader_destroy(struct index_reader *reader)
{
	if (!reader)
		return;
	map_free(&reader->by_number, free_block);
	ZSTD_freeDCtx(reader->context);
	free(reader->packed.data);
	free(reader);
}

bool index_reader_has_failed(const struct index_reader *reader)
{
	return reader->has_failed;
}

static bool unpack(struct index_reader *reader, const struct index_block *block, char *to)
{
	const struct index_file *file = reader->file;
	char *packed = bytes_reserve(&reader->packed, block->size);

	errno = EIO;
	if (pread(file->fd, packed, block->size, (off_t)block->offset) == block->size &&
	    ZSTD_decompressDCtx(reader->context, to, block->plain_size, packed, block->size) ==
		    block->plain_size)
		return true;
	if (!reader->has_failed) {
		report_error("cannot read the index in %s: %m", file->path ?: "its temporary file");
		report_hint("run the command again, and it builds a new one");
	}
	if (file->path)
		unlink(file->path);
	reader->has_failed = true;
	return false;
}

static struct plain_block *load(struct index_reader *reader, uint32_t number)
{
	const struct index_block *block = &reader->file->blocks[number];
	struct plain_block *plain = malloc(sizeof(*plain) + block->plain_size);
	uint64_t key = block->first_key;
	struct bytes_view view;

	if (!plain)
		out_of_memory();
	*plain = (struct plain_block){ .number = number, .size = block->plain_size };
	view = (struct bytes_view){ plain->bytes, plain->bytes + block->plain_size };
	if (!unpack(reader, block, plain->bytes))
		return plain;
	while (bytes_remain(&view)) {
		struct block_piece *piece =
			&ARRAY_ADD(plain->pieces, plain->count, plain->capacity);

		piece->key = key += bytes_get(&view);
		piece->entries = bytes_take(&view, bytes_get(&view));
	}
	plain->size += plain->capacity * sizeof(*plain->pieces);
	return plain;
}

static const struct plain_block *get_block(struct index_reader *reader, uint32_t number)
{
	struct plain_block *plain = map_get(&reader->by_number, number);

	if (plain) {
		TAILQ_REMOVE(&reader->cached, plain, link);
	} else {
		while (reader->cached_bytes > MAX_CACHED_BYTES) {
			struct plain_block *oldest = TAILQ_FIRST(&reader->cached);

			TAILQ_REMOVE(&reader->cached, oldest, link);
			reader->cached_bytes -= oldest->size;
			free_block(map_take(&reader->by_number, oldest->number));
		}
		*map_slot(&reader->by_number, number) = plain = load(reader, number);
		reader->cached_bytes += plain->size;
	}
	TAILQ_INSERT_TAIL(&reader->cached, plain, link);
	return plain;
}

static bool next_run(const struct index_file *file, struct index_scan *scan)
{
	while (scan->runs_begun < file->summary.run_count) {
		const struct index_run *run = &file->runs[scan->runs_begun++];
		uint32_t high = run->first_block + run->block_count;

		if (run->table != scan->table || run->first_time > scan->last_time ||
		    run->last_time < scan->first_time)
			continue;
		scan->end_block = high;
		for (scan->block = run->first_block; scan->block < high;) {
			const uint32_t middle = scan->block + (high - scan->block) / 2;

			if (file->blocks[middle].last_key < scan->first_key)
				scan->block = middle + 1;
			else
				high = middle;
		}
		return true;
	}
	return false;
}

static bool next_block(struct index_reader *reader, struct index_scan *scan)
{
	while (scan->block == scan->end_block ||
	       reader->file->blocks[scan->block].first_key > scan->last_key)
		if (!next_run(reader->file, scan))
			return false;
	scan->plain = get_block(reader, scan->block++);
	scan->piece = 0;
	for (size_t high = scan->plain->count; scan->piece < high;) {
		const size_t middle = scan->piece + (high - scan->piece) / 2;

		if (scan->plain->pieces[middle].key < scan->first_key)
			scan->piece = middle + 1;
		else
			high = middle;
	}
	return true;
}

static bool next_piece(struct index_reader *reader, struct index_scan *scan)
{
	while (!scan->plain || scan->piece == scan->plain->count ||
	       scan->plain->pieces[scan->piece].key > scan->last_key)
		if (!next_block(reader, scan))
			return false;
	scan->key = scan->plain->pieces[scan->piece].key;
	scan->entries = scan->plain->pieces[scan->piece++].entries;
	scan->time = 0;
	return true;
}

bool index_scan_next(struct index_reader *reader, struct index_scan *scan)
{
	while (bytes_remain(&scan->entries) || next_piece(reader, scan)) {
		scan->time += bytes_get(&scan->entries);
		scan->bytes = bytes_take(&scan->entries, bytes_get(&scan->entries));
		if (scan->time > scan->last_time)
			scan->entries.at = scan->entries.end;
		else if (scan->time >= scan->first_time)
			return true;
	}
	return false;
}

struct bytes_view index_get(struct index_reader *reader, enum index_kind kind, uint64_t number)
{
	struct index_scan scan = INDEX_SCAN_OF(INDEX_STATE, index_key(kind, number));

	return index_scan_next(reader, &scan) ? scan.bytes : (struct bytes_view){};
}
