/* SPDX-License-Identifier: MIT */
/* The messages between "tiptoe vm" and the guest's init, over one virtio serial port. */
#ifndef TIPTOE_CHANNEL_H
#define TIPTOE_CHANNEL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The 9p tags of the host's directories. */
#define SHARE_CURRENT "current"
#define SHARE_OUTPUT "output"
#define SHARE_PROGRAM "program"
#define SHARE_SYSROOT "sysroot"

#define MESSAGE_MAX (128 << 10) /* the longest argument that Linux allows */

/*
 * Input goes one message at a time, and only when asked for. It always fits the socket's buffer, so
 * the host never waits for a guest that is waiting for the host, and a signal is never held up.
 */
#define STREAM_CHUNK (32 << 10)

enum message_type {
	/* From the guest */
	MESSAGE_READY, /* it has booted */
	MESSAGE_WANT_INPUT,
	MESSAGE_OUTPUT, /* value: 1 or 2, the stream */
	MESSAGE_EXIT, /* value: the status */

	/* From the host */
	MESSAGE_SHARE, /* data: a tag; value: whether it is writable */
	MESSAGE_BIND, /* data: where the last share is to be seen too; "/" merges it with the root */
	MESSAGE_VARIABLE, /* data: NAME=VALUE */
	MESSAGE_ARGUMENT,
	MESSAGE_START, /* data: the host's current directory */
	MESSAGE_INPUT, /* empty at the end */
	MESSAGE_CLOSE, /* value: an output stream that has lost its reader */
	MESSAGE_SIGNAL, /* value: its number */
};

struct message {
	struct message_header {
		uint32_t type;
		uint32_t value;
		uint32_t size;
	} header;
	char data[MESSAGE_MAX + 1]; /* with a NUL after it */
};

/* These return false if the other side has gone, or sends something too long. */
bool channel_send(int fd, enum message_type type, uint32_t value, const void *data, size_t size);
bool channel_receive(int fd, struct message *message);

#endif
