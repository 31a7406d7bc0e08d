/* SPDX-License-Identifier: MIT */
/*
 * What a recorder process tells its caller, over a socket. It is a fork of the caller, so both have
 * one layout. The caller sends a byte, to begin, and later ends its stream, to stop. The process
 * answers with a byte that says whether it has begun, and then with these.
 */
#ifndef TIPTOE_WIRE_H
#define TIPTOE_WIRE_H

#include <stdio.h>

#include "libtiptoe/tiptoe.h"
#include "record/chunks.h"

enum wire_type {
	WIRE_EVENT, /* for hook number @value */

	/* The last. It carries what was reported: a byte with an enum report_kind, and a string, each. */
	WIRE_FAILED,
	WIRE_ENDED, /* with the program's status in @value */
};

struct wire_message {
	uint32_t type, value;
	uint64_t size; /* of what follows */
};

/* Errors stay in the stream's flag. */
void wire_send(FILE *stream, enum wire_type type, uint32_t value, const void *body, size_t size);
void wire_send_event(FILE *stream, uint32_t hook, const struct tiptoe_event *event,
		     struct bytes *scratch);

/* Returns false at the end of the stream. */
bool wire_receive(FILE *stream, struct wire_message *message, struct bytes *body);

/* It points into @body. */
const struct tiptoe_event *wire_event(struct bytes *body);

#endif
