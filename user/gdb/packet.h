/* SPDX-License-Identifier: MIT */
/* The framing of gdb's remote protocol, and the spelling of what is in a packet. */
#ifndef TIPTOE_PACKET_H
#define TIPTOE_PACKET_H

#include "util/bytes.h"

#define MAX_PACKET 0x10000

/* Starts zeroed, but for the first two. */
struct packet_link {
	int in, out;
	bool skips_acks, is_closed;
	char buffer[4096];
	size_t at, filled;
	struct bytes request, sent;
};

void packet_link_free(struct packet_link *link);

/* The next body, until the next call; or NULL at the end. It refuses one that is too long. */
const char *packet_receive(struct packet_link *link);
/* Escapes what needs it. */
void packet_send(struct packet_link *link, const struct bytes *body);
/* For the client's console. */
void packet_send_output(struct packet_link *link, const char *text);

/* Whether the client has asked to stop, or has gone. It does not wait. */
bool packet_is_interrupted(struct packet_link *link);

void packet_put(struct bytes *body, const char *format, ...) PRINTF_LIKE(2);
void packet_put_hex(struct bytes *body, const void *bytes, size_t size);
/* As an XML attribute's value, or an element's text. */
void packet_put_xml(struct bytes *body, const char *text);

/* These move *@at past what they take. */
bool packet_take(const char **at, const char *word);
bool packet_take_number(const char **at, uint64_t *number);
/* "ADDR,LENGTH" */
bool packet_take_range(const char **at, uint64_t *addr, uint64_t *length);
/* As many pairs of digits as there are. The caller frees it. */
char *packet_take_hex(const char **at);

#endif
