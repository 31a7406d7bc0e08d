// SPDX-License-Identifier: MIT
#include "cli/option_values.h"

#include <inttypes.h>
#include <stdbool.h>
#include <stdlib.h>

#include "util/numbers.h"
#include "util/report.h"

#define MAX_TIME_MS (UINT64_C(1000) * 3600 * 24 * 365)

struct kind {
	const char *examples;
	const char *base_unit;
	const struct number_unit *units;
};

static const struct kind counts = { "a whole number such as 500, 0x1f4, 20k or 1.5M", "",
				    number_count_units };

static const struct kind sizes = {
	"a size such as 65536, 512k or 2G",
	" bytes",
	(const struct number_unit[]){ { "", 1 },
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
	(const struct number_unit[]){ { "", 1000 },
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

static _Noreturn void refuse(const struct kind *kind, const char *option, const char *text)
{
	report_error("%s takes %s, not '%s'", option, kind->examples, text);
	exit(argp_err_exit_status);
}

static uint64_t parse(const struct kind *kind, const char *option, const char *text, uint64_t min,
		      uint64_t max)
{
	long double value;
	uint64_t whole;

	if (!number_parse_scaled(text, kind->units, &value))
		refuse(kind, option, text);
	if (value < min || value > max) {
		report_error("%s must be from %" PRIu64 " to %" PRIu64 "%s, not '%s'", option, min,
			     max, kind->base_unit, text);
		exit(argp_err_exit_status);
	}
	if (!number_is_whole(value, &whole) && kind == &counts)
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
