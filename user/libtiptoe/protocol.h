/* SPDX-License-Identifier: MIT */
/*
 * What a recorder process tells its caller, over a socket. It is a fork of the caller, so both have
 * one layout. The caller sends a byte, to begin, and later ends its stream, to stop. The process
 * replies with a byte that says whether it has begun, and then with these.
 */
#ifndef TIPTOE_PROTOCOL_H
#define TIPTOE_PROTOCOL_H

#include <stdio.h>

#include "libtiptoe/tiptoe.h"
#include "record/chunks.h"

enum protocol_type {
	PROTOCOL_EVENT, /* for hook number @value */

	/* The last. It carries what was reported: a byte with an enum report_kind, and a string, each. */
	PROTOCOL_FAILED,
	PROTOCOL_ENDED, /* with the program's status in @value */
};

struct protocol_message {
	uint32_t type, value;
	uint64_t size; /* of what follows */
};

/* Errors stay in the stream's flag. */
void protocol_send(FILE *stream, enum protocol_type type, uint32_t value, const void *body,
		   size_t size);
void protocol_send_event(FILE *stream, uint32_t hook, const struct tiptoe_event *event,
			 struct bytes *scratch);

/* Returns false at the end of the stream. */
bool protocol_receive(FILE *stream, struct protocol_message *message, struct bytes *body);

/* It points into @body. */
const struct tiptoe_event *protocol_event(struct bytes *body);

#endif
