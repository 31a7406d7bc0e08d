// SPDX-License-Identifier: MIT
#include "record/targets/android.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "util/alloc.h"
#include "util/text.h"

/* The package manager's. A line starts with an app's name and its uid. */
#define PACKAGE_LIST "/data/system/packages.list"
#define MAX_SHOWN 5

struct package {
	char *name;
	uid_t uid;
};

struct packages {
	struct package *all;
	size_t count, capacity;
};

typedef bool package_test(const struct package *package, const struct package *wanted);

bool android_is_here(void)
{
	return !access("/system/build.prop", F_OK);
}

static int read_packages(struct packages *packages)
{
	FILE *list = fopen(PACKAGE_LIST, "re");
	char *line = NULL, *end;
	size_t capacity = 0;

	if (!list) {
		report_error("--package: cannot read " PACKAGE_LIST ": %m");
		return report_hint("--package needs root on Android; elsewhere, use --uid");
	}
	while (getline(&line, &capacity, list) > 0) {
		size_t length = strcspn(line, " ");
		unsigned long uid = strtoul(line + length, &end, 10);

		if (!length || end == line + length || uid >= (uid_t)-1)
			continue;
		ARRAY_ADD(packages->all, packages->count, packages->capacity) =
			(struct package){ xasprintf("%.*s", (int)length, line), uid };
	}
	free(line);
	fclose(list);
	return 0;
}

static bool is_called(const struct package *package, const struct package *wanted)
{
	return !strcmp(package->name, wanted->name);
}

static bool is_called_in_any_case(const struct package *package, const struct package *wanted)
{
	return !strcasecmp(package->name, wanted->name);
}

static bool has_in_name(const struct package *package, const struct package *wanted)
{
	return strcasestr(package->name, wanted->name);
}

static bool shares_uid(const struct package *package, const struct package *wanted)
{
	return package != wanted && package->uid == wanted->uid;
}

/* NULL unless exactly one passes. */
static const struct package *only(const struct packages *packages, package_test *test,
				  const struct package *wanted)
{
	const struct package *found = NULL;

	for (size_t i = 0; i < packages->count; i++) {
		if (!test(&packages->all[i], wanted))
			continue;
		if (found)
			return NULL;
		found = &packages->all[i];
	}
	return found;
}

/* The first few that pass, or NULL. The caller frees it. */
static char *names_of(const struct packages *packages, package_test *test,
		      const struct package *wanted)
{
	char *names = NULL, *longer;

	for (size_t i = 0, count = 0; i < packages->count && count <= MAX_SHOWN; i++) {
		if (!test(&packages->all[i], wanted))
			continue;
		longer = xasprintf("%s%s%s", names ?: "", names ? ", " : "",
				   count++ < MAX_SHOWN ? packages->all[i].name : "and more");
		free(names);
		names = longer;
	}
	return names;
}

static int pick(const struct packages *packages, const struct package *wanted, uid_t *uid)
{
	const struct package *found =
		only(packages, is_called, wanted) ?: only(packages, is_called_in_any_case, wanted);
	char *names = names_of(packages, found ? shares_uid : has_in_name, found ?: wanted);

	if (found) {
		*uid = found->uid;
		if (names)
			report_warning("these share uid %u with %s, and are recorded too: %s", *uid,
				       found->name, names);
	} else {
		report_error("--package: no app is called '%s'", wanted->name);
		if (names)
			report_hint("these have it in their names: %s", names);
		else
			report_hint("'pm list packages' lists them");
	}
	free(names);
	return found ? 0 : -1;
}

int android_find_package(const char *name, uid_t *uid)
{
	static const char as_pm_lists_it[] = "package:";
	char *copy = xstrdup(name);
	struct package wanted = { .name = text_trim(copy) };
	struct packages packages = {};
	int result;

	if (!strncmp(wanted.name, as_pm_lists_it, strlen(as_pm_lists_it)))
		wanted.name += strlen(as_pm_lists_it);
	result = read_packages(&packages) ?: pick(&packages, &wanted, uid);
	while (packages.count)
		free(packages.all[--packages.count].name);
	free(packages.all);
	free(copy);
	return result;
}
