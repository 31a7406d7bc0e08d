// SPDX-License-Identifier: MIT
#include "cli/option_values.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "util/report.h"

#define MAX_TIME_MS (UINT64_C(1000) * 3600 * 24 * 365)

struct unit {
	const char *name;
	uint64_t factor;
};

struct kind {
	const char *examples;
	const char *base_unit;
	const struct unit *units;
};

static const struct kind counts = {
	"a whole number such as 500, 0x1f4, 20k or 1.5M",
	"",
	(const struct unit[]){
		{ "", 1 }, { "k", 1000 }, { "m", 1000000 }, { "g", 1000000000 }, {} },
};

static const struct kind sizes = {
	"a size such as 65536, 512k or 2G",
	" bytes",
	(const struct unit[]){ { "", 1 },
			       { "b", 1 },
			       { "k", 1 << 10 },
			       { "kb", 1 << 10 },
			       { "kib", 1 << 10 },
			       { "m", 1 << 20 },
			       { "mb", 1 << 20 },
			       { "mib", 1 << 20 },
			       { "g", 1 << 30 },
			       { "gb", 1 << 30 },
			       { "gib", 1 << 30 },
			       {} },
};

static const struct kind times = {
	"a time such as 250ms, 30s, 5m or 1h",
	" ms",
	(const struct unit[]){ { "", 1000 },
			       { "ms", 1 },
			       { "s", 1000 },
			       { "m", 60000 },
			       { "min", 60000 },
			       { "h", 3600000 },
			       {} },
};

error_t option_parse_flag(int key, char *argument, struct argp_state *state)
{
	(void)argument;
	if (key != OPTION_FLAG)
		return ARGP_ERR_UNKNOWN;
	*(bool *)state->input = true;
	return 0;
}

static const char *skip_spaces(const char *text)
{
	while (isspace((unsigned char)*text))
		text++;
	return text;
}

static const struct unit *find_unit(const struct unit *unit, const char *text)
{
	for (; unit->name; unit++) {
		size_t length = strlen(unit->name);

		if (!strncasecmp(text, unit->name, length) && !*skip_spaces(text + length))
			return unit;
	}
	return NULL;
}

static _Noreturn void refuse(const struct kind *kind, const char *option, const char *text)
{
	report_error("%s takes %s, not '%s'", option, kind->examples, text);
	exit(argp_err_exit_status);
}

static uint64_t parse(const struct kind *kind, const char *option, const char *text, uint64_t min,
		      uint64_t max)
{
	const char *start = skip_spaces(text);
	char *rest;
	long double value = strtold(start, &rest), excess;
	const struct unit *unit = find_unit(kind->units, skip_spaces(rest));
	uint64_t whole;

	if (!isdigit((unsigned char)*start) || !unit)
		refuse(kind, option, text);
	value *= unit->factor;
	if (value < min || value > max) {
		report_error("%s must be from %" PRIu64 " to %" PRIu64 "%s, not '%s'", option, min,
			     max, kind->base_unit, text);
		exit(argp_err_exit_status);
	}
	/* 1.1k is whole, though binary fractions miss it by a hair. */
	whole = value == max ? max : (uint64_t)(value + 1e-6L);
	excess = value - whole;
	if (kind == &counts && excess > 1e-6L)
		refuse(kind, option, text);
	return whole;
}

uint64_t value_count(const char *option, const char *text, uint64_t min, uint64_t max)
{
	return parse(&counts, option, text, min, max);
}

uint64_t value_size(const char *option, const char *text, uint64_t min, uint64_t max)
{
	return parse(&sizes, option, text, min, max);
}

uint64_t value_time_ms(const char *option, const char *text)
{
	return parse(&times, option, text, 1, MAX_TIME_MS);
}
