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

#endif
