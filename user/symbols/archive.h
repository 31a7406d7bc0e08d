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

/* The member called @name or, if that is empty, the one that holds byte @offset. */
struct archive_key {
	uint64_t offset;
	char name[256];
};

/* Finds an uncompressed member that lies within the @size @bytes. */
bool archive_find(void *bytes, size_t size, const struct archive_key *key,
		  struct archive_member *member);

bool archive_key_fits(const struct archive_key *key, const struct archive_member *member);

#endif
