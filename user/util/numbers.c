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

const struct number_unit number_count_units[] = {
	{ "", 1 }, { "k", 1000 }, { "m", 1000000 }, { "g", 1000000000 }, {}
};

static const char *skip_spaces(const char *text)
{
	while (isspace((unsigned char)*text))
		text++;
	return text;
}

bool number_parse_scaled(const char *text, const struct number_unit *units, long double *value)
{
	const char *name;
	char *rest;

	text = skip_spaces(text);
	*value = strtold(text, &rest);
	for (name = skip_spaces(rest); isdigit((unsigned char)*text) && units->name; units++) {
		const size_t length = strlen(units->name);

		if (!strncasecmp(name, units->name, length) && !*skip_spaces(name + length)) {
			*value *= units->factor;
			return true;
		}
	}
	return false;
}

/* 1.1k is whole, though binary fractions miss it by a hair. */
bool number_is_whole(long double value, uint64_t *whole)
{
	*whole = value >= UINT64_MAX ? UINT64_MAX : (uint64_t)(value + 1e-6L);
	return value - *whole <= 1e-6L;
}

const char *number_before_end(const char *text)
{
	const char *rest = skip_spaces(text);

	if (strncasecmp(rest, "end", strlen("end")) != 0)
		return NULL;
	rest = skip_spaces(rest + strlen("end"));
	if (!*rest)
		return "0";
	return *rest == '-' ? rest + 1 : NULL;
}

bool number_parse_position(const char *text, uint64_t count, uint64_t *n)
{
	const char *distance = number_before_end(text);
	long double value;

	if (!number_parse_scaled(distance ?: text, number_count_units, &value) ||
	    !number_is_whole(value, n) || (distance && *n >= count))
		return false;
	*n = distance ? count - 1 - *n : *n;
	return true;
}
