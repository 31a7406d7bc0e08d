// SPDX-License-Identifier: MIT
#include "record/write_lines.h"

#include <stdlib.h>
#include <string.h>

#include "common/lines.h"

#define MAX_KEYS 256 /* with the longest numbers */
#define MAX_PLAIN 1024

#define PUT_TEXT(to, text) ((char *)memcpy(to, text, sizeof(text) - 1) + sizeof(text) - 1)

static const char digits[] = "0123456789abcdef";

static inline char *put_number(char *to, uint64_t number, unsigned int base)
{
	char *end = to + 1;

	for (uint64_t rest = number / base; rest; rest /= base)
		end++;
	for (char *digit = end; digit > to; number /= base)
		*--digit = digits[number % base];
	return end;
}

static char *put_keys(char *end, const struct write_lines *lines)
{
	const struct write_keys *keys = &lines->keys;

	end = put_number(PUT_TEXT(end, "{\"type\":\"write\",\"n\":"), keys->n, 10);
	end = put_number(PUT_TEXT(end, ",\"tid\":"), keys->tid, 10);
	if (keys->by != NO_INSTRUCTION)
		end = put_number(PUT_TEXT(end, ",\"by\":"), keys->by, 10);
	if (keys->since != NO_INSTRUCTION)
		end = put_number(PUT_TEXT(end, ",\"since\":"), keys->since, 10);
	return put_number(PUT_TEXT(end, ",\"addr\":\"0x"), lines->addr, 16);
}

static void write_plain(const struct write_lines *lines, FILE *meta)
{
	char line[MAX_KEYS + 2 * MAX_PLAIN], *end = put_keys(line, lines);
	const uint8_t *bytes = (const uint8_t *)lines->pending.data;

	end = PUT_TEXT(end, "\",\"value\":\"");
	for (size_t i = 0; i < lines->pending.size; i++) {
		*end++ = digits[bytes[i] >> 4];
		*end++ = digits[bytes[i] & 15];
	}
	end = PUT_TEXT(end, "\"}\n");
	fwrite(line, 1, end - line, meta);
}

static void write_packed(struct write_lines *lines, FILE *meta)
{
	static const char head[] = "{\"type\":\"data\",\"zstd\":\"", tail[] = "\"}\n";
	char *text = line_pack(lines->pending.data, lines->pending.size, lines->level);
	char keys[MAX_KEYS];

	*put_keys(keys, lines) = '\0';
	fprintf(meta, "%s\",\"size\":%zu,\"packed\":%zu}\n%s%s%s", keys, lines->pending.size,
		strlen(head) + strlen(text) + strlen(tail), head, text, tail);
	free(text);
	free(lines->pending.data);
	lines->pending = (struct bytes){};
}

void write_lines_flush(struct write_lines *lines, FILE *meta)
{
	if (lines->pending.size > MAX_PLAIN)
		write_packed(lines, meta);
	else if (lines->pending.size)
		write_plain(lines, meta);
	lines->pending.size = 0;
}

void write_lines_add(struct write_lines *lines, FILE *meta, const struct write_keys *keys,
		     const struct tiptoe_memory *memory)
{
	if (memory->addr != lines->addr + lines->pending.size ||
	    lines->pending.size + memory->size > LINE_MAX_PACKED ||
	    memcmp(keys, &lines->keys, sizeof(*keys)) != 0)
		write_lines_flush(lines, meta);
	if (!lines->pending.size) {
		lines->keys = *keys;
		lines->addr = memory->addr;
	}
	bytes_append(&lines->pending, memory->bytes, memory->size);
}
