// SPDX-License-Identifier: MIT
#include "record/write_line.h"

#include <string.h>

#define MAX_KEYS 160 /* with the longest numbers */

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

void write_line(FILE *meta, uint64_t n, uint32_t tid, const uint64_t *by,
		const struct tiptoe_memory *memory)
{
	char line[MAX_KEYS + 2 * UINT16_MAX], *end = line; /* a record's size has 16 bits */

	end = put_number(PUT_TEXT(end, "{\"type\":\"write\",\"n\":"), n, 10);
	end = put_number(PUT_TEXT(end, ",\"tid\":"), tid, 10);
	if (by)
		end = put_number(PUT_TEXT(end, ",\"by\":"), *by, 10);
	end = put_number(PUT_TEXT(end, ",\"addr\":\"0x"), memory->addr, 16);
	end = PUT_TEXT(end, "\",\"value\":\"");
	for (size_t i = 0, size = (uint16_t)memory->size; i < size; i++) {
		*end++ = digits[memory->bytes[i] >> 4];
		*end++ = digits[memory->bytes[i] & 15];
	}
	end = PUT_TEXT(end, "\"}\n");
	fwrite(line, 1, end - line, meta);
}
