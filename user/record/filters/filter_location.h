/* SPDX-License-Identifier: MIT */
/* A recording's triggers and scope, as the user typed it. Nothing here knows a process yet. */
#ifndef TIPTOE_FILTER_LOCATION_H
#define TIPTOE_FILTER_LOCATION_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "symbols/loc_parser.h"
#include "uapi/control.h"

enum location_use {
	LOCATION_START = TIPTOE_POINT_START,
	LOCATION_STOP = TIPTOE_POINT_STOP,
	LOCATION_WRITE = TIPTOE_POINT_WRITE,
	LOCATION_READ = TIPTOE_POINT_READ,
	LOCATION_ACCESS = TIPTOE_POINT_ACCESS,
	LOCATION_MODULE, /* all of the module */
	LOCATION_FROM, /* the next location is the range's end */
	LOCATION_TO,
};

struct filter_location {
	enum location_use use;
	bool excludes;
	const char *option;
	char *text;
	struct loc_syntax syntax;
	uint64_t size; /* of a watch; 0 for the symbol's own */
};

struct locations {
	struct filter_location *all;
	size_t count, capacity;
};

/* These report what is wrong with @text, and return -1. */
int locations_add_point(struct locations *locations, enum location_use use, const char *option,
			const char *text);
int locations_add_module(struct locations *locations, bool excludes, const char *option,
			 const char *text);
int locations_add_range(struct locations *locations, bool excludes, const char *option,
			const char *text);
struct locations locations_copy(const struct locations *locations);
void locations_destroy(struct locations *locations);

/* The two dots of LOC..LOC, or NULL. */
const char *location_range_dots(const char *text);

bool locations_have_trigger(const struct locations *locations);
bool locations_have_scope(const struct locations *locations);

static inline bool location_is_point(const struct filter_location *location)
{
	return location->use < LOCATION_MODULE;
}

static inline bool location_is_watch(const struct filter_location *location)
{
	return location_is_point(location) && location->use >= LOCATION_WRITE;
}

#endif
