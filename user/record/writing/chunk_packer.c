// SPDX-License-Identifier: MIT
/* Like things go in one stream, and numbers as differences. Each stream is a frame of zstd. */
#include "record/writing/chunk_packer.h"

#include <stdlib.h>
#include <zstd.h>

#include "isa/common/isa_miss.h"

#define RUN_WORDS (sizeof(struct tiptoe_run) / sizeof(uint64_t))

enum {
	HEADS,
	REGISTERS,
	PLACES,
	CODE,
	VALUES
};

struct differences {
	uint64_t head[RUN_WORDS], registers[TIPTOE_GPRS], pc, at;
};

static void put_difference(struct bytes *to, uint64_t *last, uint64_t number)
{
	bytes_put(to, zigzag(number - *last));
	*last = number;
}

static uint64_t get_difference(struct bytes_view *from, uint64_t *last)
{
	return *last += unzigzag(bytes_get(from));
}

static void pack_run(struct bytes *to, struct differences *last, const struct tiptoe_run *run)
{
	const __u64 *word = run->values + run->misses_size / sizeof(*word);
	uint64_t index = 0, head[RUN_WORDS];

	memcpy(head, run, sizeof(head));
	for (size_t i = 0; i < RUN_WORDS; i++)
		put_difference(&to[HEADS], &last->head[i], head[i]);
	for (const struct isa_miss *miss = (const void *)run->values; (const __u64 *)miss < word;
	     miss = isa_miss_after(miss)) {
		put_difference(&to[PLACES], &index, miss->index);
		bytes_put(&to[PLACES], miss->size);
		if (miss->size) {
			put_difference(&to[PLACES], &last->at, miss->at);
			bytes_append(&to[VALUES], miss->value, miss->size);
		} else {
			put_difference(&to[PLACES], &last->pc, miss->value[0]);
			bytes_append(&to[CODE], &miss->at, sizeof(miss->at));
		}
	}
	for (uint32_t mask = run->changed_gprs; mask; mask &= mask - 1)
		put_difference(&to[REGISTERS], &last->registers[__builtin_ctz(mask)], *word++);
	bytes_append(&to[VALUES], word, (const char *)record_after(&run->record) - (char *)word);
}

/* @run is zeroed. */
static void unpack_run(struct bytes_view *from, struct differences *last, struct tiptoe_run *run)
{
	uint64_t index = 0;
	__u64 *word;

	for (size_t i = 0; i < RUN_WORDS; i++)
		get_difference(&from[HEADS], &last->head[i]);
	memcpy(run, last->head, sizeof(last->head));
	word = run->values + run->misses_size / sizeof(*word);
	for (struct isa_miss *miss = (void *)run->values; (__u64 *)miss < word;
	     miss = (void *)isa_miss_after(miss)) {
		miss->index = get_difference(&from[PLACES], &index);
		miss->size = bytes_get(&from[PLACES]);
		if (miss->size) {
			miss->at = get_difference(&from[PLACES], &last->at);
			bytes_copy(&from[VALUES], miss->value, miss->size);
		} else {
			miss->value[0] = get_difference(&from[PLACES], &last->pc);
			bytes_copy(&from[CODE], &miss->at, sizeof(miss->at));
		}
	}
	for (uint32_t mask = run->changed_gprs; mask; mask &= mask - 1)
		*word++ = get_difference(&from[REGISTERS], &last->registers[__builtin_ctz(mask)]);
	bytes_copy(&from[VALUES], word, (const char *)record_after(&run->record) - (char *)word);
}

size_t chunk_pack(struct chunk_packer *packer, const struct tiptoe_chunk *chunk)
{
	struct bytes *streams = packer->streams;
	struct differences last = {};

	for (size_t i = 0; i < PACKED_STREAMS; i++)
		streams[i].size = 0;
	for_each_record(record, chunk) {
		bytes_put(&streams[HEADS], record->type == TIPTOE_RECORD_RUN ? 0 : record->size);
		if (record->type == TIPTOE_RECORD_RUN)
			pack_run(streams, &last, (const void *)record);
		else
			bytes_append(&streams[VALUES], record, record->size);
	}
	packer->compressor = packer->compressor ?: ZSTD_createCCtx();
	packer->packed.size = 0;
	for (size_t i = 0; i < PACKED_STREAMS; i++) {
		size_t size = ZSTD_compressBound(streams[i].size);

		if (!packer->compressor ||
		    ZSTD_isError(size = ZSTD_compressCCtx(
					 packer->compressor, bytes_reserve(&packer->packed, size),
					 size, streams[i].data, streams[i].size, 1)))
			out_of_memory();
		packer->packed.size += size;
	}
	return packer->packed.size;
}

static struct bytes_view decompress(struct chunk_packer *packer, struct bytes_view *frames,
				    struct bytes *to)
{
	const size_t packed = ZSTD_findFrameCompressedSize(frames->at, frames->end - frames->at);
	const size_t size = ZSTD_getFrameContentSize(frames->at, packed);

	packer->decompressor = packer->decompressor ?: ZSTD_createDCtx();
	to->size = 0;
	if (!packer->decompressor ||
	    ZSTD_decompressDCtx(packer->decompressor, bytes_append(to, NULL, size), size,
				bytes_take(frames, packed).at, packed) != size)
		out_of_memory();
	return bytes_view_of(to);
}

const struct tiptoe_chunk *chunk_unpack(struct chunk_packer *packer,
					const struct tiptoe_chunk *header, size_t size)
{
	struct bytes_view frames = { (const char *)(header + 1),
				     (const char *)(header + 1) + size };
	struct bytes_view streams[PACKED_STREAMS];
	struct differences last = {};
	struct tiptoe_chunk *chunk;

	for (size_t i = 0; i < PACKED_STREAMS; i++)
		streams[i] = decompress(packer, &frames, &packer->streams[i]);
	packer->unpacked.size = 0;
	chunk = bytes_append(&packer->unpacked, NULL, header->size);
	*chunk = *header;
	for_each_record(record, chunk) {
		const size_t plain_size = bytes_get(&streams[HEADS]);

		if (plain_size)
			bytes_copy(&streams[VALUES], (void *)record, plain_size);
		else
			unpack_run(streams, &last, (void *)record);
	}
	return chunk;
}

void chunk_packer_free(struct chunk_packer *packer)
{
	for (size_t i = 0; i < PACKED_STREAMS; i++)
		free(packer->streams[i].data);
	free(packer->packed.data);
	free(packer->unpacked.data);
	ZSTD_freeCCtx(packer->compressor);
	ZSTD_freeDCtx(packer->decompressor);
}
