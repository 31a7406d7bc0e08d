/* SPDX-License-Identifier: MIT */
/* Looks things up in an index's tables. A reader belongs to one thread at a time. */
#ifndef TIPTOE_INDEX_READER_H
#define TIPTOE_INDEX_READER_H

#include "trace/index/index_file.h"

struct index_reader;

struct index_reader *index_reader_create(const struct index_file *file);
/* Takes NULL too. */
void index_reader_destroy(struct index_reader *reader);

/* A block could not be read, which has been reported. Its entries were missed. */
bool index_reader_has_failed(const struct index_reader *reader);

/* Starts as INDEX_SCAN(), whose bounds are inclusive. */
struct index_scan {
	enum index_table table;
	uint64_t first_key, last_key;
	uint64_t first_time, last_time;

	/* The entry. Its bytes last until the reader is next used. */
	uint64_t key, time;
	struct bytes_view bytes;

	uint32_t runs_begun, block, end_block, piece;
	const struct plain_block *plain;
	struct bytes_view entries;
};

#define INDEX_SCAN(table, first_key, last_key, first, last) \
	((struct index_scan){ table, first_key, last_key, first, .last_time = (last) })
#define INDEX_SCAN_OF(table, key) INDEX_SCAN(table, key, key, 0, UINT64_MAX)

/* Each key's entries come in order. The reader can serve only one scan at once. */
bool index_scan_next(struct index_reader *reader, struct index_scan *scan);

/* The first entry of a key of INDEX_STATE, or nothing. */
struct bytes_view index_get(struct index_reader *reader, enum index_kind kind, uint64_t number);

#endif
