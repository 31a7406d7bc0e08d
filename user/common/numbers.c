// SPDX-License-Identifier: MIT
#include "common/numbers.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/alloc.h"

#define PIECE 256

ssize_t read_limited_line(FILE *stream, char **text, size_t *capacity, size_t limit)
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

char *trim(char *text)
{
	size_t length = strlen(text);

	while (length && isspace((unsigned char)text[length - 1]))
		text[--length] = 0;
	while (isspace((unsigned char)*text))
		text++;
	return text;
}

bool parse_hex(const char *text, uint64_t *value)
{
	uint64_t parsed;
	char *rest;

	errno = 0;
	parsed = strtoull(text, &rest, 16);
	if (!isxdigit((unsigned char)*text) || *rest || errno)
		return false;
	*value = parsed;
	return true;
}

bool parse_size(const char *text, uint64_t *value)
{
	static const char units[] = "kmg";
	const char *unit;
	char *rest;

	if (!strncasecmp(text, "0x", 2))
		return parse_hex(text, value);
	errno = 0;
	*value = strtoull(text, &rest, 10);
	if (!isdigit((unsigned char)*text) || errno)
		return false;
	if (!*rest)
		return true;
	unit = strchr(units, tolower((unsigned char)*rest));
	return unit && !rest[1] &&
	       !__builtin_mul_overflow(*value, UINT64_C(1) << 10 * (unit - units + 1), value);
}
