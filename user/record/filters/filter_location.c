// SPDX-License-Identifier: MIT
#include "record/filters/filter_location.h"

#include <stdlib.h>
#include <string.h>

#include "symbols/match.h"
#include "util/alloc.h"
#include "util/numbers.h"
#include "util/text.h"

#define MAX_LOCATIONS 1024
#define MAX_WATCH (TIPTOE_MAX_POINTS * sizeof(uint64_t))

static struct filter_location *add(struct locations *locations, enum location_use use,
				   const char *option, const char *text)
{
	char *copy = xstrdup(text);
	struct filter_location *location;

	location = &ARRAY_ADD(locations->all, locations->count, locations->capacity);
	*location = (struct filter_location){ .use = use,
					      .option = option,
					      .text = xstrdup(text_trim(copy)) };
	free(copy);
	return location;
}

static int check_count(const struct locations *locations)
{
	if (locations->count <= MAX_LOCATIONS)
		return 0;
	report_error("more than %d places are named", MAX_LOCATIONS);
	return report_hint("name fewer and larger ones");
}

static int parse_location(struct filter_location *location, const char *text)
{
	struct loc_syntax *syntax = &location->syntax;
	const char *problem = loc_parse(text, syntax);

	if (problem) {
		report_error("%s: '%s' is not a location: %s", location->option, location->text,
			     problem);
		return report_hint("give 0xADDRESS, SYMBOL, MODULE:SYMBOL or MODULE+0xOFFSET");
	}
	/* That is how a listing shows the run-time address of code without a file. */
	if (syntax->module && !strcasecmp(syntax->module, ANONYMOUS_CODE) &&
	    (syntax->is_either || !syntax->symbol)) {
		loc_syntax_free(syntax);
		*syntax = (struct loc_syntax){ .offset = syntax->offset };
	}
	return 0;
}

static int cut_size(struct filter_location *location, char *text)
{
	const char *size = loc_cut_size(text);

	if (!size)
		return 0;
	if (number_parse_size(size, &location->size) && location->size &&
	    location->size <= MAX_WATCH)
		return 0;
	report_error("%s: the size in '%s' must be from 1 to %zu bytes", location->option,
		     location->text, MAX_WATCH);
	return report_hint("each 8 bytes take a debug register, and most CPUs have four");
}

static int add_location(struct locations *locations, enum location_use use, bool excludes,
			const char *option, const char *text)
{
	struct filter_location *location = add(locations, use, option, text);
	char *copy = xstrdup(text);
	int result = location_is_watch(location) ? cut_size(location, copy) : 0;

	location->excludes = excludes;
	result = result ?: parse_location(location, copy) ?: check_count(locations);
	free(copy);
	return result;
}

int locations_add_point(struct locations *locations, enum location_use use, const char *option,
			const char *text)
{
	return add_location(locations, use, false, option, text);
}

int locations_add_module(struct locations *locations, bool excludes, const char *option,
			 const char *text)
{
	struct filter_location *location = add(locations, LOCATION_MODULE, option, text);

	location->excludes = excludes;
	location->syntax.module = xstrdup(location->text);
	if (*location->syntax.module)
		return check_count(locations);
	report_error("%s: the module's name is empty", option);
	return report_hint("give a file name such as libfoo.so, a path, or " ANONYMOUS_CODE);
}

const char *location_range_dots(const char *text)
{
	const char *dots = text;

	/* Those of a path stand beside a slash. */
	while ((dots = strstr(dots, "..")) && (dots == text || dots[-1] == '/' || dots[-1] == '.'))
		dots++;
	return dots;
}

int locations_add_range(struct locations *locations, bool excludes, const char *option,
			const char *text)
{
	const char *dots = location_range_dots(text);
	char *from;
	int result;

	if (!dots) {
		report_error("%s: '%s' is not a range", option, text);
		return report_hint("give two places, as in libfoo.so+0x1000..libfoo.so+0x2000");
	}
	from = xasprintf("%.*s", (int)(dots - text), text);
	result = add_location(locations, LOCATION_FROM, excludes, option, from) ?:
			 add_location(locations, LOCATION_TO, excludes, option, dots + 2);
	free(from);
	return result;
}

struct locations locations_copy(const struct locations *locations)
{
	struct locations copy = { xcalloc(locations->count, sizeof(*copy.all)), locations->count,
				  locations->count };

	for (size_t i = 0; i < copy.count; i++) {
		struct filter_location *location = &copy.all[i];
		struct loc_syntax *syntax = &location->syntax;

		*location = locations->all[i];
		location->text = xstrdup(location->text);
		syntax->module = syntax->module ? xstrdup(syntax->module) : NULL;
		syntax->symbol = syntax->symbol ? xstrdup(syntax->symbol) : NULL;
	}
	return copy;
}

void locations_destroy(struct locations *locations)
{
	for (size_t i = 0; i < locations->count; i++) {
		free(locations->all[i].text);
		loc_syntax_free(&locations->all[i].syntax);
	}
	free(locations->all);
}

bool locations_have_trigger(const struct locations *locations)
{
	for (size_t i = 0; i < locations->count; i++)
		if (location_is_point(&locations->all[i]) && locations->all[i].use != LOCATION_STOP)
			return true;
	return false;
}

bool locations_have_scope(const struct locations *locations)
{
	for (size_t i = 0; i < locations->count; i++)
		if (!location_is_point(&locations->all[i]))
			return true;
	return false;
}
