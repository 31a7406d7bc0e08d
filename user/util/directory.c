// SPDX-License-Identifier: MIT
#include "util/directory.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define WALK_DESCRIPTORS 16
#define ANDROID_TMP "/data/local/tmp"

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
	(void)status, (void)type;
	return walk->level ? remove(path) : 0;
}

void directory_empty(const char *path)
{
	nftw(path, remove_entry, WALK_DESCRIPTORS, FTW_DEPTH | FTW_PHYS);
}

const char *directory_for_temporaries(void)
{
	const char *path = getenv("TMPDIR");

	if (path && *path)
		return path;
	return access(ANDROID_TMP, W_OK) ? "/tmp" : ANDROID_TMP;
}
