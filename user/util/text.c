// SPDX-License-Identifier: MIT
#include "util/text.h"

#include <ctype.h>
#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>

#include "util/alloc.h"

#define ESCAPE_LENGTH 4
#define PIECE 256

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

int text_hex_byte(const char *text)
{
	if (!isxdigit((unsigned char)text[0]) || !isxdigit((unsigned char)text[1]))
		return -1;
	return (int)strtol((char[]){ text[0], text[1], 0 }, NULL, 16);
}

char *text_quote(const char *escaped, bool is_truncated)
{
	/* A real backslash is already \x5c, so these are not ambiguous. */
	static const char *const forms[][2] = {
		{ "\"", "\\\"" }, { "\\x0a", "\\n" }, { "\\x0d", "\\r" }, { "\\x09", "\\t" }
	};
	char *text = xcalloc(2 * strlen(escaped) + sizeof("\"\"..."), 1), *to = stpcpy(text, "\"");

	while (*escaped) {
		size_t i = 0;

		while (i < ARRAY_SIZE(forms) &&
		       strncmp(escaped, forms[i][0], strlen(forms[i][0])) != 0)
			i++;
		if (i == ARRAY_SIZE(forms)) {
			*to++ = *escaped++;
		} else {
			to = stpcpy(to, forms[i][1]);
			escaped += strlen(forms[i][0]);
		}
	}
	stpcpy(to, is_truncated ? "\"..." : "\"");
	return text;
}

char *text_unescape(char *text, size_t *size)
{
	char *out = text;

	for (const char *in = text; *in; out++) {
		const int byte = strncmp(in, "\\x", 2) ? -1 : text_hex_byte(in + 2);

		*out = (char)(byte < 0 ? *in : byte);
		in += byte < 0 ? 1 : ESCAPE_LENGTH;
	}
	*out = 0;
	if (size)
		*size = out - text;
	return text;
}

size_t text_unescaped_size(const char *text)
{
	size_t size;

	free(text_unescape(xstrdup(text), &size));
	return size;
}

bool text_is_one_of(const char *name, const char *names)
{
	const size_t length = strlen(name);

	for (const char *at = names; length && (at = strstr(at, name)); at++)
		if ((at == names || at[-1] == ' ') && (!at[length] || at[length] == ' '))
			return true;
	return false;
}

ssize_t text_read_line(FILE *stream, char **text, size_t *capacity, size_t limit)
{
	size_t length = 0;

	do {
		char *piece;

		*text = xgrow(*text, capacity, length + PIECE, 1);
		/* The line may hold NULs, so its end is the last one, ahead of this filling. */
		piece = memset(*text + length, '\n', PIECE);
		*piece = 0;
		if (!fgets_unlocked(piece, PIECE, stream))
			return ferror(stream) ? -1 : (ssize_t)length;
		length += (char *)memrchr(piece, 0, PIECE) - piece;
		if (length > limit) {
			errno = EFBIG;
			return -1;
		}
	} while ((*text)[length - 1] != '\n');
	return (ssize_t)length;
}

char *text_trim(char *text)
{
	size_t length = strlen(text);

	while (length && isspace((unsigned char)text[length - 1]))
		text[--length] = 0;
	while (isspace((unsigned char)*text))
		text++;
	return text;
}
