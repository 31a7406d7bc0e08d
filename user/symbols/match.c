// SPDX-License-Identifier: MIT
#include "symbols/match.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

static enum fit match_file_name(const char *own, const char *typed)
{
	const size_t length = strlen(typed);

	if (!own || !length || strncasecmp(own, typed, length) != 0)
		return FITS_NOT;
	if (!strcmp(own, typed))
		return FITS;
	return !own[length] || (own[length] == '.' && isdigit((unsigned char)own[length + 1])) ?
		       FITS_LOOSELY :
		       FITS_NOT;
}

/* /lib and /usr/lib are often one directory. */
static const char *without_usr(const char *path)
{
	return strncmp(path, "/usr/", strlen("/usr/")) ? path : path + strlen("/usr");
}

/* Whether the directories in @typed, if it has any, are those of @path or the last of them. */
static bool directories_fit(const char *path, const char *typed)
{
	size_t length, own_length;

	if (*typed == '/') {
		path = without_usr(path);
		typed = without_usr(typed);
	}
	while (!strncmp(typed, "./", 2) || !strncmp(typed, "../", 3))
		typed = strchr(typed, '/') + 1;
	length = basename(typed) - typed;
	own_length = basename(path) - path;
	if (length >= own_length || *typed == '/')
		return length == own_length && !strncmp(path, typed, length);
	path += own_length - length;
	return path[-1] == '/' && !strncmp(path, typed, length);
}

static enum fit match_path(const char *path, const char *soname, const char *typed)
{
	const enum fit by_file = match_file_name(basename(path), basename(typed));
	const enum fit by_soname = match_file_name(soname, basename(typed));
	const enum fit fit = by_file > by_soname ? by_file : by_soname;

	if (!fit || directories_fit(path, typed))
		return fit;
	/* The loader's usual path is a link into the directory of its architecture. */
	return (directories_fit("/lib/", typed) || directories_fit("/lib64/", typed)) &&
			       !strncmp(without_usr(path), "/lib/", strlen("/lib/")) ?
		       FITS_LOOSELY :
		       FITS_NOT;
}

enum fit match_module(const char *path, const char *soname, const char *typed)
{
	char *real = strchr(typed, '/') ? realpath(typed, NULL) : NULL;
	const bool is_same_file = real && !strcmp(real, path);
	const enum fit fit = is_same_file ? FITS : match_path(path, soname, typed);

	free(real);
	/* ./libfoo.so is one file, but what it leads to may be known only where it was recorded. */
	return fit && !is_same_file && *typed == '.' && strchr(typed, '/') ? FITS_LOOSELY : fit;
}

enum fit match_demangled(const char *demangled, const char *typed)
{
	const char *rest = demangled + strlen(typed);

	if (strncmp(demangled, typed, rest - demangled) != 0)
		return FITS_NOT;
	if (!*rest)
		return FITS;
	/* gcc moves a function's rare paths out of it, under its name with a suffix. */
	return *rest == '(' && !strstr(rest, ".cold") && !strchr(rest, '@') ? FITS_LOOSELY :
									      FITS_NOT;
}

bool match_is_loader(const char *path)
{
	return !strncmp(basename(path), "ld-", strlen("ld-")) ||
	       !strncmp(basename(path), "linker", strlen("linker"));
}
