// SPDX-License-Identifier: MIT
#include "record/filters/suggest.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "util/alloc.h"

#define MAX_LENGTH 128
#define TYPO 4

/* Levenshtein's, without regard to letter case. */
static size_t edit_distance(const char *a, const char *b, size_t b_length)
{
	size_t row[MAX_LENGTH + 1];

	for (size_t j = 0; j <= b_length; j++)
		row[j] = j;
	for (; *a; a++) {
		size_t diagonal = row[0]++;

		for (size_t j = 1; j <= b_length; j++) {
			size_t changed = diagonal + (tolower((unsigned char)*a) !=
						     tolower((unsigned char)b[j - 1]));

			diagonal = row[j];
			row[j] = MIN(changed, MIN(row[j], row[j - 1]) + 1);
		}
	}
	return row[b_length];
}

/* SIZE_MAX if @name is not near. Each letter around what is wanted counts as 1. */
static size_t distance_to(const char *wanted, const char *name)
{
	size_t length = strlen(wanted), own_length = strlen(name), limit = 1 + length / 4;
	size_t difference = MAX(length, own_length) - MIN(length, own_length);
	size_t distance = length <= MAX_LENGTH && difference <= limit ?
				  edit_distance(name, wanted, length) :
				  SIZE_MAX;

	if (strcasestr(name, wanted))
		return difference;
	return distance <= limit ? distance * TYPO : SIZE_MAX;
}

void suggest_name(struct suggestions *suggestions, const char *name)
{
	size_t distance = distance_to(suggestions->wanted, name), at = suggestions->count;
	struct suggestion *best = suggestions->best;

	if (distance == SIZE_MAX || !strcmp(name, suggestions->wanted))
		return;
	for (size_t i = 0; i < suggestions->count; i++)
		if (!strcmp(best[i].name, name))
			return;
	for (; at && best[at - 1].distance > distance; at--)
		best[at] = best[at - 1];
	best[at] = (struct suggestion){ name, distance };
	suggestions->count = MIN(suggestions->count + 1, MAX_SUGGESTIONS);
}

void suggest_symbols(struct suggestions *suggestions, const struct image *image)
{
	for (size_t i = 0; i < image->definition_count; i++)
		suggest_name(suggestions, image->names + image->definitions[i].name);
}

bool suggestions_report(const struct suggestions *suggestions)
{
	char *list;

	if (!suggestions->count)
		return false;
	list = xstrdup(suggestions->best[0].name);
	for (size_t i = 1; i < suggestions->count; i++) {
		char *longer = xasprintf("%s, %s", list, suggestions->best[i].name);

		free(list);
		list = longer;
	}
	report_hint("near names: %s", list);
	free(list);
	return true;
}
