// SPDX-License-Identifier: MIT
#include "trace/paths.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "trace/meta.h"
#include "util/alloc.h"

char *paths_find_meta(const char *path)
{
	char *beside = xasprintf("%s" META_SUFFIX, path), *real;
	struct stat link;

	if (lstat(path, &link) || !S_ISLNK(link.st_mode) || !access(beside, F_OK) ||
	    !(real = realpath(path, NULL)))
		return beside;
	free(beside);
	beside = xasprintf("%s" META_SUFFIX, real);
	free(real);
	return beside;
}

/* Takes over @infix. */
static char *before_extension(const char *path, char *infix)
{
	const char *name = basename(path), *dot = strrchr(name, '.');
	const char *extension = dot && dot != name ? dot : strchr(name, '\0');
	char *result = xasprintf("%.*s.%s%s", (int)(extension - path), path, infix, extension);

	free(infix);
	return result;
}

char *paths_of_child(const char *first_path, uint32_t pid, unsigned int ordinal)
{
	return before_extension(first_path, ordinal == 1 ? xasprintf("%u", pid) :
							   xasprintf("%u-%u", pid, ordinal));
}

char *paths_of_member(const char *directory, uint32_t pid, unsigned int ordinal)
{
	return ordinal == 1 ? xasprintf("%s/%u.bin", directory, pid) :
			      xasprintf("%s/%u-%u.bin", directory, pid, ordinal);
}

char *paths_of_saved(const char *path, bool is_directory, unsigned int number)
{
	return is_directory ? xasprintf("%s/saved-%u", path, number) :
			      before_extension(path, xasprintf("saved-%u", number));
}

unsigned int paths_ordinal(const char *name, uint32_t pid)
{
	char *infix = xasprintf(".%u-", pid);
	const char *found = strstr(name, infix);
	unsigned int ordinal = found ? strtoul(found + strlen(infix), NULL, 10) : 1;

	free(infix);
	return ordinal;
}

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

int paths_list_directory(const char *path, struct dirent ***entries)
{
	const int count = scandir(path, entries, is_trace, compare_names);

	if (count > 0)
		return count;
	if (count < 0) {
		report_error("cannot list %s: %s", path, strerror(errno));
		return report_hint("run this as its owner, or make it yours with chown -R");
	}
	free(*entries);
	report_error("the directory %s has no file that ends in .bin, .trace32 or .trace64", path);
	return report_hint("name the trace itself, or the directory that 'tiptoe record' wrote");
}
