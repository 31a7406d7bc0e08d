// SPDX-License-Identifier: MIT
#include "symbols/image_transfer.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>

#include "util/alloc.h"
#include "util/clock.h"

#define MAX_ENTRIES (4 << 20)
#define SLICE_MS 250

/* The image is sent as it is, and then these. Its pointers mean nothing on the other side. */
struct head {
	struct image image;
	size_t soname_size, member_size;
};

struct part {
	void *pointer; /* to the image's own */
	size_t count, size, limit;
};

/* NOLINTBEGIN(bugprone-macro-parentheses): it is an initializer */
#define PART(array, count, limit)                        \
	{                                                \
		&(array), count, sizeof(*(array)), limit \
	}
#define PARTS(head)                                                                         \
	{                                                                                   \
		PART((head).image.segments, (head).image.segment_count, MAX_SEGMENTS),      \
			PART((head).image.soname, (head).soname_size, MAX_NAME + 1),        \
			PART((head).image.member, (head).member_size, PATH_MAX),            \
			PART((head).image.definitions, (head).image.definition_count,       \
			     MAX_ENTRIES),                                                  \
			PART((head).image.symbols, (head).image.symbol_count, MAX_ENTRIES), \
			PART((head).image.slots, (head).image.slot_count, MAX_ENTRIES),     \
			PART((head).image.names, (head).image.names_size, MAX_NAMES_SIZE)   \
	}
/* NOLINTEND(bugprone-macro-parentheses) */

static bool send_all(int socket, const char *bytes, size_t size)
{
	for (ssize_t sent; size; bytes += sent, size -= sent)
		if ((sent = send(socket, bytes, size, MSG_NOSIGNAL)) <= 0)
			return false;
	return true;
}

bool image_send(int socket, const struct image *image)
{
	struct head head = { *image, image->soname ? strlen(image->soname) + 1 : 0,
			     image->member ? strlen(image->member) + 1 : 0 };
	const struct part parts[] = PARTS(head);
	bool is_sent = send_all(socket, (const char *)&head, sizeof(head));

	for (size_t i = 0; i < ARRAY_SIZE(parts) && is_sent; i++) {
		const char *bytes;

		memcpy(&bytes, parts[i].pointer, sizeof(bytes));
		is_sent = send_all(socket, bytes, parts[i].count * parts[i].size);
	}
	return is_sent;
}

static int receive_all(int socket, char *to, size_t size, uint64_t *patience_ns)
{
	while (size) {
		ssize_t got = recv(socket, to, size, MSG_DONTWAIT);
		uint64_t since;

		if (got > 0) {
			to += got;
			size -= got;
			continue;
		}
		if (!got || errno != EAGAIN)
			return EPIPE;
		if (!*patience_ns)
			return ETIMEDOUT;
		/* In slices, so that time for which we were stopped does not count. */
		since = clock_ns();
		poll(&(struct pollfd){ socket, POLLIN, 0 }, 1, SLICE_MS);
		since = clock_ns() - since;
		*patience_ns -= MIN(*patience_ns, MIN(since, SLICE_MS * NS_PER_MS));
	}
	return 0;
}

static int receive_parts(int socket, struct head *head, uint64_t *patience_ns)
{
	const struct part parts[] = PARTS(*head);
	int error = 0;

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		const struct part *part = &parts[i];
		char *bytes;

		error = error ?: part->count > part->limit ? EBADMSG : 0;
		bytes = part->count && !error ? malloc(part->count * part->size) : NULL;
		memcpy(part->pointer, &bytes, sizeof(bytes));
		if (part->count && !error)
			error = bytes ? receive_all(socket, bytes, part->count * part->size,
						    patience_ns) :
					ENOMEM;
	}
	return error;
}

/* Whether it is all strings, none of which is longer than a name can be. */
static bool are_strings(const char *text, size_t size, size_t longest)
{
	while (size > longest + 1) {
		const char *end = memrchr(text, 0, longest + 1);

		if (!end)
			return false;
		size -= end + 1 - text;
		text = end + 1;
	}
	return !size || !text[size - 1];
}

static bool are_named(const struct image *image, const struct image_symbol *symbols, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (symbols[i].name >= image->names_size)
			return false;
	return true;
}

/* Addresses are the file's own to choose, so any will do. */
static bool is_safe(const struct head *head)
{
	const struct image *image = &head->image;

	for (size_t i = 0; i < image->slot_count; i++)
		if (!image->slots[i].resolver && image->slots[i].name >= image->names_size)
			return false;
	return image->build_id_size <= MAX_BUILD_ID &&
	       are_strings(image->soname, head->soname_size, MAX_NAME) &&
	       are_strings(image->member, head->member_size, PATH_MAX) &&
	       are_strings(image->names, image->names_size, MAX_NAME + strlen(STUB_SUFFIX)) &&
	       are_named(image, image->definitions, image->definition_count) &&
	       are_named(image, image->symbols, image->symbol_count);
}

int image_receive(int socket, struct image *image, uint64_t *patience_ns)
{
	struct head head;
	int error = receive_all(socket, (char *)&head, sizeof(head), patience_ns);

	if (error)
		return error;
	error = receive_parts(socket, &head, patience_ns) ?: is_safe(&head) ? 0 : EBADMSG;
	if (error) {
		image_destroy(&head.image);
		return error;
	}
	head.image.wants_all_slots = image->wants_all_slots;
	head.image.definition_capacity = head.image.slot_capacity = head.image.names_capacity = 0;
	image_destroy(image);
	*image = head.image;
	return 0;
}
