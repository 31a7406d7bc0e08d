// SPDX-License-Identifier: MIT
#include "trace/index/index_writer.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "qbdt_table.h"
#include "qbdt_util.h"

#define BLOCK_BYTES (32 << 10)
#define RUN_BYTES (24 << 20)
#define COMPRESSION_LEVEL 1

/* In the log, each entry begins with the offset of its key's next one. */
struct chain {
	struct table_key key;
	uint32_t head, tail;
	uint64_t time;
};

struct table_buffer {
	struct table chains;
	struct bytes log;
	uint64_t first_time, last_time;
};

struct index_writer {
	struct index_file *file;
	size_t run_capacity, block_capacity;
	struct table_buffer tables[INDEX_TABLES];
	struct index_block block; /* that is being filled */
	struct bytes plain, piece, packed;
	ZSTD_CCtx *context;
	int error;
};

struct index_writer *index_writer_create(struct index_file *file)
{
	struct index_writer *writer = xcalloc(1, sizeof(*writer));

	writer->file = file;
	writer->context = ZSTD_createCCtx();
	for (size_t i = 0; i < INDEX_TABLES; i++)
		if (!writer->context ||
		    qbdt_table_init(&writer->tables[i].chains, sizeof(struct chain)))
			out_of_memory();
	ZSTD_CCtx_setParameter(writer->context, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
	ZSTD_CCtx_setParameter(writer->context, ZSTD_c_checksumFlag, 1);
	return writer;
}

void index_add(struct index_writer *writer, enum index_table table, uint64_t key, uint64_t time,
	       const void *bytes, size_t size)
{
	struct table_buffer *buffer = &writer->tables[table];
	const uint32_t offset = buffer->log.size;
	const size_t count = buffer->chains.count;
	struct chain *chain = qbdt_table_insert(&buffer->chains, key);

	if (!chain || buffer->log.size + size > INT32_MAX)
		out_of_memory();
	if (buffer->chains.count > count)
		chain->head = offset;
	else
		memcpy(buffer->log.data + chain->tail, &offset, sizeof(offset));
	bytes_append(&buffer->log, NULL, sizeof(offset));
	bytes_put(&buffer->log, time - chain->time);
	bytes_put(&buffer->log, size);
	bytes_append(&buffer->log, bytes, size);
	chain->tail = offset;
	chain->time = time;
	buffer->first_time = count ? MIN(buffer->first_time, time) : time;
	buffer->last_time = count ? MAX(buffer->last_time, time) : time;
}

static void write_at(struct index_writer *writer, const void *bytes, size_t size, uint64_t *offset)
{
	errno = ENOSPC;
	if (!writer->error && size &&
	    pwrite(writer->file->fd, bytes, size, (off_t)*offset) != (ssize_t)size)
		writer->error = errno;
	*offset += size;
}

static void end_block(struct index_writer *writer)
{
	const size_t room = ZSTD_compressBound(writer->plain.size);
	struct index_file *file = writer->file;
	size_t size;

	if (!writer->plain.size)
		return;
	size = ZSTD_compress2(writer->context, bytes_reserve(&writer->packed, room), room,
			      writer->plain.data, writer->plain.size);
	if (ZSTD_isError(size))
		out_of_memory();
	writer->block.offset = file->summary.data_size;
	writer->block.size = size;
	writer->block.plain_size = writer->plain.size;
	ARRAY_ADD(file->blocks, file->summary.block_count, writer->block_capacity) = writer->block;
	write_at(writer, writer->packed.data, size, &file->summary.data_size);
	writer->plain.size = 0;
}

static void add_piece(struct index_writer *writer, const struct bytes *log,
		      const struct chain *chain)
{
	struct index_block *block = &writer->block;
	const uint64_t key = chain->key.key;

	writer->piece.size = 0;
	for (uint32_t at = chain->head;; at = get32(log->data + at)) {
		const char *start = log->data + at + sizeof(at);
		struct bytes_view entry = { start, log->data + log->size };

		bytes_get(&entry);
		bytes_take(&entry, bytes_get(&entry));
		bytes_append(&writer->piece, start, entry.at - start);
		if (at == chain->tail)
			break;
	}
	/* A block of one kind has narrow bounds, which spare most look-ups from reading it. */
	if (writer->plain.size + writer->piece.size > BLOCK_BYTES ||
	    (key ^ block->last_key) >> INDEX_KIND_SHIFT)
		end_block(writer);
	if (!writer->plain.size)
		block->first_key = block->last_key = key;
	bytes_put(&writer->plain, key - block->last_key);
	bytes_put(&writer->plain, writer->piece.size);
	bytes_append(&writer->plain, writer->piece.data, writer->piece.size);
	block->last_key = key;
}

static int by_key(const void *left, const void *right)
{
	const struct chain *a = left, *b = right;

	return COMPARE(a->key.key, b->key.key);
}

static void write_run(struct index_writer *writer, enum index_table table)
{
	struct table_buffer *buffer = &writer->tables[table];
	struct chain *sorted = xcalloc(buffer->chains.count, sizeof(*sorted)), *chain = NULL;
	struct index_file *file = writer->file;
	const uint32_t first = file->summary.block_count;
	size_t count = 0;

	while ((chain = qbdt_table_next(&buffer->chains, chain)))
		sorted[count++] = *chain;
	qsort(sorted, count, sizeof(*sorted), by_key);
	for (size_t i = 0; i < count; i++)
		add_piece(writer, &buffer->log, &sorted[i]);
	end_block(writer);
	ARRAY_ADD(file->runs, file->summary.run_count, writer->run_capacity) =
		(struct index_run){ buffer->first_time, buffer->last_time, table, first,
				    .block_count = file->summary.block_count - first };
	qbdt_table_clear(&buffer->chains);
	buffer->log.size = 0;
	free(sorted);
}

int index_writer_flush(struct index_writer *writer, bool all)
{
	for (enum index_table table = 0; table < INDEX_TABLES; table++) {
		const struct table_buffer *buffer = &writer->tables[table];

		if (buffer->log.size + 2 * buffer->chains.count * sizeof(struct chain) >
		    (all ? 0 : RUN_BYTES))
			write_run(writer, table);
	}
	return writer->error;
}

int index_writer_finish(struct index_writer *writer)
{
	struct index_file *file = writer->file;
	struct index_summary *summary = &file->summary;
	/* In the past even on a file system that counts in twos, so that any change shows. */
	const struct timespec times[] = { { .tv_nsec = UTIME_NOW },
					  { .tv_sec = (time(NULL) - 4) & ~1L } };
	uint64_t offset;
	int error;

	index_writer_flush(writer, true);
	offset = summary->data_size;
	summary->stamp = times[1].tv_sec;
	write_at(writer, file->runs, summary->run_count * sizeof(*file->runs), &offset);
	write_at(writer, file->blocks, summary->block_count * sizeof(*file->blocks), &offset);
	write_at(writer, file->epochs, summary->epoch_count * sizeof(*file->epochs), &offset);
	write_at(writer, summary, sizeof(*summary), &offset);
	futimens(file->fd, times);
	for (size_t i = 0; i < INDEX_TABLES; i++) {
		qbdt_table_free(&writer->tables[i].chains);
		free(writer->tables[i].log.data);
	}
	ZSTD_freeCCtx(writer->context);
	free(writer->plain.data);
	free(writer->piece.data);
	free(writer->packed.data);
	error = writer->error;
	free(writer);
	return error;
}
