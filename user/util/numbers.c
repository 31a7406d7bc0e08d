// SPDX-License-Identifier: MIT
#include "util/numbers.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

bool number_parse_hex(const char *text, uint64_t *value)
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

bool number_parse_size(const char *text, uint64_t *value)
{
	static const char units[] = "kmg";
	const char *unit;
	char *rest;

	if (!strncasecmp(text, "0x", 2))
		return number_parse_hex(text, value);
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
