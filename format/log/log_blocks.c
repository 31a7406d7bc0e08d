// SPDX-License-Identifier: MIT
#include "log_blocks.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define LARGEST_PACKED (ZSTD_COMPRESSBOUND(LOG_LARGEST_BLOCK) + 1024)

static uint64_t header_check(const struct log_header *header)
{
	return log_check(&header->check, header + 1, header->version);
}

static uint64_t block_check(const struct log_block *block, uint64_t offset)
{
	return log_check(&block->check, block + 1, offset);
}

static int write_at(int fd, const void *bytes, size_t size, uint64_t offset,
		    struct qbdt_error *error)
{
	for (size_t done = 0; done < size;) {
		const ssize_t written = pwrite(fd, (const uint8_t *)bytes + done, size - done,
					       (off_t)(offset + done));

		if (written < 0 && errno != EINTR)
			return qbdt_fail_errno(error, offset + done, "cannot write");
		done += written < 0 ? 0 : written;
	}
	return 0;
}

int log_sink_write_header(struct log_sink *sink, struct qbdt_error *error)
{
	sink->header.check = header_check(&sink->header);
	return write_at(sink->fd, &sink->header, sizeof(sink->header), 0, error);
}

int log_sink_open(struct log_sink *sink, int fd, const struct qbdt_writer_options *options,
		  struct qbdt_error *error)
{
	sink->fd = fd;
	sink->header = (struct log_header){ LOG_MAGIC, LOG_VERSION, .revision = ISA_REVISION };
	if (qbdt_header_make(&sink->header.trace, options, error))
		return -1;
	sink->context = ZSTD_createCCtx();
	sink->packed = malloc(sizeof(sink->block) + LARGEST_PACKED +
			      (size_t)LOG_STREAMS * LOG_LARGEST_BLOCK);
	if (!sink->context || !sink->packed)
		return qbdt_fail_errno(error, 0, "cannot allocate a writer");
	for (size_t i = 0; i < LOG_STREAMS; i++)
		sink->at[i] = sink->start[i] =
			sink->packed + sizeof(sink->block) + LARGEST_PACKED + i * LOG_LARGEST_BLOCK;
	ZSTD_CCtx_setParameter(sink->context, ZSTD_c_compressionLevel, options->level ?: 1);
	ZSTD_CCtx_setParameter(sink->context, ZSTD_c_checksumFlag, 1);
	sink->file_size = sizeof(sink->header);
	return log_sink_write_header(sink, error);
}

static int write_streams(struct log_sink *sink, struct log_block *block, uint8_t *const *streams,
			 struct qbdt_error *error)
{
	uint8_t *frames = sink->packed + sizeof(*block);

	block->packed_size = 0;
	for (int i = 0; i < LOG_STREAMS; i++) {
		size_t size = block->sizes[i];

		if (size)
			size = ZSTD_compress2(sink->context, frames + block->packed_size,
					      LARGEST_PACKED - block->packed_size, streams[i],
					      size);
		if (ZSTD_isError(size))
			return qbdt_fail(error, QBDT_ERROR_SYSTEM, sink->file_size,
					 "cannot compress: %s", ZSTD_getErrorName(size));
		block->packed_size += size;
	}
	block->check = block_check(block, sink->file_size);
	memcpy(sink->packed, block, sizeof(*block));
	if (write_at(sink->fd, sink->packed, sizeof(*block) + block->packed_size, sink->file_size,
		     error))
		return -1;
	sink->file_size += sizeof(*block) + block->packed_size;
	return 0;
}

int log_sink_write_block(struct log_sink *sink, struct qbdt_error *error)
{
	for (int i = 0; i < LOG_STREAMS; i++) {
		sink->block.sizes[i] = sink->at[i] - sink->start[i];
		sink->at[i] = sink->start[i];
	}
	return write_streams(sink, &sink->block, sink->start, error);
}

int log_sink_write_data(struct log_sink *sink, const void *bytes, size_t size,
			struct qbdt_error *error)
{
	struct log_block block = { 0, sink->block.n, sink->block.syscalls, LOG_IS_DATA,
				   .sizes[LOG_VALUES] = size };

	return write_streams(sink, &block, (uint8_t *[]){ [LOG_VALUES] = (uint8_t *)bytes }, error);
}

void log_sink_free(struct log_sink *sink)
{
	ZSTD_freeCCtx(sink->context);
	free(sink->packed);
}

bool log_recognise(int fd)
{
	char magic[sizeof(LOG_MAGIC) - 1];

	return pread(fd, magic, sizeof(magic), 0) == sizeof(magic) &&
	       !memcmp(magic, LOG_MAGIC, sizeof(magic));
}

static int read_at(const struct log_source *source, void *to, size_t size, uint64_t offset,
		   struct qbdt_error *error)
{
	const ssize_t got = offset + size > source->file_size ?
				    0 :
				    TEMP_FAILURE_RETRY(pread(source->fd, to, size, (off_t)offset));

	if (got < 0)
		return qbdt_fail_errno(error, offset, "cannot read");
	return (size_t)got == size ?
		       0 :
		       qbdt_fail(error, QBDT_ERROR_TRUNCATED, offset, "the log has no end");
}

int log_source_peek(const struct log_source *source, uint64_t offset, struct log_block *block,
		    struct qbdt_error *error)
{
	uint64_t size = 0;

	if (read_at(source, block, sizeof(*block), offset, error))
		return -1;
	for (int i = 0; i < LOG_STREAMS; i++)
		size += block->sizes[i];
	if (block->check != block_check(block, offset) || size > LOG_LARGEST_BLOCK ||
	    block->packed_size > LARGEST_PACKED)
		return qbdt_fail(error, QBDT_ERROR_DAMAGED, offset, "a block's head is damaged");
	if (offset + sizeof(*block) + block->packed_size > source->file_size)
		return qbdt_fail(error, QBDT_ERROR_TRUNCATED, offset,
				 "the last block is cut short");
	return 0;
}

int log_source_open(struct log_source *source, int fd, struct qbdt_error *error)
{
	struct log_header *header = &source->header;
	struct qbdt_error ignored;
	struct log_block last;
	struct stat file;

	if (fstat(fd, &file))
		return qbdt_fail_errno(error, 0, "cannot read");
	source->fd = fd;
	source->file_size = file.st_size;
	source->next_offset = sizeof(*header);
	if (read_at(source, header, sizeof(*header), 0, error))
		return -1;
	if (header->version != LOG_VERSION)
		return qbdt_fail(error, QBDT_ERROR_UNSUPPORTED,
				 offsetof(struct log_header, version),
				 "the log is of version %u, and this tiptoe reads %d",
				 header->version, LOG_VERSION);
	if (!header->revision || header->revision > ISA_REVISION)
		return qbdt_fail(
			error, QBDT_ERROR_UNSUPPORTED, offsetof(struct log_header, revision),
			"the log needs revision %u of the interpreter, and this tiptoe has %d",
			header->revision, ISA_REVISION);
	if (header->check != header_check(header))
		return qbdt_fail(error, QBDT_ERROR_DAMAGED, 0, "the log's header is damaged");
	if (qbdt_header_check(&header->trace, sizeof(header->trace), error))
		return -1;
	source->is_finished =
		!log_source_peek(source, source->file_size - sizeof(last), &last, &ignored) &&
		last.flags & LOG_IS_END;
	source->context = ZSTD_createDCtx();
	source->packed = malloc(LARGEST_PACKED);
	source->unpacked = malloc(LOG_LARGEST_BLOCK);
	if (!source->context || !source->packed || !source->unpacked)
		return qbdt_fail_errno(error, 0, "cannot allocate a reader");
	return 0;
}

int log_source_load_next(struct log_source *source, struct qbdt_error *error)
{
	const uint64_t offset = source->next_offset;
	struct log_block *block = &source->block;
	size_t size, listed = 0;

	memset(source->streams, 0, sizeof(source->streams));
	if (log_source_peek(source, offset, block, error))
		return -1;
	if (block->flags & LOG_IS_DATA) {
		source->next_offset = offset + sizeof(*block) + block->packed_size;
		return 0;
	}
	if (read_at(source, source->packed, block->packed_size, offset + sizeof(*block), error))
		return -1;
	size = ZSTD_decompressDCtx(source->context, source->unpacked, LOG_LARGEST_BLOCK,
				   source->packed, block->packed_size);
	for (int i = 0; i < LOG_STREAMS; i++)
		listed += block->sizes[i];
	if (size != listed)
		return qbdt_fail(error, QBDT_ERROR_DAMAGED, offset, "a block is damaged: %s",
				 ZSTD_isError(size) ? ZSTD_getErrorName(size) :
						      "its size is wrong");
	for (int i = 0; i < LOG_STREAMS; i++) {
		const uint8_t *start = i ? source->streams[i - 1].end : source->unpacked;

		source->streams[i] = (struct log_view){ start, start + block->sizes[i] };
	}
	source->offset = offset;
	source->next_offset = offset + sizeof(*block) + block->packed_size;
	return 0;
}

bool log_read_data(int fd, uint64_t offset, void *to, size_t size)
{
	const struct log_source source = { fd, .file_size = INT64_MAX };
	struct qbdt_error ignored;
	struct log_block block;
	void *packed = NULL;
	const bool is_whole =
		offset < INT64_MAX / 2 && !log_source_peek(&source, offset, &block, &ignored) &&
		block.flags == LOG_IS_DATA && (packed = malloc(block.packed_size + 1)) &&
		!read_at(&source, packed, block.packed_size, offset + sizeof(block), &ignored) &&
		ZSTD_decompress(to, size, packed, block.packed_size) == size;

	free(packed);
	return is_whole;
}

void log_source_free(struct log_source *source)
{
	ZSTD_freeDCtx(source->context);
	free(source->packed);
	free(source->unpacked);
}
