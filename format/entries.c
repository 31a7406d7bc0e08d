// SPDX-License-Identifier: MIT
#include "entries.h"

/* Takes the first @size bytes off @entry. */
static void trim(struct disk_entry *entry, size_t size)
{
	entry->addr += size;
	entry->size -= size;
	if (entry->flags & ENTRY_VALUE_UNKNOWN)
		return;
	memmove(entry->value, entry->value + size, entry->size);
	memset(entry->value + entry->size, 0, size);
}

/* Finds two entries with one direction and address, and makes the earlier give way. */
static bool resolve_one_clash(struct disk_entry *entries, int *count)
{
	struct disk_entry *end = entries + *count;

	for (struct disk_entry *early = entries; early < end; early++) {
		for (struct disk_entry *late = early + 1; late < end; late++) {
			if (early->addr != late->addr || early->direction != late->direction)
				continue;
			if (early->size > late->size) {
				trim(early, late->size);
			} else {
				memmove(early, early + 1, (end - early - 1) * sizeof(*early));
				--*count;
			}
			return true;
		}
	}
	return false;
}

int qbdt_entries_encode(struct disk_entry *entries, const struct qbdt_access *accesses,
			size_t count, struct qbdt_error *error)
{
	uint64_t lowest_free[QBDT_WRITE + 1] = {};
	bool may_clash = false;
	int used = 0;

	for (const struct qbdt_access *access = accesses; access < accesses + count; access++) {
		uint8_t direction = access->direction;

		if (unlikely(direction != QBDT_READ && direction != QBDT_WRITE))
			return qbdt_fail(error, QBDT_ERROR_USAGE, 0,
					 "an access must be a read or a write");
		for (uint64_t done = 0, size; done < access->size; done += size) {
			struct disk_entry *entry = &entries[used];

			if (unlikely(used++ == QBDT_MAX_ENTRIES))
				return qbdt_fail(error, QBDT_ERROR_LIMIT, 0,
						 "an instruction holds at most %d memory entries",
						 QBDT_MAX_ENTRIES);
			size = access->size - done;
			*entry = (struct disk_entry){ .direction = direction,
						      .addr = access->addr + done };
			if (likely(access->value)) {
				size = size < QBDT_ENTRY_BYTES ? size : QBDT_ENTRY_BYTES;
				entry->size = size;
				put_value(entry, (const uint8_t *)access->value + done, size);
			} else if (size <= UINT16_MAX) {
				entry->size = size;
				entry->flags = ENTRY_VALUE_UNKNOWN;
			} else {
				entry->size = UINT16_MAX;
				entry->flags = ENTRY_VALUE_UNKNOWN | ENTRY_SIZE_IS_MINIMUM;
			}
			/* Entries at rising addresses, which is nearly all, need no search. */
			may_clash |= entry->addr < lowest_free[direction] || !~entry->addr;
			lowest_free[direction] = entry->addr + 1;
		}
	}
	while (unlikely(may_clash))
		may_clash = resolve_one_clash(entries, &used);
	return used;
}
