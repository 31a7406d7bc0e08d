// SPDX-License-Identifier: MIT
#include "gdb/packet.h"

#include <ctype.h>
#include <errno.h>
#include <poll.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "util/text.h"

#define INTERRUPT 0x03
#define ESCAPED 0x20
#define OUTPUT_PIECE 1000

void packet_link_free(struct packet_link *link)
{
	free(link->request.data);
	free(link->sent.data);
}

static int peek(struct packet_link *link)
{
	if (link->at == link->filled && !link->is_closed) {
		const ssize_t size =
			TEMP_FAILURE_RETRY(read(link->in, link->buffer, sizeof(link->buffer)));

		link->at = 0;
		link->filled = MAX(size, 0);
		link->is_closed = size <= 0;
	}
	return link->is_closed ? EOF : (uint8_t)link->buffer[link->at];
}

static int next(struct packet_link *link)
{
	const int byte = peek(link);

	link->at += byte != EOF;
	return byte;
}

static void write_all(struct packet_link *link, const char *bytes, size_t size)
{
	for (ssize_t done; size && !link->is_closed; bytes += done, size -= done) {
		done = TEMP_FAILURE_RETRY(write(link->out, bytes, size));
		link->is_closed = done <= 0;
		done = MAX(done, 0);
	}
}

/* After a '$'. Returns whether the checksum is right. */
static bool read_body(struct packet_link *link)
{
	char digits[3] = "";
	uint8_t sum = 0;

	link->request.size = 0;
	for (int byte; (byte = next(link)) != '#' && byte != EOF;) {
		sum += byte;
		if (byte == '$')
			link->request.size = sum = 0;
		else if (link->request.size <= MAX_PACKET)
			bytes_append(&link->request, &(char){ (char)byte }, 1);
	}
	*bytes_reserve(&link->request, 1) = '\0';
	digits[0] = (char)next(link);
	digits[1] = (char)next(link);
	return text_hex_byte(digits) == sum;
}

const char *packet_receive(struct packet_link *link)
{
	for (int byte; (byte = next(link)) != EOF;) {
		bool is_sound;

		if (byte == '-' && !link->skips_acks)
			write_all(link, link->sent.data, link->sent.size);
		if (byte != '$')
			continue;
		is_sound = read_body(link);
		if (!link->skips_acks)
			write_all(link, is_sound ? "+" : "-", 1);
		if (is_sound && link->request.size <= MAX_PACKET)
			return link->request.data;
		if (is_sound || link->skips_acks)
			packet_send(link, &(struct bytes){ "E01", .size = 3 });
	}
	return NULL;
}

void packet_send(struct packet_link *link, const struct bytes *body)
{
	char *to;
	uint8_t sum = 0;

	link->sent.size = 0;
	to = bytes_reserve(&link->sent, 2 * body->size + 1);
	*to++ = '$';
	for (size_t i = 0; i < body->size; i++) {
		const char byte = body->data[i];
		const bool is_special = byte && strchr("#$}*", byte);

		if (is_special)
			sum += *to++ = '}';
		sum += *to++ = is_special ? byte ^ ESCAPED : byte;
	}
	link->sent.size = to - link->sent.data;
	packet_put(&link->sent, "#%02x", sum);
	write_all(link, link->sent.data, link->sent.size);
}

void packet_send_output(struct packet_link *link, const char *text)
{
	struct bytes body = {};

	for (size_t size; (size = strnlen(text, OUTPUT_PIECE)); text += size) {
		body.size = 0;
		packet_put(&body, "O");
		packet_put_hex(&body, text, size);
		packet_send(link, &body);
	}
	free(body.data);
}

bool packet_is_interrupted(struct packet_link *link)
{
	while (link->at < link->filled ||
	       poll(&(struct pollfd){ link->in, .events = POLLIN }, 1, 0) > 0) {
		if (peek(link) == '$')
			break;
		if (next(link) == INTERRUPT || link->is_closed)
			return true;
	}
	return false;
}

void packet_put(struct bytes *body, const char *format, ...)
{
	va_list args;
	char *text;
	int size;

	va_start(args, format);
	size = vasprintf(&text, format, args);
	va_end(args);
	if (size < 0)
		out_of_memory();
	bytes_append(body, text, size);
	free(text);
}

void packet_put_hex(struct bytes *body, const void *bytes, size_t size)
{
	static const char digits[] = "0123456789abcdef";
	char *to = bytes_append(body, NULL, 2 * size);

	for (const uint8_t *byte = bytes; size--; byte++) {
		*to++ = digits[*byte >> 4];
		*to++ = digits[*byte & 0xf];
	}
}

void packet_put_xml(struct bytes *body, const char *text)
{
	for (; *text; text++)
		if (strchr("&<>\"'", *text))
			packet_put(body, "&#%d;", *text);
		else
			bytes_append(body, text, 1);
}

bool packet_take(const char **at, const char *word)
{
	const bool is_there = !strncmp(*at, word, strlen(word));

	*at += is_there ? strlen(word) : 0;
	return is_there;
}

bool packet_take_number(const char **at, uint64_t *number)
{
	const char *first = *at;

	for (*number = 0; isxdigit((uint8_t) * *at); ++*at) {
		if (*number >> 60)
			return false;
		*number = *number << 4 | text_hex_byte((char[]){ '0', **at, 0 });
	}
	return *at != first;
}

bool packet_take_range(const char **at, uint64_t *addr, uint64_t *length)
{
	return packet_take_number(at, addr) && packet_take(at, ",") &&
	       packet_take_number(at, length);
}

char *packet_take_hex(const char **at)
{
	char *text = xcalloc(strlen(*at) / 2 + 1, 1);

	for (char *to = text; text_hex_byte(*at) >= 0; *at += 2)
		*to++ = (char)text_hex_byte(*at);
	return text;
}
