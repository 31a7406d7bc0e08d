/* SPDX-License-Identifier: MIT */
/* A growing buffer, and numbers in it as LEB128. */
#ifndef TIPTOE_BYTES_H
#define TIPTOE_BYTES_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "qbdt_util.h"
#include "util/alloc.h"

#define MAX_NUMBER_BYTES 10

/* Starts zeroed. */
struct bytes {
	char *data;
	size_t size, capacity;
};

/* Makes room for @size more, and returns where they would go. */
static inline char *bytes_reserve(struct bytes *bytes, size_t size)
{
	if (bytes->size + size >= bytes->capacity)
		bytes->data = xgrow(bytes->data, &bytes->capacity, bytes->size + size + 1, 1);
	return bytes->data + bytes->size;
}

/* Returns the copy, until the next append. With a NULL @from, the bytes are zeros. */
static inline void *bytes_append(struct bytes *bytes, const void *from, size_t size)
{
	char *to = bytes_reserve(bytes, size);

	bytes->size += size;
	return from ? memcpy(to, from, size) : memset(to, 0, size);
}

static inline void bytes_put(struct bytes *bytes, uint64_t number)
{
	const char *end = put_leb128(bytes_reserve(bytes, MAX_NUMBER_BYTES), number);

	bytes->size = end - bytes->data;
}

/* For reading what we wrote ourselves. Past its end it gives zeros. */
struct bytes_view {
	const char *at, *end;
};

static inline struct bytes_view bytes_view_of(const struct bytes *bytes)
{
	return (struct bytes_view){ bytes->data,
				    bytes->size ? bytes->data + bytes->size : bytes->data };
}

static inline bool bytes_remain(const struct bytes_view *view)
{
	return view->at != view->end;
}

static inline uint64_t bytes_get(struct bytes_view *view)
{
	uint64_t number = 0;

	for (unsigned int shift = 0; bytes_remain(view) && shift < 64; shift += 7) {
		const uint8_t byte = *view->at++;

		number |= (uint64_t)(byte & 0x7f) << shift;
		if (byte < 0x80)
			break;
	}
	return number;
}

/* The next @size bytes, or as many as there are. */
static inline struct bytes_view bytes_take(struct bytes_view *view, size_t size)
{
	const char *start = view->at;

	view->at = size < (size_t)(view->end - start) ? start + size : view->end;
	return (struct bytes_view){ start, view->at };
}

static inline void bytes_copy(struct bytes_view *view, void *to, size_t size)
{
	if (size > (size_t)(view->end - view->at)) {
		memset(to, 0, size);
	} else if (size) {
		memcpy(to, view->at, size);
		view->at += size;
	}
}

#endif
