// SPDX-License-Identifier: MIT
#include "vm/channel.h"

#include <errno.h>
#include <unistd.h>

static bool write_all(int fd, const char *data, size_t size)
{
	for (ssize_t count; size; data += count, size -= count) {
		count = TEMP_FAILURE_RETRY(write(fd, data, size));
		if (count <= 0)
			return false;
	}
	return true;
}

static bool read_all(int fd, char *data, size_t size)
{
	for (ssize_t count; size; data += count, size -= count) {
		count = TEMP_FAILURE_RETRY(read(fd, data, size));
		if (count <= 0)
			return false;
	}
	return true;
}

bool channel_send(int fd, enum message_type type, uint32_t value, const void *data, size_t size)
{
	struct message_header header = { type, value, size };

	return write_all(fd, (const char *)&header, sizeof(header)) && write_all(fd, data, size);
}

bool channel_receive(int fd, struct message *message)
{
	struct message_header *header = &message->header;

	if (!read_all(fd, (char *)header, sizeof(*header)) || header->size > MESSAGE_MAX)
		return false;
	message->data[header->size] = '\0';
	return read_all(fd, message->data, header->size);
}
