/* SPDX-License-Identifier: MIT */
/* Turns an instruction's memory accesses into entries. */
#ifndef QBDT_ENTRIES_H
#define QBDT_ENTRIES_H

#include "layout.h"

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
