// SPDX-License-Identifier: MIT
#include "stream_source.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#define READ_SIZE ((size_t)128 << 10)
#define USUAL_BLOCK ((size_t)1 << 20)
#define MAX_BLOCK_MIB 64
#define FIRST_OFFSET sizeof(struct disk_header)

static int read_at(struct qbdt_source *source, void *bytes, size_t size, uint64_t offset,
		   struct qbdt_error *error)
{
	for (size_t done = 0; done < size;) {
		ssize_t count = pread(source->fd, (char *)bytes + done, size - done,
				      (off_t)(offset + done));

		if (count < 0 && errno != EINTR)
			return qbdt_fail_errno(error, offset + done, "cannot read");
		if (!count)
			return qbdt_fail(error, QBDT_ERROR_TRUNCATED, offset + done,
					 "the file shrank while it was being read");
		done += count < 0 ? 0 : count;
	}
	return 0;
}

static size_t readable_at(const struct qbdt_source *source, uint64_t offset, size_t most)
{
	return source->data_end - offset < most ? source->data_end - offset : most;
}

/* Makes the window hold @size bytes, of which the first are those not yet consumed. */
static int reserve(struct qbdt_source *source, size_t size, struct qbdt_error *error)
{
	size_t kept = source->end - source->at;

	if (source->at != source->window)
		memmove(source->window, source->at, kept);
	source->at = source->window;
	source->end = source->window + kept;
	if (size > source->capacity) {
		uint8_t *window = realloc(source->window, 2 * size);

		if (!window)
			return qbdt_fail_errno(error, source->next.file_offset,
					       "cannot load a block");
		source->at = source->window = window;
		source->end = window + kept;
		source->capacity = 2 * size;
	}
	return 0;
}

/* Takes in the @size bytes after source->end; the piece after them is at @file_offset. */
static int accept_piece(struct qbdt_source *source, size_t size, uint64_t file_offset)
{
	source->last = source->next;
	source->next.number++;
	source->next.file_offset = file_offset;
	source->next.stream_offset += size;
	source->end += size;
	return 1;
}

static int load_raw(struct qbdt_source *source, struct qbdt_error *error)
{
	uint64_t offset = source->next.file_offset;
	size_t kept = source->end - source->at, size = readable_at(source, offset, READ_SIZE);

	if (!size)
		return 0;
	if (reserve(source, kept + size, error) ||
	    read_at(source, source->window + kept, size, offset, error))
		return -1;
	return accept_piece(source, size, offset + size);
}

static uint64_t input_position(const struct qbdt_source *source)
{
	return source->input_offset + source->in.pos;
}

/*
 * Decompresses some bytes of the frame at @frame into the window, at @filled, which grows by their
 * count. Given all of a block and room for it, zstd does without a copy of its own.
 */
static int inflate(struct qbdt_source *source, uint64_t frame, size_t *filled,
		   struct qbdt_error *error)
{
	ZSTD_outBuffer out = { .size = READ_SIZE +
				       (source->flags & QBDT_BLOCK_COMPRESSED ? USUAL_BLOCK : 0) };
	size_t wanted;

	if (reserve(source, *filled + out.size, error))
		return -1;
	out.dst = source->window + *filled;
	do {
		if (source->in.pos == source->in.size) {
			source->input_offset = input_position(source);
			source->in.pos = 0;
			source->in.size = readable_at(source, source->input_offset, READ_SIZE);
			if (read_at(source, source->input, source->in.size, source->input_offset,
				    error))
				return -1;
		}
		wanted = ZSTD_decompressStream(source->context, &out, &source->in);
		if (ZSTD_isError(wanted))
			return qbdt_fail(error, QBDT_ERROR_DAMAGED, frame,
					 "a compressed block is damaged (%s)",
					 ZSTD_getErrorName(wanted));
	} while (wanted && !out.pos && source->in.size);
	source->frame_ended = !wanted;
	*filled += out.pos;
	if (out.pos || !wanted)
		return 0;
	if (source->indexed)
		return qbdt_fail(error, QBDT_ERROR_DAMAGED, frame, "a block runs into the index");
	return qbdt_fail(error, QBDT_ERROR_TRUNCATED, frame,
			 "the file ends inside a compressed block");
}

static int load_from_frame(struct qbdt_source *source, struct qbdt_error *error)
{
	size_t kept = source->end - source->at, filled = kept;

	if (source->frame_ended && input_position(source) < source->data_end)
		return qbdt_fail(error, QBDT_ERROR_DAMAGED, input_position(source),
				 "stray bytes follow the compressed records");
	if (source->frame_ended)
		return 0;
	if (inflate(source, FIRST_OFFSET, &filled, error))
		return -1;
	return accept_piece(source, filled - kept, FIRST_OFFSET);
}

/* Says why there is no frame where the next one should be. */
static int end_of_blocks(struct qbdt_source *source, struct qbdt_error *error)
{
	static const uint64_t index_start[] = { 0, FIRST_OFFSET };
	uint64_t offset = source->next.file_offset, blocks = source->next.number, found[2];
	uint64_t whole =
		offset + blocks * sizeof(struct disk_index_entry) + sizeof(struct disk_footer);
	size_t size = readable_at(source, offset, sizeof(found));

	if (source->indexed && !size) {
		if (!source->index_error.code && blocks != source->indexed_blocks)
			return qbdt_fail(error, QBDT_ERROR_DAMAGED, offset,
					 "the index lists %u blocks, but the file has %" PRIu64,
					 source->indexed_blocks, blocks);
		*error = source->index_error;
		return error->code ? -1 : 0;
	}
	if (read_at(source, found, size, offset, error))
		return -1;
	if (!source->indexed && size < sizeof(uint32_t))
		return qbdt_fail(error, QBDT_ERROR_TRUNCATED, offset,
				 "the file ends without its index");
	if (source->indexed || memcmp(found, index_start, size) != 0)
		return qbdt_fail(error, QBDT_ERROR_DAMAGED, offset,
				 "no compressed block begins where one should");
	if (source->file_size < whole)
		return qbdt_fail(error, QBDT_ERROR_TRUNCATED, offset,
				 "the file ends inside its index");
	if (source->file_size > whole)
		return qbdt_fail(error, QBDT_ERROR_DAMAGED, whole, "stray bytes follow the footer");
	return qbdt_fail(error, QBDT_ERROR_DAMAGED, whole - sizeof(struct disk_footer),
			 "the footer is damaged");
}

static void check_index_entry(struct qbdt_source *source, size_t size)
{
	const struct piece *block = &source->next;
	uint64_t offset = source->data_end + block->number * sizeof(struct disk_index_entry);
	struct disk_index_entry listed, real = { block->stream_offset, block->file_offset, size,
						 input_position(source) - block->file_offset };

	if (block->number >= source->indexed_blocks || source->index_error.code ||
	    read_at(source, &listed, sizeof(listed), offset, &source->index_error))
		return;
	if (memcmp(&listed, &real, sizeof(real)) != 0)
		qbdt_fail(&source->index_error, QBDT_ERROR_DAMAGED, offset,
			  "the index is wrong about block %" PRIu64, block->number);
}

/* A block is given out only when all of it is there and its checksum has passed. */
static int load_block(struct qbdt_source *source, struct qbdt_error *error)
{
	uint64_t offset = source->next.file_offset;
	size_t kept = source->end - source->at, filled = kept;
	uint32_t magic = 0;

	if (read_at(source, &magic, readable_at(source, offset, sizeof(magic)), offset, error))
		return -1;
	if (magic != ZSTD_MAGICNUMBER)
		return end_of_blocks(source, error);
	source->in.size = source->in.pos;
	do {
		if (inflate(source, offset, &filled, error))
			return -1;
		if (filled - kept > (size_t)MAX_BLOCK_MIB << 20)
			return qbdt_fail(error, QBDT_ERROR_LIMIT, offset,
					 "a block expands to more than %d MiB", MAX_BLOCK_MIB);
	} while (!source->frame_ended);
	check_index_entry(source, filled - kept);
	return accept_piece(source, filled - kept, input_position(source));
}

int qbdt_source_load(struct qbdt_source *source, size_t size, struct qbdt_error *error)
{
	int result = 1;

	while (result > 0 && (size_t)(source->end - source->at) < size) {
		if (source->flags & QBDT_BLOCK_COMPRESSED)
			result = load_block(source, error);
		else if (source->flags & QBDT_COMPRESSED)
			result = load_from_frame(source, error);
		else
			result = load_raw(source, error);
	}
	source->has_failed |= result < 0;
	return result;
}

static void restart_at(struct qbdt_source *source, const struct piece *piece)
{
	source->last = source->next = *piece;
	source->at = source->end = source->window;
	source->in = (ZSTD_inBuffer){ .src = source->input };
	source->input_offset = piece->file_offset;
	source->frame_ended = source->has_failed = false;
	if (source->context)
		ZSTD_DCtx_reset(source->context, ZSTD_reset_session_only);
}

static const struct piece first_piece = { .file_offset = FIRST_OFFSET };

int qbdt_source_seek(struct qbdt_source *source, const struct source_position *position,
		     struct qbdt_error *error)
{
	/* One frame can be entered only at its start. */
	if (!(source->flags & QBDT_COMPRESSED))
		restart_at(source, &position->piece);
	else if (source->has_failed || source_tell(source).stream_offset > position->stream_offset)
		restart_at(source, &first_piece);
	while (source->next.stream_offset < position->stream_offset) {
		int result;

		source->at = source->end;
		result = qbdt_source_load(source, 1, error);
		if (!result)
			return qbdt_fail(error, QBDT_ERROR_DAMAGED, source->next.file_offset,
					 "the file changed while it was being read");
		if (result < 0)
			return -1;
	}
	source->at = source->end - (source->next.stream_offset - position->stream_offset);
	return 0;
}

static int find_index(struct qbdt_source *source, struct qbdt_error *error)
{
	struct disk_footer footer;
	uint64_t offset = source->file_size - sizeof(footer), size;

	if (offset < FIRST_OFFSET)
		return 0;
	if (read_at(source, &footer, sizeof(footer), offset, error))
		return -1;
	size = (uint64_t)footer.blocks * sizeof(struct disk_index_entry);
	if (footer.magic == FOOTER_MAGIC && size <= offset - FIRST_OFFSET &&
	    footer.index_offset == offset - size) {
		source->indexed = true;
		source->indexed_blocks = footer.blocks;
		source->data_end = footer.index_offset;
	}
	return 0;
}

int qbdt_source_init(struct qbdt_source *source, int fd, uint64_t file_size, uint64_t flags,
		     struct qbdt_error *error)
{
	bool compressed = flags & (QBDT_COMPRESSED | QBDT_BLOCK_COMPRESSED);

	*source = (struct qbdt_source){
		.window = malloc(READ_SIZE),
		.capacity = READ_SIZE,
		.fd = fd,
		.flags = flags,
		.file_size = file_size,
		.data_end = file_size,
		.context = compressed ? ZSTD_createDCtx() : NULL,
		.input = malloc(READ_SIZE),
	};
	if (!source->window || !source->input || (compressed && !source->context))
		return qbdt_fail_errno(error, 0, "cannot allocate a reader");
	restart_at(source, &first_piece);
	return flags & QBDT_BLOCK_COMPRESSED ? find_index(source, error) : 0;
}

void qbdt_source_free(struct qbdt_source *source)
{
	ZSTD_freeDCtx(source->context);
	free(source->input);
	free(source->window);
}
