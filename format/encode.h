/* SPDX-License-Identifier: MIT */
/* Lays out events, calls, their results, images, and an instruction's memory entries. */
#ifndef QBDT_ENCODE_H
#define QBDT_ENCODE_H

#include "layout.h"

/* The usual reader is only sure to see 32 KiB of a record. */
#define MAX_IMAGE_RECORD 32768

static inline uint8_t *put_head(uint8_t *at, enum qbdt_kind kind, uint64_t details, uint64_t word)
{
	return put64(put64(at, kind | details << 8), word);
}

/* Why @record cannot be written, or NULL. */
const char *qbdt_encode_refusal(const struct qbdt_record *record);

/* These return the end of what they wrote. @flags are the header's. */
uint8_t *qbdt_encode_record(uint8_t *at, const struct qbdt_record *record, uint64_t flags);
uint8_t *qbdt_encode_image(uint8_t *at, const struct qbdt_image *image, uint32_t sequence);

/*
 * Writes the entries for @count accesses to @entries, which has room for QBDT_MAX_ENTRIES.
 * Returns how many there are, or -1.
 */
int qbdt_entries_encode(struct disk_entry *entries, const struct qbdt_access *accesses,
			size_t count, struct qbdt_error *error);

/* Sizes that the compiler knows become one load and one store. */
static inline void put_value(struct disk_entry *entry, const uint8_t *value, size_t size)
{
	if (size == 8)
		memcpy(entry->value, value, 8);
	else if (size == 16)
		memcpy(entry->value, value, 16);
	else if (size == 4)
		memcpy(entry->value, value, 4);
	else if (size == 1)
		entry->value[0] = value[0];
	else if (size == 2)
		memcpy(entry->value, value, 2);
	else
		memcpy(entry->value, value, size);
}

/* These two are the short way for the usual access. */
static inline bool fits_one_entry(const struct qbdt_access *access)
{
	return access->value && access->size - 1 < QBDT_ENTRY_BYTES &&
	       (access->direction == QBDT_READ || access->direction == QBDT_WRITE);
}

static inline void put_entry(struct disk_entry *entry, const struct qbdt_access *access)
{
	put64(put64(put64(put64((uint8_t *)entry, access->direction | access->size << 16),
			  access->addr),
		    0),
	      0);
	put_value(entry, access->value, access->size);
}

#endif
