// SPDX-License-Identifier: MIT
#include "libtiptoe/protocol.h"

#include <errno.h>

void protocol_send(FILE *stream, enum protocol_type type, uint32_t value, const void *body,
		   size_t size)
{
	struct protocol_message message = { type, value, size };

	fwrite(&message, sizeof(message), 1, stream);
	if (size)
		fwrite(body, size, 1, stream);
}

/* Appends what a member points to, and returns where: an offset that stands in for the pointer. */
static void *pack(struct bytes *body, const void *from, size_t size)
{
	size_t offset;

	if (!from)
		return NULL;
	bytes_append(body, NULL, -body->size % sizeof(uint64_t));
	offset = body->size;
	bytes_append(body, from, size);
	return (void *)offset;
}

static char *pack_text(struct bytes *body, const char *text)
{
	return text ? pack(body, text, strlen(text) + 1) : NULL;
}

void protocol_send_event(FILE *stream, uint32_t hook, const struct tiptoe_event *event,
			 struct bytes *scratch)
{
	struct tiptoe_event packed = *event;

	scratch->size = 0;
	bytes_append(scratch, NULL, sizeof(packed));
	packed.module = pack_text(scratch, event->module);
	packed.symbol = pack_text(scratch, event->symbol);
	packed.code = pack(scratch, event->code, event->code_size);
	packed.mnemonic = pack_text(scratch, event->mnemonic);
	packed.operands = pack_text(scratch, event->operands);
	packed.before = pack(scratch, event->before, sizeof(*event->before));
	packed.after = pack(scratch, event->after, sizeof(*event->after));
	packed.value = pack(scratch, event->value, event->size);
	packed.name = pack_text(scratch, event->name);
	for (size_t i = 0; i < TIPTOE_EVENT_ARGS; i++)
		packed.strings[i] = pack_text(scratch, event->strings[i]);
	memcpy(scratch->data, &packed, sizeof(packed));
	protocol_send(stream, PROTOCOL_EVENT, hook, scratch->data, scratch->size);
}

static const void *unpack(const struct bytes *body, const void *offset)
{
	return offset ? body->data + (size_t)offset : NULL;
}

const struct tiptoe_event *protocol_event(struct bytes *body)
{
	struct tiptoe_event *event = (struct tiptoe_event *)body->data;

	event->module = unpack(body, event->module);
	event->symbol = unpack(body, event->symbol);
	event->code = unpack(body, event->code);
	event->mnemonic = unpack(body, event->mnemonic);
	event->operands = unpack(body, event->operands);
	event->before = unpack(body, event->before);
	event->after = unpack(body, event->after);
	event->value = unpack(body, event->value);
	event->name = unpack(body, event->name);
	for (size_t i = 0; i < TIPTOE_EVENT_ARGS; i++)
		event->strings[i] = unpack(body, event->strings[i]);
	return event;
}

/* The caller's signal handlers need not restart a read. */
static bool read_whole(FILE *stream, char *to, size_t size)
{
	size_t done = 0;

	while ((done += fread(to + done, 1, size - done, stream)) < size) {
		if (feof(stream) || errno != EINTR)
			return false;
		clearerr(stream);
	}
	return true;
}

bool protocol_receive(FILE *stream, struct protocol_message *message, struct bytes *body)
{
	body->size = 0;
	return read_whole(stream, (char *)message, sizeof(*message)) &&
	       read_whole(stream, bytes_append(body, NULL, message->size), message->size);
}
