// SPDX-License-Identifier: MIT
#include "sink.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>
#include <zstd.h>

/* Beside one block for each worker: one being filled, and one waiting. */
#define SPARE_BLOCKS 2

#define INDEX_BATCH 256

struct block {
	uint8_t *bytes;
	size_t size;
};

/* All that is kept of a written block. The index's offsets are sums of these. */
struct block_sizes {
	uint32_t plain, packed;
};

struct compressor {
	ZSTD_CCtx *context;
	void *frame;
};

struct sink {
	int fd;
	int level;
	unsigned int workers, started;
	pthread_t threads[SINK_MAX_WORKERS];
	struct block blocks[SINK_MAX_WORKERS + SPARE_BLOCKS];

	pthread_mutex_t lock;
	pthread_cond_t changed;
	uint64_t submitted, taken, written; /* counts of blocks */
	bool stopping;
	struct qbdt_error error; /* the first; nothing is written after it */

	/* These belong to whoever has the block whose turn it is. */
	_Atomic uint64_t file_size;
	struct block_sizes *index;
	size_t index_capacity;
};

static struct block *block_at(struct sink *sink, uint64_t number)
{
	return &sink->blocks[number % (sink->workers + SPARE_BLOCKS)];
}

static int write_all(struct sink *sink, const void *bytes, size_t size, struct qbdt_error *error)
{
	for (size_t done = 0; done < size;) {
		ssize_t count = write(sink->fd, (const char *)bytes + done, size - done);

		if (count < 0 && errno == EINTR)
			continue;
		if (count < 0)
			return qbdt_fail_errno(error, sink->file_size, "cannot write");
		done += count;
		sink->file_size += count;
	}
	return 0;
}

/* Returns the size of the frame, or 0 on failure. */
static size_t compress(struct sink *sink, struct compressor *compressor, const struct block *block,
		       struct qbdt_error *error)
{
	const size_t capacity = ZSTD_COMPRESSBOUND(SINK_BLOCK_SIZE);
	size_t size;

	if (!compressor->context)
		compressor->context = ZSTD_createCCtx();
	if (!compressor->frame)
		compressor->frame = malloc(capacity);
	if (compressor->context && compressor->frame) {
		ZSTD_CCtx_setParameter(compressor->context, ZSTD_c_compressionLevel, sink->level);
		ZSTD_CCtx_setParameter(compressor->context, ZSTD_c_checksumFlag, 1);
		size = ZSTD_compress2(compressor->context, compressor->frame, capacity,
				      block->bytes, block->size);
		if (!ZSTD_isError(size))
			return size;
	}
	/* With room for the worst case, memory is all that zstd can lack. */
	errno = ENOMEM;
	qbdt_fail_errno(error, sink->file_size, "cannot compress");
	return 0;
}

static void compressor_free(struct compressor *compressor)
{
	ZSTD_freeCCtx(compressor->context);
	free(compressor->frame);
}

static int write_frame(struct sink *sink, uint64_t number, const void *frame, size_t frame_size,
		       struct qbdt_error *error)
{
	if (number == sink->index_capacity) {
		void *index = reallocarray(sink->index, 2 * number + 1, sizeof(*sink->index));

		if (!index)
			return qbdt_fail_errno(error, sink->file_size, "cannot grow the index");
		sink->index = index;
		sink->index_capacity = 2 * number + 1;
	}
	sink->index[number] = (struct block_sizes){ block_at(sink, number)->size, frame_size };
	return write_all(sink, frame, frame_size, error);
}

/* Compresses the oldest waiting block and writes it in its turn. Drops the lock meanwhile. */
static void take_block(struct sink *sink, struct compressor *compressor)
{
	uint64_t number = sink->taken++;
	struct qbdt_error error = {};
	size_t frame_size;

	pthread_mutex_unlock(&sink->lock);
	frame_size = compress(sink, compressor, block_at(sink, number), &error);
	pthread_mutex_lock(&sink->lock);
	while (sink->written != number)
		pthread_cond_wait(&sink->changed, &sink->lock);
	if (frame_size && !sink->error.code) {
		pthread_mutex_unlock(&sink->lock);
		write_frame(sink, number, compressor->frame, frame_size, &error);
		pthread_mutex_lock(&sink->lock);
	}
	if (!sink->error.code)
		sink->error = error;
	sink->written++;
	pthread_cond_broadcast(&sink->changed);
}

static void *work(void *argument)
{
	struct compressor compressor = {};
	struct sink *sink = argument;

	pthread_mutex_lock(&sink->lock);
	while (!sink->stopping || sink->taken < sink->submitted) {
		if (sink->taken < sink->submitted)
			take_block(sink, &compressor);
		else
			pthread_cond_wait(&sink->changed, &sink->lock);
	}
	pthread_mutex_unlock(&sink->lock);
	compressor_free(&compressor);
	return NULL;
}

/* If no thread can be had, hand_over() does the work itself. */
static void start_worker(struct sink *sink)
{
	sigset_t all, before;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	if (!pthread_create(&sink->threads[sink->started], NULL, work, sink))
		sink->started++;
	pthread_sigmask(SIG_SETMASK, &before, NULL);
}

/* Queues the current block, and returns when at most @backlog blocks are unwritten. */
static int hand_over(struct sink *sink, size_t size, uint64_t backlog, struct qbdt_error *error)
{
	struct compressor compressor = {};
	struct block *filled = block_at(sink, sink->submitted), *next;
	bool failed, idle;

	pthread_mutex_lock(&sink->lock);
	filled->size = size;
	sink->submitted += size > 0;
	pthread_cond_broadcast(&sink->changed);
	if (size && !sink->started)
		take_block(sink, &compressor);
	while (sink->submitted - sink->written > backlog)
		pthread_cond_wait(&sink->changed, &sink->lock);
	idle = sink->submitted == sink->written;
	failed = sink->error.code;
	if (failed)
		*error = sink->error;
	pthread_mutex_unlock(&sink->lock);
	compressor_free(&compressor);

	/* A writer that only ever flushes gets by with one block. */
	next = block_at(sink, sink->submitted);
	if (!next->bytes && idle) {
		next->bytes = filled->bytes;
		filled->bytes = NULL;
	}
	if (!next->bytes)
		next->bytes = malloc(SINK_BLOCK_SIZE);
	if (!failed && !next->bytes)
		return qbdt_fail_errno(error, sink->file_size, "cannot allocate a block");
	return failed ? -1 : 0;
}

int qbdt_sink_submit(struct sink *sink, size_t size, struct qbdt_error *error)
{
	if (sink->started < sink->workers)
		start_worker(sink);
	return hand_over(sink, size, sink->workers + SPARE_BLOCKS - 1, error);
}

int qbdt_sink_flush(struct sink *sink, size_t size, struct qbdt_error *error)
{
	return hand_over(sink, size, 0, error);
}

static int write_index(struct sink *sink, struct qbdt_error *error)
{
	uint64_t stream_offset = 0, file_offset = sizeof(struct disk_header);
	struct disk_index_entry batch[INDEX_BATCH];

	for (uint64_t number = 0; number < sink->written;) {
		size_t count = 0;

		while (count < INDEX_BATCH && number < sink->written) {
			struct block_sizes sizes = sink->index[number++];

			batch[count++] = (struct disk_index_entry){ stream_offset, file_offset,
								    sizes.plain, sizes.packed };
			stream_offset += sizes.plain;
			file_offset += sizes.packed;
		}
		if (write_all(sink, batch, count * sizeof(*batch), error))
			return -1;
	}
	return 0;
}

int qbdt_sink_finish(struct sink *sink, struct qbdt_error *error)
{
	struct disk_footer footer = { sink->file_size, sink->written, FOOTER_MAGIC };

	if (write_index(sink, error))
		return -1;
	return write_all(sink, &footer, sizeof(footer), error);
}

uint8_t *qbdt_sink_block(struct sink *sink)
{
	return block_at(sink, sink->submitted)->bytes;
}

uint64_t qbdt_sink_file_size(const struct sink *sink)
{
	return sink->file_size;
}

uint64_t qbdt_sink_size_bound(struct sink *sink, size_t size)
{
	uint64_t bound = size ? ZSTD_COMPRESSBOUND(size) : 0;

	/* A frame that is being written may count twice, but none is missed. */
	pthread_mutex_lock(&sink->lock);
	for (uint64_t number = sink->written; number < sink->submitted; number++)
		bound += ZSTD_COMPRESSBOUND(block_at(sink, number)->size);
	bound += sink->file_size + (sink->submitted + (size > 0)) * sizeof(struct disk_index_entry);
	pthread_mutex_unlock(&sink->lock);
	return bound + sizeof(struct disk_footer);
}

struct sink *qbdt_sink_open(int fd, const struct disk_header *header, int level,
			    unsigned int workers, struct qbdt_error *error)
{
	struct sink *sink = calloc(1, sizeof(*sink));
	uint8_t *block = malloc(SINK_BLOCK_SIZE);

	if (!sink || !block) {
		qbdt_fail_errno(error, 0, "cannot allocate a block");
		free(sink);
		free(block);
		return NULL;
	}
	sink->fd = fd;
	sink->level = level;
	sink->workers = workers;
	sink->blocks[0].bytes = block;
	pthread_mutex_init(&sink->lock, NULL);
	pthread_cond_init(&sink->changed, NULL);
	if (write_all(sink, header, sizeof(*header), error)) {
		qbdt_sink_close(sink);
		return NULL;
	}
	return sink;
}

void qbdt_sink_close(struct sink *sink)
{
	if (!sink)
		return;
	pthread_mutex_lock(&sink->lock);
	sink->stopping = true;
	pthread_cond_broadcast(&sink->changed);
	pthread_mutex_unlock(&sink->lock);
	for (unsigned int i = 0; i < sink->started; i++)
		pthread_join(sink->threads[i], NULL);
	for (unsigned int i = 0; i < sink->workers + SPARE_BLOCKS; i++)
		free(sink->blocks[i].bytes);
	pthread_cond_destroy(&sink->changed);
	pthread_mutex_destroy(&sink->lock);
	free(sink->index);
	free(sink);
}
