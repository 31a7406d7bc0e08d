/* SPDX-License-Identifier: MIT */
/* Chunks that wait in memory, about as small as a log would have them. */
#ifndef TIPTOE_CHUNK_PACKER_H
#define TIPTOE_CHUNK_PACKER_H

#include "record/chunks.h"

#define PACKED_STREAMS 5

/* Starts zeroed. */
struct chunk_packer {
	struct bytes packed, unpacked, streams[PACKED_STREAMS];
	struct ZSTD_CCtx_s *compressor;
	struct ZSTD_DCtx_s *decompressor;
};

/* Puts the records in @packer->packed, and returns its size. */
size_t chunk_pack(struct chunk_packer *packer, const struct tiptoe_chunk *chunk);

/* For a @header that those @size bytes follow. The result lasts until the next call. */
const struct tiptoe_chunk *chunk_unpack(struct chunk_packer *packer,
					const struct tiptoe_chunk *header, size_t size);

void chunk_packer_free(struct chunk_packer *packer);

#endif
