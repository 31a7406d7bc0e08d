// SPDX-License-Identifier: MIT
#include "read/trace_directory.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "common/alloc.h"

static int is_trace(const struct dirent *entry)
{
	return !fnmatch("*.@(bin|trace32|trace64)", entry->d_name,
			FNM_EXTMATCH | FNM_CASEFOLD | FNM_PERIOD);
}

/* 9.bin, 9-2.bin, 10.bin */
static int compare_names(const struct dirent **left, const struct dirent **right)
{
	const char *a = (*left)->d_name, *b = (*right)->d_name;
	char *stem_a = xasprintf("%.*s", (int)(strrchr(a, '.') - a), a);
	char *stem_b = xasprintf("%.*s", (int)(strrchr(b, '.') - b), b);
	int order = strverscmp(stem_a, stem_b);

	free(stem_a);
	free(stem_b);
	return order ? order : strcmp(a, b);
}

int trace_directory_list(const char *path, struct dirent ***entries)
{
	const int count = scandir(path, entries, is_trace, compare_names);

	if (count > 0)
		return count;
	if (count < 0) {
		report_error("cannot list %s: %s", path, strerror(errno));
		report_hint("run this as its owner, or make it yours with chown -R");
		return -1;
	}
	free(*entries);
	report_error("the directory %s has no file that ends in .bin, .trace32 or .trace64", path);
	report_hint("name the trace itself, or the directory that 'tiptoe record' wrote");
	return -1;
}
