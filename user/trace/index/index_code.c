// SPDX-License-Identifier: MIT
#include "trace/index/index_code.h"

/* An entry is the rest of its pc, and then its bytes. */
#define LINE_BYTES 64

void index_add_code(struct index_writer *writer, struct code_filter *filter,
		    const struct qbdt_record *record)
{
	typeof(*filter->recent) *recent =
		&filter->recent[(record->pc ^ record->pc >> 2) % RECENT_CODE_RECORDS];
	uint8_t entry[1 + QBDT_MAX_CODE] = { record->pc % LINE_BYTES };
	const size_t size = record->code.size;

	if (record->flaw || (recent->pc == record->pc && recent->size == size &&
			     !memcmp(recent->code, record->code.data, size)))
		return;
	recent->pc = record->pc;
	recent->size = size;
	memcpy(recent->code, record->code.data, size);
	memcpy(entry + 1, record->code.data, size);
	index_add(writer, INDEX_CODE, record->pc / LINE_BYTES, record->n, entry, 1 + size);
}

/* Some writers put CODE after its instruction, so the first version holds from the start. */
uint8_t index_find_code(void *reader, uint64_t pc, uint64_t n, uint8_t *code, bool *changes)
{
	struct index_scan scan = INDEX_SCAN_OF(INDEX_CODE, pc / LINE_BYTES);
	uint8_t size = 0;

	while (index_scan_next(reader, &scan)) {
		if (bytes_get(&scan.bytes) != pc % LINE_BYTES)
			continue;
		*changes |= size;
		if (size && scan.time > n)
			break;
		size = scan.bytes.end - scan.bytes.at;
		bytes_copy(&scan.bytes, code, size);
	}
	return size;
}
