/* SPDX-License-Identifier: MIT */
/* Android maps libraries straight from their APK, a ZIP file in which they lie uncompressed. */
#ifndef TIPTOE_ARCHIVE_H
#define TIPTOE_ARCHIVE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct archive_member {
	char *name; /* the caller frees it */
	uint64_t offset, size;
};

/* Finds the uncompressed member that holds byte @offset of the @size @bytes, and lies in them. */
bool archive_find(void *bytes, size_t size, uint64_t offset, struct archive_member *member);

#endif
