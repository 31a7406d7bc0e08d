// SPDX-License-Identifier: MIT
/* A reader's checkpoints and its table of code as bytes: a head, and a zstd frame with a checksum. */
#include <stdlib.h>

#include "qbdt_index.h"
#include "reader.h"

/* Raise the first number when the meaning of a saved field changes. */
#define LAYOUT                                                 \
	(UINT64_C(1) << 48 | sizeof(struct checkpoint) << 32 | \
	 sizeof(struct replayed_thread) << 16 | sizeof(struct known_code))

#define MAX_CONTENTS ((size_t)256 << 20)

struct head {
	uint64_t layout, reach;
	uint64_t padding[6];
};

_Static_assert(sizeof(struct head) == QBDT_INDEX_HEAD, "callers read this much");

/* The frame has this, the table of code, and each checkpoint followed by its two lists. */
struct summary {
	uint64_t count, spacing, due;
	uint64_t code_bits, code_has_changed;
};

struct index_bytes {
	uint8_t *at, *end;
};

static size_t table_bytes(const struct table *table)
{
	return (table->mask + 1) * table->item_size;
}

static void put_contents(const struct qbdt_reader *reader, uint8_t *at)
{
	const struct checkpoints *all = &reader->checkpoints;
	const struct summary summary = { all->count, all->spacing, all->due,
					 64 - reader->codes.shift, reader->code_has_changed };

	at = mempcpy(at, &summary, sizeof(summary));
	at = mempcpy(at, reader->codes.items, table_bytes(&reader->codes));
	for (const struct checkpoint *point = all->list; point < all->list + all->count; point++) {
		at = mempcpy(at, point, sizeof(*point));
		at = mempcpy(at, point->threads, point->thread_count * sizeof(*point->threads));
		at = mempcpy(at, point->codes, point->code_count * sizeof(*point->codes));
	}
}

void *qbdt_reader_make_index(const struct qbdt_reader *reader, size_t *size)
{
	const struct head head = { .layout = LAYOUT, .reach = qbdt_reader_reach(reader) };
	const size_t plain_size = sizeof(struct summary) + table_bytes(&reader->codes) +
				  reader->checkpoints.count * sizeof(struct checkpoint) +
				  reader->checkpoints.bytes;
	const size_t room = ZSTD_compressBound(plain_size);
	uint8_t *plain = plain_size <= MAX_CONTENTS ? malloc(plain_size) : NULL;
	uint8_t *index = plain ? malloc(sizeof(head) + room) : NULL;
	ZSTD_CCtx *context = ZSTD_createCCtx();
	size_t packed = 0;

	if (index && context) {
		memcpy(index, &head, sizeof(head));
		put_contents(reader, plain);
		ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, 1);
		ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1);
		packed = ZSTD_compress2(context, index + sizeof(head), room, plain, plain_size);
	}
	ZSTD_freeCCtx(context);
	free(plain);
	*size = sizeof(head) + packed;
	if (packed && !ZSTD_isError(packed))
		return index;
	free(index);
	return NULL;
}

uint64_t qbdt_index_reach(const void *head)
{
	struct head copy;

	memcpy(&copy, head, sizeof(copy));
	return copy.layout == LAYOUT ? copy.reach : 0;
}

static bool take(struct index_bytes *bytes, void *to, size_t size)
{
	if (size > (size_t)(bytes->end - bytes->at))
		return false;
	memcpy(to, bytes->at, size);
	bytes->at += size;
	return true;
}

/* NULL if there are not that many. */
static void *take_list(struct index_bytes *bytes, size_t count, size_t size)
{
	void *list =
		count <= (size_t)(bytes->end - bytes->at) / size ? calloc(count + 1, size) : NULL;

	if (list)
		take(bytes, list, count * size);
	return list;
}

static bool take_codes(struct index_bytes *bytes, uint64_t bits, struct table *codes)
{
	if (bits < 2 || bits > 32)
		return false;
	*codes = (struct table){
		.items = take_list(bytes, (size_t)1 << bits, sizeof(struct known_code)),
		.item_size = sizeof(struct known_code),
		.mask = ((size_t)1 << bits) - 1,
		.shift = 64 - bits,
	};
	for (struct known_code *code = NULL; codes->items && (code = qbdt_table_next(codes, code));)
		codes->count++;
	return codes->items && codes->count <= codes->mask;
}

static bool take_checkpoints(struct index_bytes *bytes, const struct summary *summary,
			     struct checkpoints *all)
{
	*all = (struct checkpoints){ .list = calloc(MAX_CHECKPOINTS, sizeof(*all->list)),
				     .spacing = summary->spacing,
				     .due = summary->due };
	if (!all->list || !summary->count || summary->count > MAX_CHECKPOINTS)
		return false;
	while (all->count < summary->count) {
		struct checkpoint *point = &all->list[all->count];

		if (!take(bytes, point, sizeof(*point)))
			return false;
		all->count++;
		point->threads = take_list(bytes, point->thread_count, sizeof(*point->threads));
		point->codes = take_list(bytes, point->code_count, sizeof(*point->codes));
		if (!point->threads || !point->codes)
			return false;
		all->bytes += checkpoint_bytes(point);
	}
	return !all->list->cursor.n;
}

static bool use_contents(struct qbdt_reader *reader, struct index_bytes *bytes)
{
	struct checkpoints all = {};
	struct table codes = {};
	struct summary summary;
	bool is_sound = take(bytes, &summary, sizeof(summary)) &&
			take_codes(bytes, summary.code_bits, &codes) &&
			take_checkpoints(bytes, &summary, &all);

	qbdt_checkpoints_free(is_sound ? &reader->checkpoints : &all);
	qbdt_table_free(is_sound ? &reader->codes : &codes);
	if (!is_sound)
		return false;
	reader->checkpoints = all;
	reader->codes = codes;
	reader->code_has_changed = summary.code_has_changed;
	reader->scouted = false;
	qbdt_reader_rewind(reader);
	return true;
}

bool qbdt_reader_use_index(struct qbdt_reader *reader, const void *index, size_t size)
{
	const uint8_t *frame = (const uint8_t *)index + sizeof(struct head);
	size_t plain_size;
	uint8_t *plain;
	bool is_used;

	if (size < sizeof(struct head) || qbdt_index_reach(index) <= qbdt_reader_reach(reader))
		return false;
	size -= sizeof(struct head);
	plain_size = ZSTD_getFrameContentSize(frame, size);
	plain = plain_size <= MAX_CONTENTS ? malloc(plain_size) : NULL;
	is_used = plain && ZSTD_decompress(plain, plain_size, frame, size) == plain_size &&
		  use_contents(reader, &(struct index_bytes){ plain, plain + plain_size });
	free(plain);
	return is_used;
}
