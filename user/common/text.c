// SPDX-License-Identifier: MIT
#include "common/text.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>

#include "common/alloc.h"

#define ESCAPE_LENGTH 4

static bool is_printable(utf8proc_int32_t point)
{
	switch (utf8proc_category(point)) {
	case UTF8PROC_CATEGORY_CC:
	case UTF8PROC_CATEGORY_CF: /* can reorder or hide the text around it */
	case UTF8PROC_CATEGORY_ZL:
	case UTF8PROC_CATEGORY_ZP:
		return false;
	default:
		return true;
	}
}

static char *escape(const char *bytes, size_t size, bool backslash_too)
{
	const utf8proc_uint8_t *in = (const utf8proc_uint8_t *)bytes, *end = in + size;
	char *text = xcalloc(size + 1, ESCAPE_LENGTH), *out = text;

	while (in < end) {
		utf8proc_int32_t point;
		utf8proc_ssize_t length = utf8proc_iterate(in, end - in, &point);

		if (length > 0 && is_printable(point) && !(backslash_too && point == '\\')) {
			out = mempcpy(out, in, length);
			in += length;
		} else {
			out += snprintf(out, ESCAPE_LENGTH + 1, "\\x%02x", *in++);
		}
	}
	return text;
}

char *text_printable(const char *bytes, size_t size)
{
	return escape(bytes, size, false);
}

char *text_escape(const char *bytes, size_t size)
{
	return escape(bytes, size, true);
}

static bool is_escape(const char *text)
{
	return !strncmp(text, "\\x", 2) && isxdigit((unsigned char)text[2]) &&
	       isxdigit((unsigned char)text[3]);
}

char *text_unescape(char *text)
{
	char *out = text;

	for (const char *in = text; *in;) {
		if (is_escape(in)) {
			*out++ = (char)strtoul((char[]){ in[2], in[3], 0 }, NULL, 16);
			in += ESCAPE_LENGTH;
		} else {
			*out++ = *in++;
		}
	}
	*out = 0;
	return text;
}
